"""Parsing of a column of dates."""

import re
import warnings

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from deap_kst.tables.cells import parse_labels
from deap_kst.tables.table import TableError
from deap_kst.text.messages import quote

DATE_PATTERN = re.compile(
    r"\b\d{1,4}([-/. ])(\d\d?|[A-Za-z]{3,9})\1\d{2,4}|\d:\d\d|^\d{4}-\d\d$"
    r"|^[A-Za-z]{3,9} \d\d?, \d{4}"
)
_SERIAL_ORIGIN, _SERIAL_RANGE = "1899-12-30", (10_000, 80_000)  # 1927 to 2119
_ISO_DATE = re.compile(r"\d{4}-\d\d")
_DOTTED_DATE = re.compile(r"\d\d?\.\d\d?\.\d{4}")
_TIME_ZONE = re.compile(r":\d\d(\.\d+)? ?(Z|[-+]\d\d:?(\d\d)?)$")


class AmbiguousDateError(TableError):
    """No cell shows whether the day or the month comes first."""


def parse_dates(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return the column as dates, NaT unless parsed, and the text cells that did not parse."""
    if cells.dtype.kind == "M":
        return cells, cells.iloc[:0]
    if cells.dtype.kind in "iuf" and (dates := parse_numeric_dates(cells)) is not None:
        return dates, cells.iloc[:0]
    texts = parse_labels(cells)
    example = next((text for text in texts.dropna() if DATE_PATTERN.search(text)), "")
    is_utc = bool(_TIME_ZONE.search(example))
    candidates = [
        pd.to_datetime(texts, format=date_format, errors="coerce", utc=is_utc)
        for date_format in _guess_formats(example)
    ]
    candidates.sort(key=lambda dates: -dates.count())
    dates = candidates[0]
    if any(each.count() == dates.count() and not each.equals(dates) for each in candidates[1:]):
        raise AmbiguousDateError(
            f"Column {quote(str(cells.name))} has dates, such as {quote(example)}, in which "
            "either the day or the month could come first. Write them like 2024-01-31."
        )
    return dates, texts[dates.isna()].dropna()


def parse_numeric_dates(values: pd.Series) -> pd.Series | None:
    """Return a spreadsheet's serial numbers, or numbers such as 20240131, as dates; else None."""
    present = values.dropna()
    if present.between(*_SERIAL_RANGE).all():
        return pd.to_datetime(values, unit="D", origin=_SERIAL_ORIGIN).dt.round("ms")
    if not present.between(1000_01_01, 2999_12_31).all():
        return None
    dates = pd.to_datetime(parse_labels(values), format="%Y%m%d", errors="coerce")
    return dates if dates.count() == len(present) else None


def _guess_formats(example: str) -> list[str]:
    if _ISO_DATE.match(example):
        return ["ISO8601"]
    # No convention writes year, day, month, or a month first with dots.
    orders = [False] if example[:4].isdecimal() else [True, False]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        formats = [guess_datetime_format(example, dayfirst=is_day_first) for is_day_first in orders]
    formats = formats[:1] if _DOTTED_DATE.match(example) else formats
    return [each for each in dict.fromkeys(formats) if each and "%Y" in each] or ["ISO8601"]
