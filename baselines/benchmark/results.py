"""The results file: CSV with one row a run, appended as runs end."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from deap_kst.atomic import write_atomically
from deap_kst.cli.output import escape_cell

KEY = {
    "method": str,
    "max_time": float,
    "suite": str,
    "problem": str,
    "noise": float,
    "noise_kind": str,
    "seed": int,
}
COLUMNS = {
    **KEY,
    "cores": int,
    "rows": int,
    "status": str,
    "seconds": float,
    "r2": float,
    "mse": float,
    "nonfinite": float,
    "accurate": "boolean",
    "symbolic": "boolean",
    "recovered": "boolean",
    "readable": "boolean",
    "size": float,
    "parameters": float,
    "compact_r2": float,
    "label_r2": float,
    "label_mse": float,
    "black_box_r2": float,
    "black_box_mse": float,
    "version": str,
    "message": str,
    "curve": str,
    "formula": str,
}
_TEXT_COLUMNS = [name for name, dtype in COLUMNS.items() if dtype is str]
_DEFAULTS = {"noise_kind": "absolute"}


class Results:
    def __init__(self, directory: Path) -> None:
        self.path = directory / "results.csv"

    def read(self) -> pd.DataFrame:
        missing = {name: ["", "nan"] for name in COLUMNS if name not in _TEXT_COLUMNS}
        content = io.BytesIO(_repair_content(self._read_bytes()))
        table = pd.read_csv(content, dtype=COLUMNS, keep_default_na=False, na_values=missing)
        return table.assign(**{name: table[name].str.removeprefix("'") for name in _TEXT_COLUMNS})

    def append(self, row: Mapping[str, Any]) -> None:
        content = self._read_bytes()
        if (repaired := _repair_content(content)) != content:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.path, repaired)
        with self.path.open("ab") as file:
            file.write(_format_row({name: _format_cell(value) for name, value in row.items()}))

    def discard_methods(self, methods: Collection[str]) -> None:
        header, *lines = _repair_content(self._read_bytes()).splitlines(keepends=True)
        is_kept = ~self.read()["method"].isin(methods)
        kept = (line for line, keep in zip(lines, is_kept, strict=True) if keep)
        write_atomically(self.path, header + b"".join(kept))

    def _read_bytes(self) -> bytes:
        return self.path.read_bytes() if self.path.exists() else b""


def format_curve(points: Iterable[tuple[float, float]]) -> str:
    """Return an anytime curve as space-separated ``seconds:error`` pairs."""
    return " ".join(f"{seconds:.3f}:{error:.3g}" for seconds, error in points)


def parse_curve(text: str) -> np.ndarray:
    """Return the two rows seconds and error."""
    return np.array([point.split(":") for point in text.split()], dtype=float).reshape(-1, 2).T


def _repair_content(content: bytes) -> bytes:
    """Drop the partial line that a killed study may leave, and add columns that the file lacks."""
    content = content[: content.rfind(b"\n") + 1]
    header = _format_row({name: name for name in COLUMNS})
    if content.startswith(header):
        return content
    rows = csv.DictReader(io.StringIO(content.decode("utf-8-sig")))
    return header + b"".join(map(_format_row, rows))


def _format_cell(value: Any) -> Any:
    """Put text on one line, with a leading apostrophe where a spreadsheet would evaluate it."""
    if not isinstance(value, str):
        return value
    text = re.sub(r"[\r\n]+", " ", value)
    # Reading removes one apostrophe, so the text's own needs a second.
    return f"'{text}" if text.startswith("'") else escape_cell(text)


def _format_row(row: Mapping[str, Any]) -> bytes:
    line = io.StringIO()
    cells = [row.get(name, _DEFAULTS.get(name)) for name in COLUMNS]
    csv.writer(line, lineterminator="\n").writerow(cells)
    return line.getvalue().encode()
