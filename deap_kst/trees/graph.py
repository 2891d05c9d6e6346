"""A tree as lists of vertices and edges, for graph libraries."""

from collections.abc import Sequence

from deap_kst.primitives.library import CONSTANT, IDENTITY
from deap_kst.trees.edges import Edge, Node, plain
from deap_kst.trees.outline import format_function
from deap_kst.trees.tree import KSTTree


def graph(
    tree: KSTTree, names: Sequence[str] | None = None
) -> tuple[list[int], list[tuple[int, int]], dict[int, str | float]]:
    """Return ``nodes, edges, labels`` as ``deap.gp.graph`` does, for NetworkX or Graphviz.

    The nodes are numbered in preorder, and each edge is a pair of a parent and a child. A label is
    ``"+"``, ``"*"``, a weighted function, a feature's name, or a constant's value.

    :param names: the features' names; by default ``x0``, ``x1``, ...
    """
    edges: list[tuple[int, int]] = []
    labels: dict[int, str | float] = {}

    def add_vertex(label: str | float, parent: int | None) -> int:
        labels[vertex := len(labels)] = label
        if parent is not None:
            edges.append((parent, vertex))
        return vertex

    def add_edge(edge: Edge, parent: int | None) -> None:
        if edge.primitive is CONSTANT:
            add_vertex(edge.weight, parent)
            return
        if edge != plain(edge.source):
            label = f"{edge.weight:.4g} ·" if edge.primitive is IDENTITY else format_function(edge)
            parent = add_vertex(label, parent)
        if not isinstance(edge.source, Node):
            add_vertex(f"x{edge.source}" if names is None else names[edge.source], parent)
        elif len(edge.children) > 1:
            parent = add_vertex(edge.source.op, parent)
        for child in edge.children:
            add_edge(child, parent)

    add_edge(tree.root, None)
    return list(labels), edges, labels
