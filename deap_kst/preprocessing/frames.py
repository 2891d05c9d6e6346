"""Operations on pandas, polars and pyarrow tables, and on two-dimensional arrays."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd


def is_frame(X: Any) -> bool:
    """Return whether ``X`` is a table of a dataframe library."""
    if isinstance(X, pd.DataFrame | np.ndarray):
        return isinstance(X, pd.DataFrame)
    return isinstance(nw.from_native(X, pass_through=True), nw.DataFrame)


def to_pandas(X: Any) -> pd.DataFrame:
    """Return a table or an array as a pandas DataFrame, with categoricals and dates preserved."""
    if isinstance(X, pd.DataFrame):
        return X
    if not is_frame(X):
        return pd.DataFrame(X, copy=False).infer_objects()
    # Column by column, because a polars frame's own to_pandas requires pyarrow.
    columns = nw.from_native(X, eager_only=True).iter_columns()
    return pd.DataFrame({column.name: _convert_series(column) for column in columns}, copy=False)


def take_rows(X: Any, rows: slice | np.ndarray) -> Any:
    """Return rows by index, in the library and dtypes of ``X``."""
    if isinstance(X, pd.DataFrame):
        return X.iloc[rows]
    return nw.from_native(X, eager_only=True)[rows, :].to_native() if is_frame(X) else X[rows]


def concatenate_rows(first: Any, second: Any) -> Any:
    """Return the rows of two tables that have the same library, columns and dtypes."""
    if isinstance(first, np.ndarray):
        return np.vstack([first, second])
    if isinstance(first, pd.DataFrame):
        return pd.concat([first, second], ignore_index=True)
    return nw.concat([nw.from_native(X, eager_only=True) for X in (first, second)]).to_native()


def build_rows(X: Any, source_rows: np.ndarray, values: Mapping[int, np.ndarray]) -> Any:
    """Return a new table with the library, column names and dtypes of ``X``.

    :param source_rows: of shape (rows, columns); each cell is copied from this row of ``X``.
    :param values: for some floating-point columns, by index, values that replace the copied cells.
        NaN keeps the copied cell.
    """
    if isinstance(X, np.ndarray):
        array = np.take_along_axis(X, source_rows, axis=0)
        for j, column in values.items():
            array[:, j] = np.where(np.isnan(column), array[:, j], column)
        return array
    if isinstance(X, pd.DataFrame):  # narwhals would convert some of pandas' extension dtypes
        columns = [X.iloc[rows, j].reset_index(drop=True) for j, rows in enumerate(source_rows.T)]
        for j, column in values.items():
            replacements = pd.Series(column).astype(columns[j].dtype)
            columns[j] = columns[j].where(np.isnan(column), replacements)
        return pd.concat(columns, axis=1).set_axis(X.columns, axis=1)
    frame, replaced = nw.from_native(X, eager_only=True), []
    for j, source in enumerate(frame.iter_columns()):
        series = source[source_rows[:, j]]
        if j in values and len(rows := np.flatnonzero(~np.isnan(values[j]))):
            cells = nw.new_series("", values[j][rows], backend=frame.implementation)
            series = series.scatter(rows.tolist(), cells.cast(series.dtype))
        replaced.append(series)
    return frame[source_rows[:, 0], :].with_columns(*replaced).to_native()


def compute_typical_row(frame: pd.DataFrame) -> pd.DataFrame:
    """Return one row with the median of each numeric or time column, and the mode of the others."""
    typical = []
    for _, cells in frame.items():
        if cells.dtype.kind in "fiuMm" and cells.count():
            typical.append(pd.Series([cells.median()]))
        else:
            rows_by_value = cells.reset_index(drop=True).dropna()
            codes = pd.factorize(rows_by_value)[0]
            row = rows_by_value.index[np.bincount(codes)[codes].argmax()] if len(codes) else 0
            typical.append(cells.iloc[[row]].reset_index(drop=True))
    return pd.concat(typical, axis=1).set_axis(frame.columns, axis=1)


def _convert_series(series: nw.Series[Any]) -> Any:
    dtype = series.dtype
    if dtype == nw.Categorical or dtype == nw.Enum:
        return pd.Categorical(series.cast(nw.String).to_numpy())
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        in_utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return pd.DatetimeIndex(in_utc.to_numpy(), tz="UTC").array
    if dtype.is_nested():
        return pd.Series(series.to_list(), dtype=object)
    return series.to_numpy()
