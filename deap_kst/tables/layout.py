"""Detection of a table's header and data rows among titles, units, totals and footnotes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise, zip_longest

import numpy as np
import pandas as pd

from deap_kst.tables.cells import format_cell, is_mostly_numeric, is_number, is_text
from deap_kst.tables.footer import find_data_rows
from deap_kst.tables.table import Table, TableError
from deap_kst.text.markers import MISSING_MARKERS, is_missing_number
from deap_kst.text.messages import format_count, format_list, quote
from deap_kst.text.names import make_unique_name, normalize_text

HEAD_ROW_COUNT = 200  # how many rows are examined to find the layout
_UNIT = re.compile(r"[-=_]+|[(\[].*[)\]]|\w{0,3}[/%°^²³].{0,6}|[kcmµnMG]?([gmsAJKLNVW]|Pa|Hz|mol)")

Row = Sequence[str]


@dataclass
class Layout:
    names: list[str] | None  # None without a header
    start: int  # the index of the first data row
    notes: list[str]
    unread_rows: list[int] = field(default_factory=list)  # counted from `start`


def find_layout(rows: Sequence[Row], header: bool | None, skip: int | None) -> Layout:
    """Find the header and the first data row among the first rows of a file.

    The header is the row that has text in the columns where the data have numbers.
    """
    nonempty = [i for i in range(skip or 0, len(rows)) if any(rows[i])]
    if not nonempty:
        raise TableError("The file has no data rows.")
    typical = select_typical_rows([rows[i] for i in nonempty])
    numeric = [
        j for j, cells in enumerate(zip_longest(*typical, fillvalue="")) if is_mostly_numeric(cells)
    ]
    first = next((i for i in nonempty if _is_record(rows[i], numeric)), len(rows))
    above = [i for i in nonempty if i < first]
    if skip is not None:
        above = above[:1]

    width = max(map(len, typical or rows))
    candidates = [
        i
        for i in above
        if _is_header_candidate(rows[i], numeric)
        and (len(rows[i]) == width or not _is_detached(rows, i))
    ]
    header_index: int | None = None
    if candidates and header is not False:
        header_index = max(candidates, key=lambda i: _score_header(rows[i], i, numeric, width))
    elif header:
        header_index = next((i for i in nonempty if not _is_title(rows[i])), nonempty[0])
    elif header is None and first < len(rows):
        _reject_ambiguous_header(rows, first, numeric)

    if header_index is None:
        start = next((i for i in nonempty if i >= first or not _is_text_row(rows[i])), first)
    else:
        start = header_index + 1
        while (
            start < len(rows) and _is_unit_row(rows[start]) and not any(map(is_number, rows[start]))
        ):
            start += 1
    skipped = [_join_cells(rows[i]) for i in nonempty if i < start and i != header_index]
    notes = [
        f"Skipped {format_count(len(skipped), 'row')} above the data: {format_list(skipped, 3)}."
    ]
    return Layout(
        None if header_index is None else list(rows[header_index]), start, notes[: len(skipped)]
    )


def select_typical_rows(rows: Sequence[Row]) -> Sequence[Row]:
    """Return rows that are unlikely to be metadata: the second half of those with a number."""
    with_numbers = [row for row in rows if any(map(is_number, row)) and not _is_comment(row)]
    return with_numbers[len(with_numbers) // 2 :]


def _get_cells(row: Row, columns: Sequence[int]) -> list[str]:
    return [row[j] if j < len(row) else "" for j in columns]


def _join_cells(row: Row) -> str:
    return " ".join(filter(None, row))


def _is_comment(row: Row) -> bool:
    return (
        bool(row)
        and row[0].startswith("#")
        and not is_missing_number(row[0])
        and not row[0][1:].isalnum()
    )


def _is_title(row: Row) -> bool:
    return _is_comment(row) or (not any(row[1:]) and is_text(row[0]))


def _is_text_row(row: Row) -> bool:
    return _is_comment(row) or all(map(is_text, filter(None, row)))


def _is_detached(rows: Sequence[Row], header_index: int) -> bool:
    """Return whether a row is marked as a comment or has a blank line beneath it."""
    return _is_comment(rows[header_index]) or [] in rows[header_index + 1 : header_index + 2]


def _is_record(row: Row, numeric: Sequence[int]) -> bool:
    cells = _get_cells(row, numeric)
    mostly_numbers = 2 * sum(map(is_number, cells)) > len(cells)
    return mostly_numbers and not any(map(is_text, cells)) and not _is_comment(row)


def _find_names(cells: Row) -> list[str]:
    # Not `is_text`: a column may be called Na or None.
    return [
        cell
        for cell in cells
        if cell not in MISSING_MARKERS and cell != "-" and not is_number(cell)
    ]


def _is_header_candidate(row: Row, numeric: Sequence[int]) -> bool:
    names = _find_names(_get_cells(row, numeric))
    enough = 2 * len(names) > len(numeric) or (_is_text_row(row) and not _is_title(row))
    return not numeric or (enough and any(map(is_text, row)))


def _is_unit_row(row: Row) -> bool:
    cells = [cell for cell in row if cell not in ("", "-")] or list(filter(None, row))
    return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells)


def _score_header(
    row: Row, header_index: int, numeric: Sequence[int], width: int
) -> tuple[int, ...]:
    """Return a sort key that prefers a row within `width`, with more names, nearer the data."""
    # Below the name of a single numeric column, text is as likely to be a mistyped number.
    prefers_last = len(numeric) > 1 and not _is_unit_row(row)
    return (
        not any(row[width:]),
        len(set(_find_names(row))),
        header_index if prefers_last else -header_index,
    )


def _reject_ambiguous_header(rows: Sequence[Row], first: int, numeric: Sequence[int]) -> None:
    """Reject a first row that could be either names or data, as when columns are named by year."""
    ambiguous = [
        row
        for row in rows[:first]
        if _find_names(_get_cells(row, numeric)) and not _is_text_row(row)
    ]
    cells = _get_cells(rows[first], numeric)
    below = [
        cell for row in rows[first + 1 :] for cell in _get_cells(row, numeric) if is_number(cell)
    ]
    if all(cell.isdecimal() and len(cell) < 6 for cell in cells):
        steps = {int(right) - int(left) for left, right in pairwise(cells)}
        is_series = all(step > 0 for step in steps) and (len(cells) > 2 or cells == ["0", "1"])
        is_years = steps == {1} and 1900 <= int(cells[0]) <= 2100
        if is_years or (is_series and 2 * sum(map(str.isdecimal, below)) < len(below)):
            ambiguous.append(rows[first])
    if ambiguous:
        raise TableError(
            f"The row {quote(_join_cells(ambiguous[-1]))} could be column names or data. "
            "Pass --header or --no-header, with --skip N if N rows lie above the table."
        )


def build_table(frame: pd.DataFrame, layout: Layout, decimal: str | None) -> Table:
    """Name the columns of the rows from `layout.start` on, and drop totals and footnotes."""
    notes = list(layout.notes)
    is_data = find_data_rows(frame, decimal)
    if not is_data.all():
        rows = frame[~is_data].to_numpy()
        if texts := list(filter(None, (_join_cells([*map(format_cell, row)]) for row in rows))):
            location = "below" if not is_data[is_data.argmin() :].any() else "of totals in"
            row_count = format_count(len(texts), "row")
            notes.append(f"Skipped {row_count} {location} the data: {format_list(texts, 3)}.")
        frame = frame[is_data]
    unread_rows = np.flatnonzero(np.isin(np.flatnonzero(is_data), layout.unread_rows)).tolist()
    frame = frame.reset_index(drop=True)
    if frame.empty:
        raise TableError("The file has no data rows.")

    header_names = dict(enumerate(map(normalize_text, layout.names or [])))
    used = [j for j in frame if header_names.get(j) or frame[j].notna().any()]
    if layout.names is None:
        used = list(range(max(used, default=0) + 1))  # position is all that names these columns
        notes.append("The file has no header, so its columns are called x0, x1 and so on.")
    names: dict[str, int] = {}
    reserved = set(header_names.values())
    for j in used:
        name = header_names.get(j) or make_unique_name(
            f"x{j}" if layout.names is None else "unnamed", reserved
        )
        if name in names:
            repeated, name = name, make_unique_name(name, reserved | names.keys())
            notes.append(f"The name {quote(repeated)} is repeated; column {j} is {quote(name)}.")
        names[name] = j
    columns = {name: frame[j] for name, j in names.items()}
    has_header = layout.names is not None
    return Table(pd.DataFrame(columns, copy=False), notes, has_header, decimal, unread_rows)
