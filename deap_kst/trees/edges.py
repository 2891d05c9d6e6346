"""The immutable parts of a tree: edges and nodes."""

from collections.abc import Callable, Iterator, Sequence
from operator import is_not
from typing import Literal, NamedTuple

from deap_kst.primitives import Primitive
from deap_kst.primitives.library import CONSTANT, IDENTITY, POWER

SUM: Literal["+"] = "+"
PRODUCT: Literal["*"] = "*"

# Bits of Edge.pinned. Bit i + 1 is for the primitive's parameter i.
WEIGHT = 1
EXPONENT = 2


# ``create_tuple(Edge, fields)`` is twice as fast as ``Edge(*fields)``, which runs Python code.
create_tuple = tuple.__new__


class _NodeFields(NamedTuple):
    op: Literal["+", "*"]
    edges: tuple["Edge", ...]


class Node(_NodeFields):
    """``Node(op, edges)`` is the sum or the product of its incoming edges."""

    # Cached by ``normalise``: a child shares all but one path of nodes with its parent.
    normal_form: "Edge | None" = None

    def __getstate__(self) -> None:
        return None


class Edge(NamedTuple):
    """The function ``weight * primitive(source; params)``.

    ``source`` is a feature's index or a node. ``pinned`` is a bit mask over the weight and the
    parameters. Those whose bit is set are exact, like the 2 in a square, and are not trained.
    """

    primitive: Primitive
    source: int | Node
    weight: float = 1.0
    params: tuple[float, ...] = ()
    pinned: int = 0

    @property
    def children(self) -> tuple["Edge", ...]:
        """The incoming edges of this edge's source; none if that is a feature."""
        source = self.source
        return source.edges if isinstance(source, Node) else ()

    def with_children(self, children: Sequence["Edge"]) -> "Edge":
        """Return this edge with ``children`` as its node's incoming edges."""
        primitive, source, weight, params, pinned = self
        assert isinstance(source, Node)
        node = create_tuple(Node, (source.op, tuple(children)))
        return create_tuple(Edge, (primitive, node, weight, params, pinned))

    def weighted(self, weight: float, pinned: bool = False) -> "Edge":
        """Return this edge with another weight."""
        primitive, source, _, params, bits = self
        return create_tuple(Edge, (primitive, source, weight, params, bits & ~WEIGHT | pinned))

    def scaled(self, factor: float, exactly: bool = False) -> "Edge":
        """Return this edge times a factor. A pinned weight stays pinned only with ``exactly``."""
        primitive, source, weight, params, bits = self
        pinned = bits if exactly else bits & ~WEIGHT
        return create_tuple(Edge, (primitive, source, weight * factor, params, pinned))

    def with_number(self, position: int, value: float, pinned: bool) -> "Edge":
        """Return this edge with its weight (position 0) or one parameter (from 1) replaced."""
        numbers = [self.weight, *self.params]
        numbers[position] = value
        bits = self.pinned & ~(1 << position) | pinned << position
        return Edge(self.primitive, self.source, numbers[0], tuple(numbers[1:]), bits)

    @property
    def features(self) -> set[int]:
        """The indices of the features that it and its descendants read."""
        if isinstance(self.source, Node):
            return set().union(*(child.features for child in self.source.edges))
        return set() if self.primitive is CONSTANT else {self.source}

    def walk(self) -> Iterator["Edge"]:
        """Yield this edge and its descendants in preorder, the order of a program's edges."""
        stack = [self]
        while stack:
            edge = stack.pop()
            yield edge
            stack.extend(reversed(edge.children))


def constant(value: float, pinned: bool = False) -> Edge:
    """Return the edge whose value is the constant ``value``."""
    return create_tuple(Edge, (CONSTANT, 0, value, (), WEIGHT if pinned else 0))


def plain(source: int | Node) -> Edge:
    """Return the identity edge of a feature or a node."""
    return create_tuple(Edge, (IDENTITY, source, 1.0, (), WEIGHT))


def sum_of(*terms: Edge) -> Edge:
    """Return the edge that adds ``terms``."""
    return plain(create_tuple(Node, (SUM, terms)))


def product_of(*factors: Edge) -> Edge:
    """Return the edge that multiplies ``factors``."""
    return plain(create_tuple(Node, (PRODUCT, factors)))


def apply(primitive: Primitive, inner: Edge, params: tuple[float, ...] = ()) -> Edge:
    """Return the edge ``primitive(inner)``."""
    return Edge(primitive, Node(SUM, (inner,)), 1.0, params, WEIGHT)


def power(base: Edge, exponent: float, pinned: bool = True) -> Edge:
    """Return the edge ``base ** exponent``."""
    return Edge(POWER, Node(SUM, (base,)), 1.0, (exponent,), WEIGHT | EXPONENT * pinned)


def transform(edge: Edge, change: Callable[[Edge], Edge]) -> Edge:
    """Return ``edge`` with ``change`` applied to every edge, in postorder."""
    if isinstance(source := edge.source, Node):
        children = [
            transform(child, change) if isinstance(child.source, Node) else change(child)
            for child in source.edges
        ]
        # An unchanged node is reused, with its cached normal form.
        if any(map(is_not, children, source.edges)):
            edge = edge.with_children(children)
    return change(edge)
