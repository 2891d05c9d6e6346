"""The origin: the value that a multiplier of 0 gives each input."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from vtf.columns import is_numeric, is_ordered, to_coordinates

# A numeric column with at most this many distinct values may encode categories.
_MAX_CODE_COUNT = 16
# The most frequent levels of a categorical column are compared on a subset of the rows.
_CANDIDATE_LEVEL_COUNT, _CANDIDATE_ROW_COUNT = 16, 256


def broadcast_to_row(values: np.ndarray, row_shape: tuple[int, ...], parameter: str) -> np.ndarray:
    try:
        return np.broadcast_to(values, row_shape)
    except ValueError:
        raise ValueError(
            f"{parameter} has shape {values.shape}, which does not fit a row of shape {row_shape}."
        ) from None


def compute_array_origin(origin: Any, X: np.ndarray, is_continuous: bool) -> np.ndarray:
    """Return an origin for each value in a row; `is_continuous` allows any mean."""
    if not isinstance(origin, str):
        values = broadcast_to_row(np.asarray(origin, dtype=float), X.shape[1:], "origin")
        if not np.isfinite(values).all():
            raise ValueError("origin must be finite.")
        return values
    if is_continuous:
        # The mean of a constant column can miss its value by a rounding error.
        return np.where(np.ptp(X, axis=0) == 0, X[0], X.mean(axis=0))
    centres = [_find_centre(pd.Series(column)) for column in X.reshape(len(X), -1).T]
    return np.reshape(centres, X.shape[1:])


def append_origin_row(
    origin: Any, table: pd.DataFrame, predict: Callable[[pd.DataFrame], np.ndarray]
) -> pd.DataFrame:
    """Return `table` with a last row of origins, in its own dtypes.

    A scalar `origin` applies to the numeric columns, and the others get their default.
    """
    table = table.reset_index(drop=True)
    is_row = np.ndim(origin) > 0
    values = broadcast_to_row(np.asarray(origin, dtype=object), table.shape[1:], "origin")
    columns = []
    for index, ((_, column), value) in enumerate(zip(table.items(), values, strict=True)):
        if not is_row and (isinstance(origin, str) or not is_numeric(column)):
            is_level = not is_ordered(column)
            value = _find_neutral_level(table, index, predict) if is_level else _find_centre(column)
        columns.append(_append_value(column, value))
    return pd.concat(columns, axis=1)


def _find_centre(column: pd.Series) -> Any:
    """Return the mean, or the observed value nearest to it where the mean may be invalid."""
    values = to_coordinates(column)
    present = values[~np.isnan(values)]
    if not len(present):
        return column.iloc[0]
    is_discrete = (present % 1 == 0).all() or len(pd.unique(present)) <= _MAX_CODE_COUNT
    if is_numeric(column) and not is_discrete:
        return present.mean()
    return column.iloc[np.nanargmin(np.abs(values - present.mean()))]


def _find_neutral_level(
    table: pd.DataFrame, index: int, predict: Callable[[pd.DataFrame], np.ndarray]
) -> Any:
    """Return the frequent level that changes the model's outputs least, the analogue of a mean."""
    column = table.iloc[:, index]
    codes = pd.factorize(column, use_na_sentinel=False)[0]
    _, first_rows, counts = np.unique(codes, return_index=True, return_counts=True)
    candidates = first_rows[np.argsort(-counts, kind="stable")[:_CANDIDATE_LEVEL_COUNT]]
    rows = np.linspace(0, len(table) - 1, min(len(table), _CANDIDATE_ROW_COUNT), dtype=int)
    trials = table.take(np.tile(rows, 1 + len(candidates))).reset_index(drop=True)
    sources = np.r_[rows, candidates.repeat(len(rows))]
    trials.isetitem(index, column.take(sources).reset_index(drop=True))
    outputs = predict(trials).reshape(1 + len(candidates), -1)
    changes = np.square(outputs[1:] - outputs[0]).sum(axis=1)
    return column.iloc[candidates[np.nan_to_num(changes, nan=np.inf).argmin()]]


def _append_value(column: pd.Series, value: Any) -> pd.Series:
    try:
        if column.dtype.kind in "iu" and not pd.isna(value) and float(value) % 1:
            column = column.astype(float)
        elif isinstance(column.dtype, pd.CategoricalDtype) and not pd.isna(value):
            column.cat.categories.get_loc(value)  # Casting would turn an unknown level into NaN.
        last = pd.Series([value], dtype=column.dtype, name=column.name)
    except (KeyError, OverflowError, TypeError, ValueError):
        raise ValueError(
            f"origin {value!r} is not valid in column {column.name!r}, of dtype {column.dtype}."
        ) from None
    return pd.concat([column, last], ignore_index=True)
