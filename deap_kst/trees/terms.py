"""The additive terms of a tree."""

from collections.abc import Iterator

from deap_kst.primitives.library import IDENTITY
from deap_kst.trees.edges import SUM, Edge, Node
from deap_kst.trees.tree import KSTTree


def split_terms(tree: KSTTree) -> list[KSTTree]:
    """Return trees that sum to ``tree``. Features interact only within one of them."""
    return [KSTTree([term]) for term in _iterate_terms(tree.root)]


def _iterate_terms(edge: Edge) -> Iterator[Edge]:
    if edge.primitive is IDENTITY and isinstance(edge.source, Node) and edge.source.op == SUM:
        for child in edge.children:
            yield from _iterate_terms(child.scaled(edge.weight, exactly=edge.weight == 1))
    else:
        yield edge
