"""Excel workbooks."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd
from openpyxl.utils import get_column_letter

from deap_kst.tables.cells import format_cell, infer_decimal_mark, is_number
from deap_kst.tables.footer import has_summary_label
from deap_kst.tables.layout import HEAD_ROW_COUNT, build_table, find_layout
from deap_kst.tables.table import Table, TableError, check_file_size, check_shape
from deap_kst.text.messages import format_list, quote
from deap_kst.text.names import match_name

# Libraries that write formulas without computing them set this flag, and Excel clears it.
_RECALCULATION_FLAG = re.compile(rb"""fullCalcOnLoad=["'](1|true)""")

Rows = list[list[Any]]
CellIndex = tuple[int, int]


def read_workbook(
    path: Path, sheet: str | None, decimal: str | None, header: bool | None, skip: int | None
) -> Table:
    with zipfile.ZipFile(path) as archive:
        check_file_size(sum(member.file_size for member in archive.infolist()))
        parts = [name for name in archive.namelist() if name.endswith("workbook.xml")]
        is_stale = any(_RECALCULATION_FLAG.search(archive.read(name)) for name in parts)
    with _open_sheets(path, data_only=False) as sheets:
        name = _choose_sheet(sheets, sheet)
        rows, formulas = _read_rows(sheets[name])
    uncomputed = []
    if formulas:
        with _open_sheets(path, data_only=True) as results:
            uncomputed = _insert_results(rows, formulas, results[name], is_stale)
    while rows and all(cell is None for cell in rows[-1]):
        rows.pop()
    frame = pd.DataFrame(rows, dtype=object)

    first_column = next((j for j in frame if frame[j].notna().any()), 0)
    frame = frame.iloc[:, first_column:].set_axis(range(frame.shape[1] - first_column), axis=1)
    head_rows = frame.head(HEAD_ROW_COUNT + (skip or 0)).to_numpy()
    layout = find_layout([[format_cell(cell) for cell in row] for row in head_rows], header, skip)
    for i, j in uncomputed:
        if i >= layout.start - 1 and not has_summary_label(map(format_cell, rows[i])):
            raise TableError(
                f"The formula in cell {get_column_letter(j + 1)}{i + 1} has no computed result. "
                f"Open {path.name} in a spreadsheet program, recalculate it and save it."
            )
    if len(sheets) > 1 and sheet is None:
        layout.notes.insert(0, f"Read the sheet {quote(name)}.")
    body = chain.from_iterable(head_rows[layout.start :])
    decimal = decimal or infer_decimal_mark((cell for cell in body if isinstance(cell, str)), ".")
    return build_table(frame.iloc[layout.start :].infer_objects(), layout, decimal)


@contextmanager
def _open_sheets(path: Path, data_only: bool) -> Iterator[dict[str, Any]]:
    """Yield the sheets by name. With `data_only`, a formula's cell holds its stored result."""
    # openpyxl warns of styles and extensions that it would lose on saving.
    with (
        warnings.catch_warnings(action="ignore", category=UserWarning),
        closing(openpyxl.load_workbook(path, read_only=True, data_only=data_only)) as workbook,
    ):
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # the stored size is often wrong
        yield {format_cell(sheet.title): sheet for sheet in workbook.worksheets}


def _choose_sheet(sheets: dict[str, Any], requested: str | None) -> str:
    if requested is not None:
        if name := match_name(requested, sheets):
            return name
        raise TableError(
            f"There is no sheet {quote(requested)}. --sheet takes {format_list(sheets)}."
        )
    tables = [name for name, sheet in sheets.items() if _has_data(sheet)]
    if len(tables) > 1:
        raise TableError(
            f"Several sheets hold data: {format_list(tables)}. Choose one with --sheet."
        )
    return next(iter(tables or sheets))


def _has_data(sheet: Any) -> bool:
    rows, _ = _read_rows(sheet, HEAD_ROW_COUNT) if sheet.sheet_state == "visible" else ([], [])
    return sum(any(is_number(format_cell(cell)) for cell in row) for row in rows) > 1


def _read_rows(sheet: Any, max_row_count: int | None = None) -> tuple[Rows, list[CellIndex]]:
    """Return the values down to the last row that has one, and the formulas, whose value is 0."""
    rows: Rows = []
    formulas = []
    width = end = 0
    for i, cells in enumerate(sheet.iter_rows(max_row=max_row_count)):
        formulas += [(i, j) for j, cell in enumerate(cells) if cell.data_type == "f"]
        row = [0 if cell.data_type == "f" else cell.value for cell in cells]
        while row and row[-1] in (None, ""):
            row.pop()
        rows.append(row)
        if row:
            width, end = max(width, len(row)), len(rows)
            check_shape(end, width)
    return [row + [None] * (width - len(row)) for row in rows[:end]], formulas


def _insert_results(
    rows: Rows, formulas: list[CellIndex], sheet: Any, is_stale: bool
) -> list[CellIndex]:
    """Put the formulas' stored results into `rows`, and return the formulas that have none.

    In a workbook that `is_stale`, a column whose results are all 0 holds placeholders.
    """
    formula_set, absent = set(formulas), set()
    for i, cells in enumerate(sheet.iter_rows(max_row=len(rows))):
        for j, cell in enumerate(cells):
            if (i, j) in formula_set:
                if cell.value is None and cell.data_type != "str":  # "str" is the result ""
                    absent.add((i, j))
                else:
                    rows[i][j] = cell.value
    computed_columns = {j for i, j in formulas if rows[i][j] != 0}
    return [
        (i, j) for i, j in formulas if (i, j) in absent or (is_stale and j not in computed_columns)
    ]
