"""The Penn Machine Learning Benchmarks, which also publish SRBench's Feynman and Strogatz sets."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import sympy

from baselines.benchmark.problems import MIN_TABLE_ROWS, FormulaProblem, TableProblem, Variable
from baselines.benchmark.publishers.download import NameFilter, fetch_file
from baselines.benchmark.table_files import move_target_last
from baselines.formulas import parse_foreign_formula

_COMMIT = "f7105105c8eaf6a225fceccac92c15224654048b"
REPOSITORY_URL = f"https://raw.githubusercontent.com/EpistasisLab/pmlb/{_COMMIT}"
LFS_URL = f"https://media.githubusercontent.com/media/EpistasisLab/pmlb/{_COMMIT}"

# A data set's description states its formula, and for Feynman's the variables' ranges.
_EQUATION = re.compile(r"^\s*\S+\s*=(.+)$", re.MULTILINE)
_RANGE = re.compile(r"^\s*(\w+) in \[(.+),(.+)\]", re.MULTILINE)


@dataclass(frozen=True)
class PMLB:
    """Reads from ``clone``, a directory with the repository's layout, or else downloads."""

    clone: Path | None = None

    def load_black_box_tables(self, is_selected: NameFilter) -> list[TableProblem]:
        """Return the regression tables that have no ground-truth formula."""
        excluded = ("feynman_", "strogatz_", "_deprecated_")
        return [
            TableProblem("pmlb", name, self._read_table(name))
            for name in self._list_data_sets("")
            if not name.startswith(excluded) and is_selected(name)
        ]

    def load_strogatz(self, is_selected: NameFilter) -> list[TableProblem]:
        problems = []
        for data_set in self._list_data_sets("strogatz_"):
            if is_selected(name := data_set.removeprefix("strogatz_")):
                table = self._read_table(data_set)
                truth = _parse_truth(data_set, self._read_metadata(data_set), table.columns[:-1])
                problems.append(TableProblem("strogatz", name, table, truth=truth))
        return problems

    def load_feynman(self, is_selected: NameFilter) -> list[FormulaProblem]:
        """Return formulas to sample from, which avoids downloading 100,000 rows of each."""
        problems = []
        for data_set in self._list_data_sets("feynman_"):
            name = data_set.removeprefix("feynman_")
            name = name if name.startswith("test_") else name.replace("_", ".")
            if is_selected(name):
                metadata = self._read_metadata(data_set)
                ranges = _RANGE.findall(metadata)
                variables = {x: Variable(float(low), float(high)) for x, low, high in ranges}
                truth = _parse_truth(data_set, metadata, variables)
                problems.append(FormulaProblem("feynman", name, truth, variables))
        return problems

    def _list_data_sets(self, prefix: str) -> list[str]:
        index = pd.read_csv(self._get_file("pmlb/all_summary_stats.tsv"), sep="\t")
        is_usable = (index["task"] == "regression") & (index["n_instances"] >= MIN_TABLE_ROWS)
        return [name for name in index.loc[is_usable, "dataset"] if name.startswith(prefix)]

    def _read_metadata(self, data_set: str) -> str:
        # Read as text, since some of these files are not valid YAML.
        return self._get_file(f"datasets/{data_set}/metadata.yaml").read_text(encoding="utf-8")

    def _read_table(self, data_set: str) -> pd.DataFrame:
        path = f"datasets/{data_set}/{data_set}.tsv.gz"
        file = self._get_file(path)
        if self.clone is None:
            # The repository holds a Git LFS pointer, which states the table's SHA-256.
            if not (pointer := re.search(rb"oid sha256:([0-9a-f]{64})", file.read_bytes())):
                raise ValueError(f"{REPOSITORY_URL}/{path} is not a Git LFS pointer.")
            file = fetch_file(LFS_URL, path, f"pmlb-lfs-{_COMMIT[:7]}", pointer[1].decode())
        # PMLB's own client also drops incomplete rows.
        return move_target_last(pd.read_csv(file, sep="\t").dropna())

    def _get_file(self, path: str) -> Path:
        if self.clone is not None:
            return self.clone / path
        return fetch_file(REPOSITORY_URL, path, f"pmlb-{_COMMIT[:7]}")


def _parse_truth(data_set: str, metadata: str, names: Iterable[str]) -> sympy.Expr:
    if not (equation := _EQUATION.search(metadata)):
        raise ValueError(f"PMLB's metadata of {data_set} states no formula.")
    try:
        return parse_foreign_formula(equation[1], names)
    except ValueError as error:
        raise ValueError(f"PMLB's formula of {data_set}: {error}") from error
