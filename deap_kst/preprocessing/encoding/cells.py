"""Conversion of a pandas column of any dtype to floats, times or category labels."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from deap_kst.text.markers import is_missing_number

DATE_TYPES = frozenset({"datetime64", "datetime", "date", "period"})
DURATION_TYPES = frozenset({"timedelta64", "timedelta", "time"})


def format_label(cell: Any) -> str:
    """Return a category's label. 3 and 3.0 are equal, since NaN turns integers into floats."""
    return str(cell).removesuffix(".0") if isinstance(cell, float | np.floating) else str(cell)


def factorize_labels(cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return each row's index into the sorted labels, and the labels. Missing is labelled ""."""
    try:
        codes, distinct = pd.factorize(cells)
    except TypeError as error:
        raise TypeError(
            f"column {cells.name!r}: each argument must be a string, a date or a number ({error})"
        ) from None
    labels = [*map(format_label, distinct.tolist()), *[""] * bool((codes < 0).any())]
    label_codes, unique_labels = pd.factorize(np.array(labels, dtype=object), sort=True)
    return label_codes[codes], unique_labels.tolist()  # code -1 selects the missing label


def convert_to_floats(cells: pd.Series) -> np.ndarray:
    """Return a numeric column with NaN for missing cells, or raise ``ValueError``."""
    if cells.dtype.kind in "biuf":
        values = cells.to_numpy(dtype=np.float64, na_value=np.nan)
    elif cells.isna().all():
        values = np.full(len(cells), np.nan)
    elif (cell_type := infer_dtype(cells)) in DATE_TYPES | DURATION_TYPES | {"complex"}:
        raise ValueError(f"column {cells.name!r} must hold real numbers, not {cell_type} values")
    else:
        codes, distinct = pd.factorize(cells)
        try:
            floats = [
                np.nan if isinstance(cell, str) and is_missing_number(cell) else float(cell)
                for cell in distinct.tolist()
            ]
        except (TypeError, ValueError) as error:
            raise ValueError(f"column {cells.name!r} must hold numbers: {error}") from None
        values = np.array([*floats, np.nan])[codes]
    if np.isinf(values).any():
        raise ValueError(f"column {cells.name!r} contains infinity")
    return values


def convert_to_datetimes(cells: pd.Series) -> pd.Series:
    """Return dates in microseconds, in UTC if they have a time zone. Text must be ISO 8601."""
    cell_type = infer_dtype(cells)
    if cell_type not in DATE_TYPES | {"string"}:
        raise ValueError(f"column {cells.name!r} must hold dates, not {cell_type} values")
    if cell_type == "period":
        cells = pd.Series(pd.PeriodIndex(cells).to_timestamp(), name=cells.name)
    try:
        has_time_zone = pd.Timestamp(cells.dropna().iloc[0]).tz is not None
        times = pd.to_datetime(cells, format="ISO8601", utc=has_time_zone)
        return pd.Series(pd.DatetimeIndex(times).as_unit("us"))
    except ValueError as error:
        reason = str(error).partition(". ")[0]
        raise ValueError(f"column {cells.name!r} must hold dates: {reason}") from None


def convert_to_seconds(cells: pd.Series) -> np.ndarray:
    """Return durations, or times of day since midnight, in seconds."""
    if (cell_type := infer_dtype(cells)) not in DURATION_TYPES:
        raise ValueError(f"column {cells.name!r} must hold durations, not {cell_type} values")
    if cell_type == "time":
        cells = cells.astype(object).map(str, na_action="ignore")
    return np.asarray(pd.TimedeltaIndex(pd.to_timedelta(cells)) / pd.Timedelta(seconds=1))
