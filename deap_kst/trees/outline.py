"""A tree as indented text."""

from collections.abc import Iterator, Sequence

from deap_kst.primitives.library import CONSTANT
from deap_kst.trees.edges import SUM, WEIGHT, Edge, Node


def generate_outline(edge: Edge, names: Sequence[str]) -> Iterator[str]:
    """Yield one line for each descendant of ``edge``."""
    for position, child in enumerate(edge.children, 1):
        is_last = position == len(edge.children)
        yield ("└─ " if is_last else "├─ ") + _describe_edge(child, names)
        for line in generate_outline(child, names):
            yield ("   " if is_last else "│  ") + line


def format_function(edge: Edge) -> str:
    """Return an edge's weight, primitive and parameters, without its source."""
    label = edge.primitive.name
    if edge.params:
        pairs = zip(edge.primitive.parameters, edge.params, strict=True)
        label += "(" + ", ".join(f"{name}={value:.4g}" for name, value in pairs) + ")"
    if edge.weight != 1 or not edge.pinned & WEIGHT:
        label = f"{edge.weight:.4g} · {label}"
    return label


def _describe_edge(edge: Edge, names: Sequence[str]) -> str:
    if edge.primitive is CONSTANT:
        return f"{edge.weight:.4g}"
    label = format_function(edge)
    if isinstance(edge.source, Node):
        return f"{label} ← {'Σ' if edge.source.op == SUM else 'Π'}"
    return f"{label} ← {names[edge.source]}"
