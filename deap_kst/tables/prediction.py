"""Reading of a model's columns and features from a table."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from deap_kst.preprocessing.encoding import TableEncoder
from deap_kst.preprocessing.encoding.cells import DURATION_TYPES
from deap_kst.preprocessing.encoding.columns import AnyColumn, CategoricalColumn, TimeColumn
from deap_kst.tables.cells import parse_labels, parse_number, parse_numbers
from deap_kst.tables.columns import ParsedColumn, describe_cells
from deap_kst.tables.dates import parse_dates
from deap_kst.tables.encoding import Encoding, build_encoder
from deap_kst.tables.table import Table, TableError, describe_incomplete_rows
from deap_kst.text.messages import format_count, format_list
from deap_kst.text.names import match_name, normalize_text

_UNIT = re.compile(r"[(\[].*[)\]]")


def prediction_data(table: Table, encoding: Any, needed: Sequence[str]) -> pd.DataFrame:
    """Return the `needed` features for every data row of the table, in order.

    They are NaN for a missing or unreadable cell, or a category, of a kind that training lacked.
    The notes, starting with the table's own, are in the result's `attrs["notes"]`.
    """
    return read_model_inputs(table, encoding, needed)[1]


def read_model_inputs(
    table: Table, encoding: Any, needed: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the columns from which the `needed` features come, and `prediction_data`."""
    encoder = build_encoder(encoding)
    indices = {name: index for index, name in enumerate(encoder.feature_names)}
    if unknown := [name for name in needed if name not in indices]:
        raise TableError(f"The model does not say which column gives {format_list(unknown)}.")
    column_indices = encoder.get_column_indices(indices[name] for name in needed)
    encoder = TableEncoder([encoder.columns[j] for j in column_indices])
    names = [column.name for column in encoder.columns if column.kind != "ignored"]
    located = _locate_columns(table, encoding, names)

    index, notes = table.frame.index, list(table.notes)
    columns = {name: pd.Series(np.nan, index) for name in encoder.column_names if name not in names}
    for column in encoder.columns:
        if column.name in located:
            cells = table.frame[located[column.name]].rename(column.name)
            columns[column.name], cell_notes = _parse_cells(cells, column, table.decimal)
            notes += cell_notes
    frame = pd.DataFrame(columns, index, encoder.column_names, copy=False)
    try:
        X = pd.DataFrame(encoder.transform(frame), index, encoder.feature_names, copy=False)
    except ValueError as error:
        raise TableError(f"The file does not match the model: {error}.") from None
    if table.unread_rows:  # the model must not impute cells that the file may have
        X.iloc[table.unread_rows] = np.nan
    is_missing = pd.DataFrame(
        {column.name: X[column.feature_names[0]].isna() for column in encoder.columns}
    )
    if is_missing.any(axis=None):
        notes.append(f"No prediction for {describe_incomplete_rows(is_missing)}")
    X = X[list(needed)]
    X.attrs["notes"] = notes
    return frame, X


def _parse_cells(cells: pd.Series, column: AnyColumn, decimal: str | None) -> ParsedColumn:
    """Return the cells in the dtype that `column` had in training."""
    if isinstance(column, CategoricalColumn):
        return _parse_categories(cells, column, decimal)
    if isinstance(column, TimeColumn):
        values, unparsed = parse_dates(cells) if column.origin else _parse_durations(cells)
        return ParsedColumn(values, describe_cells(unparsed, "text that is not a date or time"))
    values, unparsed = parse_numbers(cells, decimal)
    booleans = unparsed.map({"False": 0.0, "True": 1.0}).dropna().astype(float)
    notes = describe_cells(unparsed.drop(booleans.index), "text that is not a number")
    return ParsedColumn(values.fillna(booleans) if len(booleans) else values, notes)


def _parse_durations(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    if pd.api.types.infer_dtype(cells) in DURATION_TYPES:
        return cells, cells.iloc[:0]
    texts = parse_labels(cells).dropna()
    # pandas would read a bare number as nanoseconds.
    durations = pd.to_timedelta(texts[[":" in text for text in texts]], errors="coerce").dropna()
    return durations.reindex(cells.index), texts.drop(durations.index)


def _parse_categories(
    cells: pd.Series, column: CategoricalColumn, decimal: str | None
) -> ParsedColumn:
    """Match cells to categories. Letter case is significant: mW is not MW."""
    by_text = {normalize_text(label): label for label in column.categories}
    by_text |= {label: label for label in column.categories}
    texts = parse_labels(cells, kept_markers=by_text.keys() - {""})
    matches = {text: by_text.get(text, text) for text in texts.dropna().unique()}
    if unmatched := matches.keys() - by_text.keys():
        # If all of a file's codes are numerals, the reader has turned 01 into 1.
        by_number: dict[float | None, list[str]] = {}
        for label in column.categories:
            by_number.setdefault(parse_number(label, decimal or "."), []).append(label)
        for text in unmatched:
            number = parse_number(text, ".")
            if number is not None and len(by_number.get(number, ())) == 1:
                matches[text] = by_number[number][0]
    labels = texts.map(matches).astype("category")
    is_unseen = column.find_unseen_rows(labels)
    if column.kind == "effects":
        problem = "a category unseen in training, which gets the average effect,"
        return ParsedColumn(labels, describe_cells(texts[is_unseen].fillna(""), problem))
    notes = describe_cells(texts[is_unseen].dropna(), "a category unseen in training")
    return ParsedColumn(labels, notes)


def _locate_columns(table: Table, encoding: Encoding, names: Sequence[str]) -> dict[str, str]:
    """Find the table's column for each of the training file's."""
    available = dict(zip(table.columns, table.columns, strict=True))
    if names and not table.has_header:
        positions = encoding["positions"]
        if positions is None:
            raise TableError(f"The file has no header. Add one that names {format_list(names)}.")
        if len(available) != len(positions):
            positions = [name for name in positions if name != encoding["target"]]
        if len(available) != len(positions):
            raise TableError(
                f"The file has {format_count(len(available), 'column')} and no header. The "
                f"model needs {len(positions) + 1}, as in its training file, or all of those but "
                "the target."
            )
        available = dict(zip(positions, table.columns, strict=True))
    # If the training file had both T and t, neither may stand in for the other.
    others = {encoding["target"], *(column["name"] for column in encoding["columns"])}
    found = {name: _match_column(name, available.keys() - (others - {name})) for name in names}
    if absent := [name for name, column in found.items() if column is None]:
        raise TableError(
            f"The file has no column {format_list(absent)}, which the model needs. "
            f"Its columns are {format_list(table.columns)}."
        )
    return {name: available[column] for name, column in found.items() if column is not None}


def _match_column(name: str, names: Collection[str]) -> str | None:
    """Match in any letter case, unless only the unit's differs: P (mW) is not P (MW)."""
    found = match_name(name, names)
    is_inexact = found is not None and found != normalize_text(name)
    return None if is_inexact and _UNIT.sub("", found or "") == _UNIT.sub("", name) else found
