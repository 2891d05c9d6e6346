"""Statistics of a tree on its training rows, so that it can be displayed without those rows."""

import math
from collections.abc import Iterable
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import NamedTuple

import numpy as np

from deap_kst.trees.edges import Edge
from deap_kst.trees.terms import split_terms
from deap_kst.trees.tree import KSTTree

Range = tuple[float, float]

_SAMPLED_ROW_COUNT = 2_048
_TAIL_ROW_COUNT = 128
_RANGE_DIGITS = 4


class TreeStatistics(NamedTuple):
    """A summary of a tree's inputs and values. Ranges are rounded outwards.

    :ivar feature_ranges: the range of each of ``tree.features``.
    :ivar variance_fractions: each of ``split_terms(tree)``'s variances, divided by their sum.
    """

    feature_ranges: tuple[Range, ...]
    output_range: Range
    output_std: float
    variance_fractions: tuple[float, ...]


StatisticsByTree = dict[tuple[Edge, ...], TreeStatistics]


def compute_statistics(
    trees: Iterable[KSTTree], X: np.ndarray, weights: np.ndarray | None = None
) -> list[TreeStatistics | None]:
    """Return each tree's statistics on ``X``, or ``None`` if it is finite on no row."""
    trees = list(trees)
    features = sorted({j for tree in trees for j in tree.features})
    weights = np.ones(len(X)) if weights is None else weights
    rows, weights = sample_with_tails(X, weights, features, _SAMPLED_ROW_COUNT)
    ranges = {j: _compute_range(rows[:, j]) for j in features}
    return [_summarise_tree(tree, rows, weights, ranges) for tree in trees]


@np.errstate(all="ignore")
def _summarise_tree(
    tree: KSTTree, rows: np.ndarray, weights: np.ndarray, ranges: dict[int, Range]
) -> TreeStatistics | None:
    term_values = np.array([term.predict(rows) for term in split_terms(tree)])
    values = np.vstack([term_values, term_values.sum(axis=0)])
    if not (is_finite := np.isfinite(values[-1])).any():
        return None
    values, weights = values[:, is_finite], weights[is_finite] / weights[is_finite].sum()
    # Shifting makes a constant's variance exactly 0, and scaling keeps the squares in range.
    shifted = values - values[:, :1]
    scale = np.abs(shifted).max() or 1.0
    shifted /= scale
    *variances, total_variance = (shifted - (shifted @ weights)[:, None]) ** 2 @ weights
    return TreeStatistics(
        tuple(ranges[j] for j in tree.features),
        _compute_range(values[-1]),
        float(scale * np.sqrt(total_variance)),
        tuple(float(variance / (sum(variances) or 1.0)) for variance in variances),
    )


def sample_with_tails(
    X: np.ndarray, weights: np.ndarray, features: list[int], sample_size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the tails of ``features`` and ``weights``, and a reweighted sample of other rows.

    A uniform sample would miss the ranges, and the variance that a rare indicator causes.
    """
    if len(X) <= 2 * sample_size:
        return X, weights
    is_tail = np.zeros(len(X), dtype=bool)
    for strided in (weights, *(X[:, j] for j in features)):
        column = np.ascontiguousarray(strided)
        low = np.partition(column, _TAIL_ROW_COUNT)[_TAIL_ROW_COUNT]
        high = np.partition(column, -_TAIL_ROW_COUNT - 1)[-_TAIL_ROW_COUNT - 1]
        is_tail |= (column < low) | (column > high)
        # A value that is shared by more rows than a tail holds may still be the extreme.
        is_tail[[column.argmin(), column.argmax()]] = True
    other_indices = np.flatnonzero(~is_tail)
    count = min(len(other_indices), sample_size)
    sampled = np.random.default_rng(0).choice(other_indices, count, replace=False)
    sampled_weights = weights[sampled] * len(other_indices) / max(count, 1)
    return np.vstack([X[is_tail], X[sampled]]), np.r_[weights[is_tail], sampled_weights]


def _compute_range(values: np.ndarray) -> Range:
    """Return the extremes, rounded outwards so that a model file repeats no measurement."""
    low, high = float(values.min()), float(values.max())

    def round_bound(bound: float, rounding: str) -> float:
        magnitude_ratio = abs(bound) / (high - low) if low < high else 1.0
        digits = _RANGE_DIGITS + math.ceil(math.log10(max(magnitude_ratio, 1.0)))
        return float(Context(digits, rounding).plus(Decimal(repr(bound))))

    return round_bound(low, ROUND_FLOOR), round_bound(high, ROUND_CEILING)
