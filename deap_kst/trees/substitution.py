"""Compose trees: put edges in the position of a tree's features."""

from collections.abc import Mapping, Sequence

from deap_kst.primitives.library import CONSTANT
from deap_kst.trees.edges import SUM, Edge, Node, plain, transform
from deap_kst.trees.tree import KSTTree


def substitute_features(tree: KSTTree, edges: Sequence[Edge] | Mapping[int, Edge]) -> KSTTree:
    """Return the tree that reads ``edges[j]`` for feature ``j``. No numbers are merged."""

    def substitute(edge: Edge) -> Edge:
        if isinstance(edge.source, Node):
            return edge
        if edge.primitive is CONSTANT:
            return edge._replace(source=0)
        inner = edges[edge.source]
        if edge == plain(edge.source):
            return inner
        is_plain = inner == plain(inner.source)
        return edge._replace(source=inner.source if is_plain else Node(SUM, (inner,)))

    return KSTTree(transform(tree.root, substitute).children)
