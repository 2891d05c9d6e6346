"""Tables of expressions with their values and code lengths. An edge is built only on request."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from deap_kst.trees import Edge


@dataclass(frozen=True)
class ExpressionTable:
    """Expressions by index.

    :ivar values: a row for each expression, and a column for each row of the data.
    :ivar costs: each one's code length, in nats.
    """

    values: np.ndarray
    costs: np.ndarray
    build_edge: Callable[[int], Edge]

    def __len__(self) -> int:
        return len(self.costs)

    def select_rows(self, indices: np.ndarray) -> "ExpressionTable":
        """Return the expressions at ``indices``."""
        build_edge = self.build_edge  # the closure must not keep these values alive
        return ExpressionTable(
            self.values[indices], self.costs[indices], lambda k: build_edge(int(indices[k]))
        )

    def map_unary(
        self,
        function: Callable[[np.ndarray], np.ndarray],
        wrap_edge: Callable[[Edge], Edge],
        cost: float,
    ) -> "ExpressionTable":
        """Return ``function`` of each expression. ``wrap_edge`` does the same to an edge."""
        build_edge = self.build_edge
        return ExpressionTable(
            function(self.values), self.costs + cost, lambda k: wrap_edge(build_edge(k))
        )

    def map_binary(
        self,
        other: "ExpressionTable",
        function: Callable[[np.ndarray, np.ndarray], np.ndarray],
        join_edges: Callable[[Edge, Edge], Edge],
        cost: float,
        count: int,
    ) -> "ExpressionTable":
        """Return ``function`` of the ``count`` cheapest pairs from this table and ``other``."""
        left, right = find_cheapest_pairs(self.costs, other.costs, count)
        build_left, build_right = self.build_edge, other.build_edge
        return ExpressionTable(
            function(self.values[left], other.values[right]),
            self.costs[left] + other.costs[right] + cost,
            lambda k: join_edges(build_left(int(left[k])), build_right(int(right[k]))),
        )


def find_cheapest_pairs(
    left_costs: np.ndarray, right_costs: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices into each array of the ``count`` pairs with the least total cost."""
    # The pair of ranks i and j costs at least as much as i*j others, counting from 1.
    lengths = np.minimum(count // np.arange(1, len(left_costs) + 1), len(right_costs))
    left_ranks = np.repeat(np.arange(len(left_costs)), lengths)
    right_ranks = np.arange(len(left_ranks)) - (lengths.cumsum() - lengths)[left_ranks]
    left = np.argsort(left_costs, kind="stable")[left_ranks]
    right = np.argsort(right_costs, kind="stable")[right_ranks]
    order = np.argsort(left_costs[left] + right_costs[right], kind="stable")[:count]
    return left[order], right[order]


def merge_tables(tables: list[ExpressionTable], count: int) -> ExpressionTable:
    """Return the ``count`` cheapest expressions that are finite, varying and distinct, sorted."""
    values = np.concatenate([table.values for table in tables])
    costs = np.concatenate([table.costs for table in tables])
    starts = np.cumsum([0, *map(len, tables)])
    builders = [table.build_edge for table in tables]

    def build_edge(index: int) -> Edge:
        position = int(np.searchsorted(starts, index, side="right")) - 1
        return builders[position](index - int(starts[position]))

    order = np.argsort(costs, kind="stable")
    # A projection on an irrational direction finds duplicates faster than comparing rows.
    keys = (values @ np.sqrt(np.log(np.arange(values.shape[1]) + 2.0))).astype(np.float32)
    varies = np.ptp(values, axis=1) > 1e-9 * np.abs(values[:, 0])
    order = order[(np.isfinite(keys) & varies)[order]]
    distinct = order[np.sort(np.unique(keys[order], return_index=True)[1])]
    return ExpressionTable(values, costs, build_edge).select_rows(distinct[:count])
