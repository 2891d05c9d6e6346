"""Parsing of cells as numbers, category labels or missing values."""

import math
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from deap_kst.tables.table import TableError
from deap_kst.text.markers import MISSING_MARKERS, is_missing_number
from deap_kst.text.messages import quote
from deap_kst.text.names import normalize_text

_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{groups}]\d{{3}})+)([{mark}]\d*)?(e[-+]?\d+)?",
        re.IGNORECASE,
    )
    for mark, groups in {".": ", '’", ",": ". '’"}.items()
}
CURRENCY_SIGN = re.compile("[$€£¥₹]")
_UNIT_SIGN = re.compile(rf" ?%$|(?<!\d){CURRENCY_SIGN.pattern} ?| ?{CURRENCY_SIGN.pattern}$")
_ACCOUNTING_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")


def parse_number(text: str, decimal: str) -> float | None:
    """Read a number with the given decimal mark and any separators, minus or unit sign."""
    if _needs_normalization(text):
        text = unicodedata.normalize("NFKD", text).replace("−", "-")
    text = text.strip()
    if negative := _ACCOUNTING_NEGATIVE.fullmatch(text):
        text = "-" + (negative[1] or negative[2])
    text, is_percentage = _UNIT_SIGN.sub("", text, count=1), text.endswith("%")
    if not _NUMBER[decimal].fullmatch(text):
        return None
    digits = re.sub(rf"[^-+\deE{decimal}]", "", text).replace(",", ".")
    # A workbook stores 12% as 0.12.
    return float(digits) / (100 if is_percentage else 1)


def _needs_normalization(text: str) -> bool:
    # Normalising would turn 10² into 102, so text with superscripts is left unparsed.
    return not text.isascii() and all(c.isdecimal() or not c.isnumeric() for c in text)


def is_number(text: str) -> bool:
    return parse_number(text, ".") is not None or parse_number(text, ",") is not None


def is_text(text: str) -> bool:
    return not is_missing_number(text) and not is_number(text)


def is_mostly_numeric(texts: Collection[str]) -> bool:
    return sum(map(is_number, texts)) >= max(1, sum(map(is_text, texts)))


def infer_decimal_mark(texts: Iterable[str], default_mark: str | None = None) -> str | None:
    """Infer the decimal mark from cells such as 0,5. Return None if no number has a mark.

    A cell such as 1,234 is ambiguous. If all cells are, their mark must be `default_mark`, the
    convention of the file format.
    """
    unambiguous: dict[str, str] = {}
    ambiguous: dict[str, str] = {}
    for text in texts:
        if "." in text or "," in text:
            marks = [mark for mark in ".," if parse_number(text, mark) is not None]
            if len(marks) == 1:
                unambiguous.setdefault(marks[0], text)
            elif marks:
                ambiguous.setdefault("." if "." in text else ",", text)
    hint = "Name the decimal mark with --decimal . or --decimal ,"
    if len(unambiguous) == 2:
        examples = " and ".join(map(quote, unambiguous.values()))
        raise TableError(f"The file has both decimal points and commas: {examples}. {hint}")
    conflicting = [text for mark, text in ambiguous.items() if mark != default_mark]
    if conflicting and not unambiguous:
        raise TableError(f"{quote(conflicting[0])} could have decimals or thousands. {hint}")
    return next(iter(unambiguous or ambiguous), None)


def format_cell(cell: Any) -> str:
    """Return a cell as normalised text that does not depend on the file format or dtype."""
    if isinstance(cell, float):
        return "" if math.isnan(cell) else str(cell).removesuffix(".0")
    return "" if cell is None or cell is pd.NA or cell is pd.NaT else normalize_text(str(cell))


def parse_labels(column: pd.Series, kept_markers: Collection[str] = ()) -> pd.Series:
    """Return the column as normalised text, with NaN for missing markers not in `kept_markers`."""
    markers = {marker for marker in MISSING_MARKERS if marker not in kept_markers}

    def convert(cell: Any) -> str | float:
        text = format_cell(cell)
        # pandas gives booleans this spelling, but only in a column that holds nothing else.
        is_boolean = text in ("TRUE", "true", "FALSE", "false") and text not in kept_markers
        return np.nan if text in markers else text.capitalize() if is_boolean else text

    return _map_distinct(column, convert, np.nan, object)


def parse_numbers(column: pd.Series, decimal: str | None) -> tuple[pd.Series, pd.Series]:
    """Return the column as floats, NaN unless finite, and the text cells that did not parse."""
    if pd.api.types.is_any_real_numeric_dtype(column):
        values, unparsed = column.astype(float), column.iloc[:0]
    else:
        mark = (
            decimal or infer_decimal_mark(c for c in column.unique() if isinstance(c, str)) or "."
        )
        values = _map_distinct(column, lambda cell: _convert_to_float(cell, mark), None, float)
        unparsed = parse_labels(column[values.isna()]).dropna()
        unparsed = unparsed[~_map_distinct(unparsed, is_missing_number, True, bool)]
    infinite = np.isinf(values)
    return (values.mask(infinite) if infinite.any() else values), unparsed


def _convert_to_float(cell: Any, decimal: str) -> float | None:
    if isinstance(cell, str):
        return parse_number(cell, decimal)
    if isinstance(cell, float | Real | Decimal) and not isinstance(cell, bool):
        return float(Decimal(cell)) if isinstance(cell, int) else float(cell)  # no overflow
    return None


def _map_distinct(
    column: pd.Series, convert: Callable[[Any], Any], missing: Any, dtype: type
) -> pd.Series:
    codes, distinct = pd.factorize(column)
    converted: np.ndarray = np.array([*map(convert, distinct.tolist()), missing], dtype=dtype)
    return pd.Series(converted[codes], column.index, dtype, column.name)  # code -1 is `missing`
