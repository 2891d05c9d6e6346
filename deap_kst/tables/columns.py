"""Inference of whether a file's column holds numbers, dates or categories."""

import re
from typing import NamedTuple

import pandas as pd

from deap_kst.preprocessing.encoding.cells import DURATION_TYPES
from deap_kst.preprocessing.encoding.inference import MAX_INDICATOR_COUNT, are_identifiers
from deap_kst.tables.cells import CURRENCY_SIGN, parse_labels, parse_numbers
from deap_kst.tables.dates import DATE_PATTERN, AmbiguousDateError, parse_dates, parse_numeric_dates
from deap_kst.text.messages import format_count, format_list, quote

_SAMPLE_SIZE = 2000
_DATE_NAME = re.compile(r"date|datetime|timestamp", re.IGNORECASE)
_ID_NAME = re.compile(r"(?i:(.*[ _.-])?id)|.*[a-z](Id|ID)")
_COUNTER_NAME = re.compile(r"unnamed(: \d+)?|index|row|no\.?|nr\.?|#", re.IGNORECASE)
_QUANTITY = re.compile(r"[-+]?[\d.,]*(\d |[.,]\d+ ?)[^\d\s]{1,5}")
_BINARY_ANSWERS = {"yes", "no", "y", "n", "true", "false"}


class UnusableColumnError(Exception):
    """A column cannot be a feature. The message continues a sentence that names the column."""


class ParsedColumn(NamedTuple):
    """`values` has a float, time or categorical dtype. `notes` name cells that did not parse."""

    values: pd.Series
    notes: list[str]


def parse_column(cells: pd.Series, decimal: str | None) -> ParsedColumn:
    """Return a column in the dtype that its cells show, or raise `UnusableColumnError`."""
    present = cells.dropna() if cells.hasnans else cells
    if present.empty:
        raise UnusableColumnError("is empty")
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return ParsedColumn(_parse_categories(cells), [])
    if pd.api.types.infer_dtype(present) in DURATION_TYPES:
        return ParsedColumn(cells, [])

    # A sample distinguishes text from numbers without parsing millions of cells. The step is odd
    # so that it does not alias with rows that alternate.
    sample = present.iloc[:: len(present) // _SAMPLE_SIZE | 1]
    numbers, texts = parse_numbers(sample, decimal)
    if numbers.count() > len(texts) and len(texts) <= _get_max_unparsed_count(len(sample)):
        if cells.dtype.kind == "O":
            signs = set(CURRENCY_SIGN.findall("".join(map(str, present.unique()))))
            if len(signs) > 1:
                raise UnusableColumnError(f"mixes the currencies {format_list(sorted(signs))}")
        values, unparsed = parse_numbers(cells, decimal)
        dates = parse_numeric_dates(values) if _DATE_NAME.fullmatch(str(cells.name)) else None
        notes = describe_cells(unparsed, "text that is not a number")
        return ParsedColumn(values if dates is None else dates, notes)
    if texts.empty:
        raise UnusableColumnError("is empty")
    example = f"such as {quote(texts.iloc[0])}"
    if 2 * sum(bool(DATE_PATTERN.search(text)) for text in texts) > len(texts) + numbers.count():
        return _parse_date_column(cells, example)

    values = _parse_categories(cells)
    category_count = len(values.cat.categories)
    max_mixed_count = min(MAX_INDICATOR_COUNT, values.count() // 4)
    if numbers.count() > len(texts) and category_count > max_mixed_count:
        raise UnusableColumnError(f"mixes numbers with text, {example}")
    if category_count > MAX_INDICATOR_COUNT and all(map(_QUANTITY.fullmatch, texts)):
        raise UnusableColumnError(f"holds numbers with units, {example}; move them to the header")
    if are_identifiers(category_count, values.count()):
        raise UnusableColumnError(f"holds identifiers or free text, {example}")
    return ParsedColumn(values, [])


def reject_identifiers(values: pd.Series) -> None:
    """Raise `UnusableColumnError` for whole numbers whose column name marks them as labels."""
    name = str(values.name)
    if _DATE_NAME.fullmatch(name) and values.min() > 10_000:
        raise UnusableColumnError("holds dates as numbers, whose unit is unknown")
    is_counter = _COUNTER_NAME.fullmatch(name) and values.is_unique
    if (is_counter or _ID_NAME.fullmatch(name)) and (values.dropna() % 1 == 0).all():
        raise UnusableColumnError("holds identifiers or row numbers")


def describe_cells(cells: pd.Series, problem: str) -> list[str]:
    """Return a note that counts `cells` and quotes the first, unless there are none."""
    return [
        f"Column {quote(str(cells.name))} has {problem} in {format_count(len(cells), 'row')}, "
        f"first {quote(str(text))} in data row {row + 1}."
        for row, text in cells.head(1).items()
    ]


def _get_max_unparsed_count(cell_count: int) -> int:
    return max(1, cell_count // 20)


def _parse_date_column(cells: pd.Series, example: str) -> ParsedColumn:
    hint = "write them like 2024-01-31 to use them"
    try:
        dates, unparsed = parse_dates(cells)
    except AmbiguousDateError:
        reason = f"holds dates whose day or month could come first, {example}; {hint}"
        raise UnusableColumnError(reason) from None
    if len(unparsed) > min(dates.count() - 1, _get_max_unparsed_count(len(cells))):
        raise UnusableColumnError(f"holds dates or times in an unknown format, {example}; {hint}")
    if dates.min() == dates.max():
        raise UnusableColumnError(f"holds dates that are all equal, {example}")
    return ParsedColumn(dates, describe_cells(unparsed, "text that is not a date"))


def _parse_categories(cells: pd.Series) -> pd.Series:
    # NA is also a region, a country and a grade. If it does mean missing, an indicator for it is
    # what a missing category gets anyway.
    labels = parse_labels(cells, kept_markers={"NA"}).astype("category")
    if all(label.casefold() in _BINARY_ANSWERS for label in set(labels.cat.categories) - {"NA"}):
        labels = parse_labels(cells).astype("category")
    if len(labels.cat.categories) < 2:
        first = next(iter(labels.cat.categories), None)
        raise UnusableColumnError("is empty" if first is None else f"always holds {quote(first)}")
    return labels
