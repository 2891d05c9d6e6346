"""The choice of an encoding for a column, from its dtype and its cells."""

import re
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import pandas as pd
from msgspec.structs import replace
from pandas.api.types import infer_dtype

from deap_kst.preprocessing.encoding.cells import (
    DATE_TYPES,
    DURATION_TYPES,
    convert_to_datetimes,
    factorize_labels,
)
from deap_kst.preprocessing.encoding.columns import (
    AnyColumn,
    EffectColumn,
    IgnoredColumn,
    IndicatorColumn,
    NumericColumn,
    TimeColumn,
)
from deap_kst.text.markers import is_missing_number

# Each indicator costs the formula a term, so a column with more categories gets one feature.
MAX_INDICATOR_COUNT = 20
_NUMERIC_TYPES = {"floating", "integer", "mixed-integer-float", "decimal", "boolean", "complex"}
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[-+:.\dZ]*)?")

Numeric = TypeVar("Numeric", bound=NumericColumn)
NameAllocator = Callable[[str], str]


def infer_column(
    name: str, cells: pd.Series, output_count: int, allocate_name: NameAllocator
) -> AnyColumn:
    """Return the encoding of a column. The effects of an ``EffectColumn`` are left at 0.

    :param allocate_name: returns a unique feature name that starts with its argument.
    """
    cell_type = infer_dtype(cells)
    if cells.isna().all():
        return IgnoredColumn(name)
    if cell_type in _NUMERIC_TYPES:
        return _add_imputation(NumericColumn(name), cells, allocate_name)
    if cell_type in DURATION_TYPES:
        column = TimeColumn(name, feature=allocate_name(f"{name}_seconds"))
        return _add_imputation(column, cells, allocate_name)
    if cell_type in DATE_TYPES:
        return _build_date_column(name, cells, allocate_name)

    codes, labels = factorize_labels(cells)
    categories = [label for label in labels if label]
    if cell_type == "string" and categories and all(map(_ISO_DATE.fullmatch, categories)):
        return _build_date_column(name, cells, allocate_name)
    has_missing = len(categories) < len(labels)
    present_count = int(np.count_nonzero(codes)) if has_missing else len(codes)
    is_declared = cell_type == "categorical"
    is_identifier = are_identifiers(len(categories), present_count)
    if not is_declared and _are_measurements(name, categories, is_identifier):
        return _add_imputation(NumericColumn(name), cells, allocate_name)
    is_small = len(categories) <= MAX_INDICATOR_COUNT
    if len(labels) < 2 or (is_identifier and not (is_declared and is_small)):
        return IgnoredColumn(name)
    if is_small:
        marked = categories[1:] if len(categories) <= 2 else categories
        indicators = {allocate_name(f"{name}_{category}"): category for category in marked}
        missing_indicator = allocate_name(f"{name}_missing") if has_missing else None
        return IndicatorColumn(name, categories, indicators, missing_indicator)
    suffixes = [f"_{output}" for output in range(output_count)] if output_count > 1 else [""]
    features = [allocate_name(f"{name}_effect{suffix}") for suffix in suffixes]
    return EffectColumn(name, labels, dict.fromkeys(features, [0.0] * len(labels)))


def are_identifiers(distinct_count: int, row_count: int) -> bool:
    """Return whether so few labels repeat that they cannot be categories."""
    return distinct_count > max(2, row_count * 2 // 3)


def _are_measurements(name: str, labels: list[str], is_identifier: bool) -> bool:
    """Return whether a text column holds numbers. Repeated whole numbers are category codes."""
    numbers = pd.to_numeric(pd.Series(labels, dtype=object), errors="coerce").astype(float)
    is_number = np.isfinite(numbers).to_numpy()
    others = [label for label, is_parsed in zip(labels, is_number, strict=True) if not is_parsed]
    texts = [label for label in others if not is_missing_number(label)]
    if is_number.sum() <= len(texts):
        return False
    has_fractions = bool((numbers[is_number] % 1).any())
    if not texts:
        return has_fractions or is_identifier or bool(others)
    has_stray_text = len(texts) <= max(1, len(labels) // 20)
    if (has_fractions or has_stray_text) and (is_identifier or len(labels) > MAX_INDICATOR_COUNT):
        raise ValueError(
            f"column {name!r} mixes numbers with text, such as {texts[0]!r:.60}: convert it with "
            "pandas.to_numeric(errors='coerce'), or give it a categorical dtype"
        )
    return False


def _build_date_column(name: str, cells: pd.Series, allocate_name: NameAllocator) -> TimeColumn:
    origin = convert_to_datetimes(cells).min().normalize().isoformat().removesuffix("T00:00:00")
    column = TimeColumn(name, feature=allocate_name(f"{name}_days"), origin=origin)
    return _add_imputation(column, cells, allocate_name)


def _add_imputation(column: Numeric, cells: pd.Series, allocate_name: NameAllocator) -> Numeric:
    values = column.read_values(cells)
    if not np.isnan(values).any():
        return column
    # An observed value is inside the formula's domain, which the mean of two may not be.
    median = float(np.nanquantile(values, 0.5, method="lower"))
    return replace(column, fill=median, missing_indicator=allocate_name(f"{column.name}_missing"))
