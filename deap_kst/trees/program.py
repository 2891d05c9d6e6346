"""A tree as flat arrays: the kernel's input, and an index of the tree's edges."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from deap_kst.primitives.library import CONSTANT, IDENTITY
from deap_kst.trees.edges import PRODUCT, SUM, WEIGHT, Edge, Node, create_tuple

# Columns of Program.links, and the values of SOURCE that are not features.
SOURCE, PARENT, FIRST_NUMBER, N_NUMBERS = range(4)
FROM_SUM, FROM_PRODUCT = -1, -2
# The two ends of an edge.
OUTPUT, INPUT = 0, 1


class Program:
    """``root`` and its descendants, in preorder.

    :ivar links: a row for each edge: its source, its parent (-1 for the root), and the offset
        and count of its weight and parameters in ``numbers``.
    :ivar free: the indices of the numbers that are not pinned.
    :ivar n_features: how many columns the data must have.
    :ivar complexity: about the formula's number of SymPy nodes, plus one for each free number.
    """

    def __init__(self, root: Edge) -> None:
        # This loop runs for every child, so it avoids attribute lookups and temporary lists.
        edges: list[Edge] = []
        links: list[int] = []
        numbers: list[float] = []
        free: list[int] = []
        node_count: float = 0
        max_feature = first = 0
        siblings, parent = iter((root,)), -1
        stack = []
        while True:
            for edge in siblings:
                primitive, source, weight, params, pinned = edge
                edges.append(edge)
                numbers.append(weight)
                count, is_free = 1, not pinned & WEIGHT
                if is_free:
                    free.append(first)
                if params or primitive.parameters:
                    if len(params) != len(primitive.parameters):
                        raise ValueError(
                            f"{primitive.name} has parameters {primitive.parameters}, "
                            f"but got {params}"
                        )
                    for value in params:
                        numbers.append(value)
                        if not pinned >> count & 1:
                            free.append(first + count)
                        count += 1
                node_count += primitive.cost
                if (is_free or weight != 1) and primitive is not CONSTANT:
                    node_count += 1 if primitive is IDENTITY and isinstance(source, Node) else 2
                if isinstance(source, Node):
                    op, children = source
                    links += FROM_SUM if op == SUM else FROM_PRODUCT, parent, first, count
                    node_count += len(children) > 1
                    first += count
                    stack.append((siblings, parent))
                    siblings, parent = iter(children), len(edges) - 1
                    break
                if source > max_feature:
                    max_feature = source
                elif source < 0:
                    raise ValueError(f"an edge's source must be a node or an index, not {source}")
                links += source, parent, first, count
                node_count += 1
                first += count
            else:
                if not stack:
                    break
                siblings, parent = stack.pop()
        self.edges, self.parents, self.n_features = edges, links[PARENT::4], max_feature + 1
        self.links = np.fromiter(links, np.int64, len(links)).reshape(-1, 4)
        self.numbers = np.array(numbers, dtype=np.float64)
        self.free = np.array(free, dtype=np.int64)
        self.complexity = node_count + len(free)

    def rebuild(self, numbers: np.ndarray, pin: Collection[int] = ()) -> Edge:
        """Return the root with other numbers, those at the indices in ``pin`` now pinned."""
        values, first = numbers.tolist(), 0

        def rebuild_edge(edge: Edge) -> Edge:
            nonlocal first
            primitive, source, _, params, pinned = edge
            start = first
            first += len(params) + 1
            if params:
                params = tuple(values[start + 1 : first])
            if pin:
                for index in range(start, first):
                    if index in pin:
                        pinned |= 1 << index - start
            if isinstance(source, Node):
                source = create_tuple(Node, (source.op, tuple(map(rebuild_edge, source.edges))))
            return create_tuple(Edge, (primitive, source, values[start], params, pinned))

        return rebuild_edge(self.edges[0])

    def locate_numbers(self) -> list[tuple[int, int]]:
        """Return each number's edge and its position there; a weight has position 0."""
        return [(i, k) for i, edge in enumerate(self.edges) for k in range(len(edge.params) + 1)]

    @cached_property
    def sizes(self) -> list[int]:
        """The number of descendants of each edge."""
        sizes = [0] * len(self.edges)
        for index in range(len(sizes) - 1, 0, -1):
            sizes[self.parents[index]] += sizes[index] + 1
        return sizes

    def replace(self, changes: Mapping[int, Edge | None]) -> Edge:
        """Return the root with the edges at some indices replaced, or removed by ``None``.

        A change to an edge overrides changes to its descendants.
        """
        pending, sizes = dict(changes), self.sizes
        while (index := max(pending)) > 0:
            parent = self.parents[index]
            remaining, sibling = [], parent + 1
            for child in self.edges[parent].children:
                if (replacement := pending.pop(sibling, child)) is not None:
                    remaining.append(replacement)
                sibling += sizes[sibling] + 1
            pending.setdefault(parent, self.edges[parent].with_children(remaining))
        assert pending[0] is not None
        return pending[0]

    def is_factor(self, index: int) -> bool:
        """Whether an edge is a factor, not a term."""
        source = self.edges[self.parents[index]].source
        return index > 0 and isinstance(source, Node) and source.op == PRODUCT

    def has_python_primitive(self) -> bool:
        """Whether any primitive is a Python function, and not a formula."""
        return any(edge.primitive.formula is None for edge in self.edges)

    def depths(self) -> list[int]:
        """Return each edge's distance from the root, which itself has 0."""
        depths = [0]
        for parent in self.parents[1:]:
            depths.append(depths[parent] + 1)
        return depths

    def evaluate(self, columns: Any, numbers: Any, is_traceable: bool = True) -> Any:
        """Return the output for ``columns[j]`` as feature j.

        :param is_traceable: whether autograd can trace both arguments; if not, they must be arrays.
        """
        node_values: dict[int, Any] = {}
        free = set(self.free.tolist())
        for index, (source, parent, first, count) in reversed(list(enumerate(self.links.tolist()))):
            edge = self.edges[index]
            x = columns[source] if source >= 0 else node_values.pop(index)
            # A pinned exponent stays a Python float, which lets its base be negative.
            params = [
                numbers[i] if i in free else self.numbers[i].item()
                for i in range(first + 1, first + count)
            ]
            primitive = edge.primitive
            value = (primitive.function if is_traceable else primitive.numpy_function)(x, *params)
            if first in free:
                value = numbers[first] * value
            elif edge.weight != 1 or edge.primitive is CONSTANT:
                value = self.numbers[first] * value
            if parent in node_values:
                accumulated = node_values[parent]
                value = accumulated * value if self.is_factor(index) else accumulated + value
            node_values[parent] = value
        return node_values[-1]
