"""Suites: named lists of problems."""

import re
from collections.abc import Sequence
from pathlib import Path

from sklearn.datasets import fetch_openml

from baselines.benchmark.black_boxes import BLACK_BOX_KINDS, BlackBoxProblem
from baselines.benchmark.formula_files import read_formulas
from baselines.benchmark.problems import Problem, StressProblem, TableProblem
from baselines.benchmark.publishers.download import NameFilter
from baselines.benchmark.publishers.dso import load_classic
from baselines.benchmark.publishers.pmlb import PMLB
from baselines.benchmark.publishers.srsd import load_srsd
from baselines.benchmark.random_formulas import generate_random_problem
from baselines.benchmark.table_files import read_tables

DATA_VARIABLE = "DEAP_KST_DATA"
SUITES = (
    "paper, feynman, srsd, strogatz, classic, pmlb, laws, livermore2, regression, stress, "
    "black-boxes, random:FIRST-LAST, formulas:FILE, tables:DIRECTORY, openml:ID"
)


def load_suite(
    spec: str, data: Path | None = None, is_selected: NameFilter = lambda _: True
) -> Sequence[Problem]:
    """Return the selected problems of one of `SUITES`.

    A published suite is read from the directory ``data`` if it is there, and else downloaded.
    """
    return [each for each in _load_problems(spec, data, is_selected) if is_selected(each.name)]


def _load_problems(spec: str, data: Path | None, is_selected: NameFilter) -> Sequence[Problem]:
    pmlb = PMLB(_find_path(data, "pmlb"))
    match spec.split(":", 1):
        case ["paper"]:
            return read_formulas(spec, Path(__file__).with_name("paper_functions.csv"))
        case ["feynman" | "srsd" | "classic"] if file := _find_path(data, f"{spec}.csv"):
            return read_formulas(spec, file)
        case ["laws" | "livermore2"]:
            return read_formulas(spec, resolve_data_path(data, f"{spec}.csv"))
        case ["feynman"]:
            return pmlb.load_feynman(is_selected)
        case ["strogatz"]:
            return pmlb.load_strogatz(is_selected)
        case ["pmlb"]:
            return pmlb.load_black_box_tables(is_selected)
        case ["srsd"]:
            return load_srsd(is_selected)
        case ["classic"]:
            return load_classic(is_selected)
        case ["regression"]:
            return _read_regression_tables(data)
        case ["stress"]:
            return [StressProblem(spec, p.name, p.table) for p in _read_regression_tables(data)]
        case ["black-boxes"]:
            return [
                BlackBoxProblem(spec, f"{problem.name}-{kind}", problem.table, kind=kind)
                for problem in _read_regression_tables(data)
                for kind in BLACK_BOX_KINDS
            ]
        case ["random", seeds] if span := re.fullmatch(r"(\d+)-(\d+)", seeds):
            return [generate_random_problem(seed) for seed in range(int(span[1]), int(span[2]) + 1)]
        case ["formulas", path]:
            return read_formulas(Path(path).stem, Path(path))
        case ["tables", directory]:
            return read_tables(Path(directory).resolve().name, Path(directory))
        case ["openml", data_id] if data_id.isdecimal():
            bunch = fetch_openml(data_id=int(data_id), as_frame=True)
            return [TableProblem("openml", data_id, bunch.data.join(bunch.target))]
    raise ValueError(f"Unknown suite {spec!r}. Choose from: {SUITES}.")


def _read_regression_tables(data: Path | None) -> list[TableProblem]:
    return read_tables("regression", resolve_data_path(data, "regression"))


def _find_path(data: Path | None, name: str) -> Path | None:
    return data / name if data is not None and (data / name).exists() else None


def resolve_data_path(data: Path | None, name: str) -> Path:
    if data is None:
        raise ValueError(
            f"{name} is read from a data directory: give --data or set {DATA_VARIABLE}."
        )
    if not (data / name).exists():
        raise ValueError(f"The data directory {data} has no {name}.")
    return data / name
