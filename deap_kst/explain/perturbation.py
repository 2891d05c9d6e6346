"""Generate points near the rows of a table, in the table's own library and dtypes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from deap_kst.explain.black_boxes import Rows
from deap_kst.preprocessing.encoding.columns import Column, NumericColumn
from deap_kst.preprocessing.frames import build_rows, to_pandas

# The standard deviation of a perturbation, in quantiles of the perturbed column.
_PERTURBATION_SCALE = 0.1
# About how often that perturbation changes a column of three equally frequent numbers.
_CATEGORY_SWAP_PROBABILITY = 0.2


def perturb_rows(
    source: Rows, columns: Sequence[Column], count: int, rng: np.random.Generator
) -> Rows:
    """Return ``count`` perturbed copies of the rows of ``source``. Missing numbers stay missing."""
    frame, indices = to_pandas(source), np.arange(count) % len(source)
    source_rows, new_values = np.repeat(indices[:, None], len(columns), axis=1), {}
    for j, (column, (_, cells)) in enumerate(zip(columns, frame.items(), strict=True)):
        if not column.feature_names or cells.nunique() <= 2:
            continue  # the indicators of a one-hot encoding are valid only together
        if isinstance(column, NumericColumn):
            source_rows[:, j], values = _perturb_numbers(column.read_values(cells), indices, rng)
            if values is not None and pd.api.types.is_float_dtype(cells):
                new_values[j] = values
        else:
            is_swapped = rng.random(count) < _CATEGORY_SWAP_PROBABILITY
            source_rows[is_swapped, j] = rng.integers(len(frame), size=is_swapped.sum())
    return build_rows(source, source_rows, new_values)


def _perturb_numbers(
    values: np.ndarray, indices: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray | None]:
    """Perturb ``values[indices]`` in rank space, to preserve the column's distribution.

    Returns the rows with the nearest values and, unless the column is discrete, the exact values.
    """
    is_missing = np.isnan(values[indices])
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    present, max_rank = values[order], len(order) - 1
    first_tie, last_tie = (
        np.nan_to_num(rankdata(values, end, nan_policy="omit")[indices] - 1)
        for end in ("min", "max")
    )
    ranks = rng.uniform(first_tie, last_tie)
    ranks += rng.normal(0, _PERTURBATION_SCALE * max_rank, len(indices))
    ranks = (max_rank - np.abs(max_rank - np.abs(ranks))).clip(0, max_rank)  # reflect at both ends
    nearest_rows = np.where(is_missing, indices, order[ranks.round().astype(int)])
    if 2 * len(np.unique(present)) <= len(present) or (present == present.round()).all():
        return nearest_rows, None
    return nearest_rows, np.where(is_missing, np.nan, np.interp(ranks, range(len(order)), present))
