"""The table that every format is read into, and its size limits."""

from dataclasses import dataclass, field

import pandas as pd

from deap_kst.text.messages import format_count, format_list, quote
from deap_kst.text.names import match_name

MAX_BYTES = 4 * 10**9
MAX_COLUMNS = 10_000
MAX_CELLS = 200_000_000


class TableError(ValueError):
    """A data file cannot be used. The message names the cause and, if there is one, the fix."""


@dataclass
class Table:
    """The data rows of a file, in order, with notes on whatever was skipped or assumed."""

    frame: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    has_header: bool = True
    decimal: str | None = None  # for numbers still held as text; None if the file has not shown it
    unread_rows: list[int] = field(default_factory=list)  # whose cells were ignored, not missing

    @property
    def columns(self) -> list[str]:
        return list(self.frame.columns)

    def find(self, requested: str | int, flag: str) -> str:
        """Return the column with a name, or an index from 0. An error names the option `flag`."""
        positions = {str(j): name for j, name in enumerate(self.columns)}
        name = match_name(requested, self.columns) if isinstance(requested, str) else None
        if name := name or positions.get(str(requested).strip()):
            return name
        raise TableError(
            f"There is no column {quote(str(requested))}. {flag} takes an index from 0 to "
            f"{len(positions) - 1} or a name: {format_list(self.columns)}."
        )


def check_file_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TableError(f"The file is over the limit of {MAX_BYTES / 1e9:g} GB. Use a sample.")


def check_shape(row_count: int, column_count: int) -> None:
    if column_count > MAX_COLUMNS:
        raise TableError(f"The file has {column_count:,} columns; the limit is {MAX_COLUMNS:,}.")
    if row_count * column_count > MAX_CELLS:
        raise TableError(f"The file is over the limit of {MAX_CELLS:,} cells. Use a sample.")


def describe_incomplete_rows(is_missing: pd.DataFrame) -> str:
    """Return the end of a note on the rows and columns in which a mask of cells is set."""
    rows = is_missing.index[is_missing.any(axis=1)]
    names = format_list(is_missing.columns[is_missing.any()])
    return (
        f"{len(rows):,} of {format_count(len(is_missing), 'row')}, first data row {rows[0] + 1}: "
        f"a value is missing, infinite or unreadable in {names}."
    )
