"""SRSD-Feynman (Matsubara et al., 2024): Feynman's equations in realistic ranges and units."""

import json
from pathlib import Path

import pandas as pd

from baselines.benchmark.problems import FormulaProblem, TableProblem
from baselines.benchmark.publishers.download import NameFilter, fetch_file
from baselines.formulas import parse_foreign_formula

DATASETS_URL = "https://huggingface.co/datasets/yoshitomo-matsubara"


def load_srsd(is_selected: NameFilter) -> list[TableProblem]:
    """Return the problems with their published training and test rows."""
    problems = []
    for difficulty in ("easy", "medium", "hard"):
        # The formulas are also published as pickles, which could run code when loaded.
        index = json.loads(_fetch(difficulty, "supp_info.json").read_bytes())
        for key, entry in index.items():
            if is_selected(name := key.removeprefix("feynman-")):
                train, test = (_read_rows(difficulty, part, key) for part in ("train", "test"))
                truth = parse_foreign_formula(entry["sympy_eq_str"], train.columns[:-1])
                problem = TableProblem(
                    "srsd",
                    name,
                    train,
                    truth=truth,
                    test_table=test,
                    row_count=FormulaProblem.row_count,
                )
                problems.append(problem)
    return problems


def _fetch(difficulty: str, path: str) -> Path:
    repository = f"srsd-feynman_{difficulty}"
    return fetch_file(f"{DATASETS_URL}/{repository}/resolve/main", path, repository)


def _read_rows(difficulty: str, part: str, key: str) -> pd.DataFrame:
    file = _fetch(difficulty, f"{part}/{key}.txt")
    return pd.read_csv(file, sep=r"\s+", header=None).add_prefix("x")
