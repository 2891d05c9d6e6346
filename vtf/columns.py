"""Classify a DataFrame's columns by dtype, and convert them to numbers."""

import numpy as np
import pandas as pd
from pandas.api.types import is_any_real_numeric_dtype, is_bool_dtype
from scipy import sparse


def get_column_names(X: np.ndarray | pd.DataFrame) -> list[str]:
    """Return X's column names; empty unless they are all strings, as in scikit-learn."""
    names = list(getattr(X, "columns", []))
    return names if all(isinstance(name, str) for name in names) else []


def is_numeric(column: pd.Series) -> bool:
    """Tell whether a column holds real numbers; booleans and categories do not count."""
    return is_any_real_numeric_dtype(column.infer_objects())


def is_ordered(column: pd.Series) -> bool:
    """Tell whether a column holds numbers, dates or durations."""
    return is_numeric(column) or column.dtype.kind in "mM"


def has_only_numbers(table: pd.DataFrame) -> bool:
    """Tell whether a float array can hold the table: every column is numeric or boolean."""
    return all(is_numeric(column) or is_bool_dtype(column.dtype) for _, column in table.items())


def to_float_array(X: np.ndarray | pd.DataFrame) -> np.ndarray:
    """Return X as floats, with NaN for missing values, or name the column that is not numeric."""
    if isinstance(X, np.ndarray):
        return X.astype(float, copy=False)
    values = np.empty(X.shape)
    for index, (name, column) in enumerate(X.items()):
        try:
            if column.dtype.kind in "mM":
                raise TypeError
            values[:, index] = column.astype("Float64").to_numpy(float, na_value=np.nan)
        except (TypeError, ValueError):
            raise ValueError(
                f"The model takes only numbers, but column {name!r} has dtype {column.dtype}. "
                "Explain a pipeline that encodes it."
            ) from None
    return values


def to_coordinates(column: pd.Series) -> np.ndarray:
    """Return an ordered column as floats, with NaN for missing and infinite values."""
    if column.dtype.kind in "mM":
        column = (column - column.min()).dt.total_seconds()
    values = to_float_array(column.to_frame())[:, 0]
    return np.where(np.isfinite(values), values, np.nan)


def encode_column(column: pd.Series) -> sparse.csc_array:
    """Encode an ordered column as its values and a missing-value flag, and others one-hot."""
    if not is_ordered(column):
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        return sparse.csc_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))
    values = to_coordinates(column)
    is_missing = np.isnan(values)
    if not is_missing.all():
        values -= np.nanmean(values)
    centred = np.nan_to_num(values)[:, None]
    return sparse.csc_array(np.c_[centred, is_missing] if is_missing.any() else centred)
