"""Text files whose cells are separated by commas, semicolons, tabs, bars or spaces."""

import csv
import gzip
import re
import warnings
from collections.abc import Iterable, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path
from statistics import mode
from typing import TYPE_CHECKING, TextIO

import pandas as pd

from deap_kst.tables.cells import infer_decimal_mark, is_mostly_numeric, is_number, is_text
from deap_kst.tables.layout import (
    HEAD_ROW_COUNT,
    Layout,
    Row,
    build_table,
    find_layout,
    select_typical_rows,
)
from deap_kst.tables.table import MAX_CELLS, Table, TableError, check_shape
from deap_kst.text.markers import MISSING_MARKERS
from deap_kst.text.messages import format_count, quote

if TYPE_CHECKING:
    from _csv import Reader

# Ties go to the earlier delimiter: files use semicolons so that cells can hold commas.
_DELIMITERS = "\t;|, "
_NAMED_DELIMITERS = {"tab": "\t", r"\t": "\t", "space": " "}
_HEAD_CHARACTER_COUNT = 1_000_000
_TYPE_SAMPLE_SIZE = 20
# Before 3.1, pandas by default drops digits: it reads 0.00000000000000000001 as 0.
_IS_EXACT = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)
_EXACT_FLOATS = {} if _IS_EXACT else {"float_precision": "round_trip"}


def read_delimited(
    path: Path,
    delimiter: str | None,
    decimal: str | None,
    header: bool | None,
    skip: int | None,
    encoding: str,
) -> Table:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding=encoding) as file:
        lines = _read_head_lines(file, HEAD_ROW_COUNT + (skip or 0))
        delimiter = _check_delimiter(delimiter) if delimiter else _find_delimiter(lines[skip:])
        rows, offsets = _split_head_rows(lines, delimiter)
        layout = find_layout(rows, header, skip)
        body = rows[layout.start :]
        if decimal is None:
            decimal = infer_decimal_mark(
                chain.from_iterable(body), "," if delimiter == ";" else "."
            )
            if decimal == ",":
                layout.notes.append("Commas in numbers are read as decimal marks.")
        frame = _read_body(file, offsets[layout.start], delimiter, decimal, body, layout)
    return build_table(frame, layout, decimal)


def _read_head_lines(file: TextIO, max_line_count: int) -> list[str]:
    text = file.read(_HEAD_CHARACTER_COUNT)
    lines = text.split("\n")
    if len(text) == _HEAD_CHARACTER_COUNT and len(lines) > 1:
        lines.pop()  # truncated
    return lines[:max_line_count]


def _check_delimiter(delimiter: str) -> str:
    delimiter = _NAMED_DELIMITERS.get(delimiter.lower(), delimiter)
    if len(delimiter.encode()) != 1 or delimiter in '"\r\n':
        raise TableError(f"--delimiter takes one character, tab or space, not {quote(delimiter)}.")
    return delimiter


def _split_lines(lines: Iterable[str], delimiter: str) -> "Reader":
    """Split lines into the same rows and cells as pandas does. A blank line gives no cells."""
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip(" \n") for line in lines)
    else:
        padding = " \n" if delimiter == "\t" else " \t\n"
        lines = (line if line.strip(padding) else "" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _find_delimiter(lines: Sequence[str]) -> str:
    """Return the delimiter that splits most lines into numeric cells and a constant width."""
    lines = [line[:2000] for line in lines if line.strip() and not line.startswith("# ")]
    has_single_name = bool(lines) and is_text(lines[0]) and not set(lines[0]) & set(_DELIMITERS)
    if has_single_name and "," in "".join(lines) and not any(map(is_text, lines[1:])):
        return ";"  # a single column with decimal commas
    lines = [line for line in lines if re.search(r"\d", line)] or lines

    def score_delimiter(delimiter: str) -> list[bool]:
        rows = list(_split_lines(lines[len(lines) // 2 :], delimiter))
        split = [row for row in rows if len(row) > 1]
        modal_width = mode([len(row) for row in split] or [0])
        regular = [row for row in split if len(row) == modal_width]
        if delimiter == " ":  # free text has spaces too, so require a numeric cell
            split = regular = [row for row in regular if any(map(is_number, row))]
        some_numbers = [row for row in split if any(map(is_number, row))]
        only_numbers = [row for row in some_numbers if not any(map(is_text, row))]
        return [2 * len(kind) > len(rows) for kind in (some_numbers, only_numbers, regular)]

    return max(_DELIMITERS, key=score_delimiter)


def _split_head_rows(lines: Sequence[str], delimiter: str) -> tuple[list[Row], list[int]]:
    """Split the first lines into rows, and return each row's line offset too."""
    reader = _split_lines((line + "\n" for line in lines), delimiter)
    rows: list[Row] = []
    offsets = [0]
    for row in reader:
        check_shape(1, len(row))
        rows.append([cell.strip() for cell in row])
        offsets.append(reader.line_num)

    width = mode([len(row) for row in select_typical_rows(rows)] or [0])
    for i, cells in enumerate(rows):
        if any(map(is_number, cells)):
            continue
        # NumPy writes "# " before a header, and aligned names may have single spaces in them.
        line = lines[offsets[i]].removeprefix("# ")
        candidates = [next(_split_lines([line], delimiter), [])]
        if delimiter == " ":
            candidates.append(re.split(r"\s{2,}|\t", line.strip()))
        rows[i] = next(([c.strip() for c in r] for r in candidates if len(r) == width), cells)
    return rows, offsets


def _read_body(
    file: TextIO,
    offset: int,
    delimiter: str,
    decimal: str | None,
    head_rows: Sequence[Row],
    layout: Layout,
) -> pd.DataFrame:
    """Read the data rows, which follow the first `offset` lines and begin with `head_rows`."""
    modal_width = mode([len(row) for row in select_typical_rows(head_rows)] or [1])
    width = modal_width if layout.names is None else len(layout.names)
    # pandas would take a row's extra cells for an index.
    padded_width = max([width, *map(len, head_rows)]) + 1
    min_width = min(
        modal_width, max((j + 1 for row in head_rows for j, c in enumerate(row) if c), default=1)
    )
    if delimiter == " " and layout.names:
        if width > max(map(len, head_rows), default=0) > 0:
            raise TableError(
                f"The header has {width} names for {format_count(modal_width, 'column')}. Put "
                "quotes around names that contain spaces, or pass --no-header if that line is a "
                "title."
            )
        min_width = width  # spaces cannot mark which cell is empty

    # Among text, a marker such as NA may be a category, so it is kept for the column's parser.
    markers = dict.fromkeys(range(padded_width), MISSING_MARKERS)
    for j, cells in zip(range(width), zip_longest(*head_rows, fillvalue=""), strict=False):
        if not is_mostly_numeric(cells[:: len(cells) // _TYPE_SAMPLE_SIZE + 1]):
            markers[j] = frozenset({""})
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            frame = pd.read_csv(
                _seek_line(file, offset),
                sep=r"\s+" if delimiter == " " else delimiter,
                decimal=decimal or ("," if delimiter == ";" else "."),
                names=range(padded_width),
                na_values=markers,
                keep_default_na=False,
                skipinitialspace=True,
                skip_blank_lines=width > 1,  # in a single column, a blank line is an empty cell
                nrows=MAX_CELLS // width + 1,
                **_EXACT_FLOATS,
            )
    except pd.errors.ParserError:
        _scan_rows(file, offset, delimiter, min_width, width)  # names the line, if it can
        raise
    check_shape(len(frame), width)

    # pandas pads short rows silently, so a missing last cell requires a scan of the lines.
    has_extra_cells = frame.iloc[:, width:].notna().any(axis=None)
    ends_empty = frame.tail(1).isna().all(axis=None)
    has_missing = frame[min_width - 1].hasnans
    if (
        has_extra_cells
        or ends_empty
        or (has_missing and not _has_no_short_rows(file, offset, delimiter, min_width))
    ):
        end, short_rows = _scan_rows(file, offset, delimiter, min_width, width)
        frame = frame.iloc[:end]
        if short_rows:
            layout.unread_rows = list(short_rows)
            frame = frame.drop(index=list(short_rows), errors="ignore").reindex(range(end))
            layout.notes.append(
                f"Ignored the contents of {format_count(len(short_rows), 'line')} with too few "
                f"cells to tell their columns, first line {min(short_rows.values())}."
            )
    return frame.iloc[:, :width]


def _seek_line(file: TextIO, offset: int) -> TextIO:
    file.seek(0)
    for _ in islice(file, offset):
        pass
    return file


def _has_no_short_rows(file: TextIO, offset: int, delimiter: str, min_width: int) -> bool:
    """Return whether a count of delimiters, which is faster than splitting, excludes short rows."""
    return delimiter != " " and all(
        (line.count(delimiter) >= min_width - 1 and '"' not in line) or line == "\n"
        for line in _seek_line(file, offset)
    )


def _scan_rows(
    file: TextIO, offset: int, delimiter: str, min_width: int, width: int
) -> tuple[int, dict[int, int]]:
    """Reject rows over `width`. Return the row count, and each short row's line number."""
    reader = _split_lines(_seek_line(file, offset), delimiter)
    end, short_rows = 0, {}
    for i, row in enumerate(reader if width == 1 else filter(None, reader)):
        if len(row) > width and any(cell.strip() for cell in row[width:]):
            raise TableError(
                f"Line {offset + reader.line_num} has {len(row)} cells where the table has "
                f"{format_count(width, 'column')}. Put quotes around any cell that contains "
                f"{quote(delimiter)}, or pass --delimiter, --skip or --no-header."
            )
        if any(map(str.strip, row)):
            if len(row) < min_width:
                short_rows[i] = offset + reader.line_num
            # A single text cell is a footnote, unless data follows it.
            if len(row) > 1 or min_width == 1 or is_number(row[0]):
                end = i + 1
    return end, short_rows
