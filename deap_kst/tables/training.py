"""Selection and encoding of a table's training rows and columns."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from deap_kst.preprocessing.encoding import TableEncoder, fit_encoder
from deap_kst.preprocessing.encoding.columns import AnyColumn, IndicatorColumn
from deap_kst.tables.cells import parse_numbers
from deap_kst.tables.columns import (
    ParsedColumn,
    UnusableColumnError,
    describe_cells,
    parse_column,
    reject_identifiers,
)
from deap_kst.tables.encoding import Encoding
from deap_kst.tables.table import Table, TableError, describe_incomplete_rows
from deap_kst.text.messages import format_count, format_list, quote
from deap_kst.text.names import make_unique_name

# An imputed row is noise to an exact law, so incomplete rows are dropped while they are this few.
_MAX_DROPPED_ROW_COUNT = 5
_MAX_DROPPED_FRACTION = 0.05


@dataclass
class TrainingData:
    """The usable rows, indexed by their position among the table's data rows."""

    X: pd.DataFrame  # the features
    y: pd.Series
    notes: list[str]  # the table's own, then what was left out or encoded
    encoding: Encoding
    frame: pd.DataFrame  # the columns from which `X` is encoded
    auxiliary: dict[str, pd.Series]


def training_data(
    table: Table,
    target: str | int | None = None,
    drop: Sequence[str | int] = (),
    *,
    categorical: Sequence[str | int] = (),
    auxiliary: Mapping[str, str | int] | None = None,
) -> TrainingData:
    """Turn a table into features and a target, leaving out what cannot be used.

    Columns are given by name, or by index from 0. The default target is the last unclaimed column.

    categorical: columns whose cells are categories even if they are numbers.
    auxiliary: columns of non-negative numbers that are not features, each under the name of its
        option, as in `{"weights": "count"}`. Rows whose "weights" are 0 are left out.
    """
    auxiliary_names = {
        option: table.find(column, f"--{option}") for option, column in (auxiliary or {}).items()
    }
    excluded = {table.find(each, "--drop") for each in drop} | set(auxiliary_names.values())
    names = [name for name in table.columns if name not in excluded]
    target = table.find(target, "--target") if target is not None else "".join(names[-1:])
    if target not in names:
        flags = " or ".join(f"--{option}" for option in ["drop", *auxiliary_names])
        raise TableError(f"The target cannot be dropped or reused. Change --target or {flags}.")
    names.remove(target)

    notes = list(table.notes)
    y = _read_target(table, target, notes)
    required = {target: y} | {
        name: _read_auxiliary(table, name, option, notes)
        for option, name in auxiliary_names.items()
    }
    # Rows that cannot count are dropped first, so that they do not affect a column's type.
    cells = table.frame
    if (
        "weights" in auxiliary_names
        and (is_zero := required[auxiliary_names["weights"]] == 0).any()
    ):
        notes.append(f"Left out {format_count(is_zero.sum(), 'row')} whose weight is 0.")
        cells = cells[~is_zero]
    cells = _drop_incomplete_rows(cells, pd.DataFrame(required, cells.index, copy=False), notes)
    categorical_names = {table.find(each, "--categorical") for each in categorical}
    frame = _read_features(cells, names, categorical_names, table.decimal, notes)
    max_dropped_count = max(_MAX_DROPPED_ROW_COUNT, _MAX_DROPPED_FRACTION * len(frame))
    if frame.isna().any(axis=1).sum() <= max_dropped_count:
        frame = _drop_incomplete_rows(frame, frame, notes)

    def select_rows(values: pd.Series) -> pd.Series:
        return values if len(values) == len(frame) else values[frame.index]

    y = select_rows(y)
    encoder, X = _encode_features(frame, y)
    notes += [note for column in encoder.columns for note in _describe_encoding(column)]
    if not encoder.feature_names:
        raise TableError(" ".join([f"No column is left to predict {quote(target)} from.", *notes]))
    positions = None if table.has_header else table.columns
    encoding = Encoding(columns=encoder.to_records(), target=target, positions=positions)
    values = {option: select_rows(required[name]) for option, name in auxiliary_names.items()}
    return TrainingData(X, y, notes, encoding, frame, values)


def _read_target(table: Table, name: str, notes: list[str]) -> pd.Series:
    """Return the target as floats. Two categories become an indicator for the second."""
    try:
        values, cell_notes = parse_column(table.frame[name], table.decimal)
        notes += cell_notes
        if values.dtype.kind == "f":
            return values
        if not isinstance(values.dtype, pd.CategoricalDtype):
            raise UnusableColumnError("holds dates or times")
        categories = list(values.cat.categories)
        if len(categories) > 2:
            categories = [category for category in categories if category != "NA"]
        if len(categories) > 2:
            raise UnusableColumnError(f"holds the categories {format_list(categories)}")
    except UnusableColumnError as reason:
        raise TableError(
            f"The target {quote(name)} {reason}. Choose a column of numbers with --target."
        ) from None
    indicator = make_unique_name(f"{name}_{categories[1]}", table.columns)
    notes.append(f"The target {quote(name)} became 0 or 1 in {quote(indicator)}.")
    return (values == categories[1]).astype(float).where(values.isin(categories)).rename(indicator)


def _read_auxiliary(table: Table, name: str, option: str, notes: list[str]) -> pd.Series:
    values, unparsed = parse_numbers(table.frame[name], table.decimal)
    text_notes = describe_cells(unparsed, "text that is not a number")
    problems = describe_cells(values[values < 0], "a negative number")
    if problems or values.count() <= len(unparsed):
        expected = f"--{option} takes a column of non-negative numbers."
        raise TableError(" ".join([expected, *problems, *text_notes]))
    notes += text_notes
    return values


def _read_features(
    cells: pd.DataFrame,
    names: Sequence[str],
    categorical_names: Collection[str],
    decimal: str | None,
    notes: list[str],
) -> pd.DataFrame:
    columns: dict[str, ParsedColumn] = {}
    unusable = defaultdict(list)
    for name in names:
        try:
            source = cells[name].astype("category") if name in categorical_names else cells[name]
            column = parse_column(source, decimal)
            if column.values.isna().mean() > 0.5:
                raise UnusableColumnError("is empty in more than half of the rows")
            if column.values.dtype.kind == "f":
                reject_identifiers(column.values)
            columns[name] = column
        except UnusableColumnError as reason:
            unusable[str(reason)].append(name)
    notes += [note for column in columns.values() for note in column.notes]
    for cause, group in unusable.items():
        noun, subject = ("column", "it") if len(group) == 1 else ("columns", "each")
        notes.append(f"Left out {noun} {format_list(group)}: {subject} {cause}.")
    values = {name: column.values for name, column in columns.items()}
    return pd.DataFrame(values, index=cells.index, copy=False)


def _encode_features(frame: pd.DataFrame, y: pd.Series) -> tuple[TableEncoder, pd.DataFrame]:
    if all(cells.dtype.kind == "f" and not cells.hasnans for _, cells in frame.items()):
        return TableEncoder.from_names(frame.columns), frame  # avoids a copy of a long table
    encoder, X = fit_encoder(frame, list(frame.columns), y.to_numpy()[:, None], np.ones(len(y)))
    return encoder, pd.DataFrame(X, frame.index, encoder.feature_names, copy=False)


def _describe_encoding(column: AnyColumn) -> list[str]:
    name = quote(column.name)
    if column.kind == "ignored":
        return [f"Left out column {name}: its categories do not repeat, or do not vary."]
    if not isinstance(column, IndicatorColumn):
        # Not their definitions: a model's depend on which rows are held out.
        is_unchanged = column.feature_names == [column.name]
        return (
            [] if is_unchanged else [f"Column {name} became {format_list(column.feature_names)}."]
        )
    notes = [f"Column {name} became 0 or 1 in {format_list(column.feature_names)}."]
    # These may be misspellings, or may be meant: mW and MW.
    keys = {category: category.casefold().rstrip(".") for category in column.categories}
    counts = Counter(keys.values())
    if similar := [category for category, key in keys.items() if counts[key] > 1]:
        notes.append(
            f"Column {name} has {format_list(similar)}, which count as different categories. "
            "If they are one, spell them alike in the file."
        )
    return notes


def _drop_incomplete_rows(
    frame: pd.DataFrame, required: pd.DataFrame, notes: list[str]
) -> pd.DataFrame:
    """Return the rows of `frame` at which `required` is complete, if there are at least 2."""
    is_missing = required.isna()
    if (is_incomplete := is_missing.any(axis=1)).any():
        notes.append(f"Left out {describe_incomplete_rows(is_missing)}")
        frame = frame[~is_incomplete]
    if len(frame) < 2:
        problem = f"The file has {format_count(len(frame), 'usable row')}; a fit needs at least 2."
        raise TableError(" ".join([problem, *notes]))
    return frame
