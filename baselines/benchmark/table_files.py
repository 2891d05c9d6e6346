"""Data files as regression problems."""

import re
from pathlib import Path

import pandas as pd

from baselines.benchmark.problems import TableProblem
from deap_kst import tables

_TABLE_FILE = re.compile(r"(?P<name>[^.~].*)\.((csv|tsv)(\.gz)?|xlsx|parquet)", re.IGNORECASE)


def read_tables(suite: str, directory: Path) -> list[TableProblem]:
    """Return a problem for each table in a directory."""
    problems = [
        TableProblem(suite, match["name"], read_table(file))
        for file in sorted(directory.glob("*"))
        if (match := _TABLE_FILE.fullmatch(file.name))
    ]
    if not problems:
        raise ValueError(f"There is no .csv, .tsv, .xlsx or .parquet file in {directory}.")
    return problems


def read_table(file: Path) -> pd.DataFrame:
    """Return a file's table, with the target as its last column."""
    try:
        table = tables.read_table(file).frame
    except ValueError as error:
        raise ValueError(f"{file}: {error}") from error
    # UCI's Energy table has two targets, and the literature predicts the first.
    has_two_targets = list(table.columns[-2:]) == ["heating_load", "cooling_load"]
    return move_target_last(table.iloc[:, :-1] if has_two_targets else table)


def move_target_last(table: pd.DataFrame) -> pd.DataFrame:
    """Move a column named "target", PMLB's convention, to the end."""
    return table[sorted(table.columns, key=lambda name: name == "target")]
