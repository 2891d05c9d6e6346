"""Sample the points at which a black box is queried: from data rows, or within bounds."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.stats import qmc
from sklearn.utils import check_array

from deap_kst.explain.black_boxes import Rows, stack_outputs
from deap_kst.explain.perturbation import perturb_rows
from deap_kst.explain.strata import assign_strata, has_rare_stratum, interleave_strata
from deap_kst.preprocessing.encoding import find_representative_rows
from deap_kst.preprocessing.encoding.columns import Column
from deap_kst.preprocessing.encoding.inference import infer_column
from deap_kst.preprocessing.frames import concatenate_rows, is_frame, take_rows, to_pandas

Bounds = Mapping[str, Any] | Sequence[Any] | np.ndarray
Query = Callable[[Rows], np.ndarray]

MIN_ROWS = 5
DEFAULT_SAMPLE_SIZE = 2_500
_HELD_OUT_FRACTION = 0.2


class Queries(NamedTuple):
    """Points of the same type as the input data, and their targets. Held-out points come first."""

    points: Rows
    targets: np.ndarray
    held_out_count: int


def sample_rows(
    X: ArrayLike,
    query: Query,
    max_queries: int | None,
    rng: np.random.Generator,
    *,
    nearby: bool,
    is_classification: bool,
) -> Queries:
    """Query rows of ``X``, and perturbed copies of those that are not held out."""
    rows, budget = _validate_table(X), max_queries or DEFAULT_SAMPLE_SIZE
    frame = to_pandas(rows)
    columns = [infer_column(str(name), cells, 1, str) for name, cells in frame.items()]
    held_out_count = _count_held_out(min(len(rows), budget))
    # Part of the budget always goes to perturbed rows, which decorrelate the features.
    original_count = min(len(rows), (budget + held_out_count) // 2 if nearby else budget)
    perturbed_count = budget - original_count if nearby else 0

    # A row of every category is trained on, so that the metamodel can encode all of ``X``.
    indices = rng.permutation(len(rows))
    required = find_representative_rows(frame, indices)[: original_count - held_out_count]
    indices = np.r_[required, indices[~np.isin(indices, required)]]
    indices = indices[: None if max_queries is None else original_count]
    targets = query(take_rows(rows, indices))
    strata = assign_strata(targets, is_classification)
    has_effects = any(column.kind == "effects" for column in columns)
    if len(indices) > original_count and (has_effects or has_rare_stratum(strata, original_count)):
        # The estimator samples by class and residual, which locates a rare region's boundary. It
        # estimates the effects of many categories from all the rows.
        original_count, held_out_count = len(indices), _count_held_out(len(indices))
    order = interleave_strata(strata)
    order = np.r_[order[order >= len(required)][: original_count - len(required)], : len(required)]
    original, targets = take_rows(rows, indices[order]), targets[order]
    if not perturbed_count:
        return Queries(original, targets, held_out_count)

    source = take_rows(original, slice(held_out_count, held_out_count + budget))
    perturbed = perturb_rows(source, columns, perturbed_count, rng)
    targets = stack_outputs([targets, query(perturbed)])
    points = _blank_ignored_columns(concatenate_rows(original, perturbed), columns)
    return Queries(points, targets, held_out_count)


def sample_bounds(
    bounds: Bounds, query: Query, max_queries: int | None, rng: np.random.Generator
) -> Queries:
    """Query a Latin hypercube sample of each feature's ``(low, high)``, or its set of values."""
    bounds_by_name: Mapping[Any, Any] = (
        bounds if isinstance(bounds, Mapping) else dict(enumerate(bounds))
    )
    if not bounds_by_name:
        raise ValueError("bounds must describe at least one feature")
    budget = max_queries or DEFAULT_SAMPLE_SIZE
    quantiles = qmc.LatinHypercube(len(bounds_by_name), seed=rng).random(budget)
    points = pd.DataFrame(
        {
            name: _map_quantiles(name, bounds_by_name[name], quantiles[:, j])
            for j, name in enumerate(bounds_by_name)
        }
    )
    dtype = np.float64 if all(dtype.kind in "biuf" for dtype in points.dtypes) else object
    rows = points if isinstance(bounds, Mapping) else points.to_numpy(dtype=dtype)
    return Queries(rows, query(rows), _count_held_out(budget))


def _validate_table(X: ArrayLike) -> Rows:
    if not is_frame(X):
        dtype = object if np.asarray(X).dtype.kind == "U" else None
        X = check_array(X, dtype=dtype, ensure_all_finite=False, input_name="X")
    if (row_count := np.shape(X)[0]) < MIN_ROWS:
        raise ValueError(f"X has {row_count} rows, and a minimum of {MIN_ROWS} is required")
    return X


def _count_held_out(row_count: int) -> int:
    return max(2, round(_HELD_OUT_FRACTION * row_count))


def _blank_ignored_columns(points: Rows, columns: Sequence[Column]) -> Rows:
    """Erase identifiers, which repeat among the perturbed rows and would pass for categories."""
    if all(column.feature_names for column in columns):
        return points
    frame = to_pandas(points).copy()
    for j, column in enumerate(columns):
        if not column.feature_names:
            frame.isetitem(j, np.full(len(frame), np.nan))
    return frame


def _map_quantiles(name: object, bound: Any, quantiles: np.ndarray) -> np.ndarray:
    try:
        if isinstance(bound, set | frozenset | range):
            levels = np.array(sorted(bound))
            if all(isinstance(level, str) for level in bound) or np.isfinite(levels).all():
                return levels[(quantiles * len(levels)).astype(int)]
        else:
            low, high = map(float, bound)
            if -np.inf < low <= high < np.inf:
                return low + quantiles * (high - low)
    except (TypeError, ValueError, IndexError):
        pass
    raise ValueError(
        f"the bounds of feature {name!r} must be a finite (low, high), "
        f"or a set or range of values, not {bound!r:.80}"
    )
