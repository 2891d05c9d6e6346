"""Nguyen's and the other classic formulas, from Deep Symbolic Optimization's benchmark table."""

import json
import math

import pandas as pd

from baselines.benchmark.problems import FormulaProblem, Variable
from baselines.benchmark.publishers.download import NameFilter, fetch_file
from baselines.formulas import parse_foreign_formula

_COMMIT = "a49c22858b3cd81683803f6898e0725943934494"
REPOSITORY_URL = f"https://raw.githubusercontent.com/dso-org/deep-symbolic-optimization/{_COMMIT}"

_FAMILIES = "Nguyen|Keijzer|Korns|Vladislavleva|Pagie|Jin|Constant|Livermore"
_MAX_ABS_TARGET = 100


def load_classic(is_selected: NameFilter) -> list[FormulaProblem]:
    """Return the problems, with each grid replaced by a uniform sample of the same size."""
    path = "dso/dso/task/regression/benchmarks.csv"
    table = pd.read_csv(fetch_file(REPOSITORY_URL, path, f"dso-{_COMMIT[:7]}"))
    rows = table[table["name"].str.fullmatch(rf"({_FAMILIES})-\d+")].itertuples()
    return [
        _parse_problem(row.name, row.expression, row.variables, json.loads(row.train_spec))
        for row in rows
        if is_selected(row.name)
    ]


def _parse_problem(name: str, expression: str, variable_count: int, spec: dict) -> FormulaProblem:
    variables, sample_size, grid_sizes = {}, 0, []
    for index in range(1, variable_count + 1):
        ((kind, (low, high, size)),) = (spec.get(f"x{index}") or spec["all"]).items()
        variables[f"x{index}"] = Variable(low, high)
        if kind == "U":
            sample_size = size
        else:
            # A grid's third number is its step, or its size if that exceeds the range.
            grid_sizes.append(size if size > high - low else round((high - low) / size) + 1)
    return FormulaProblem(
        "classic",
        name,
        parse_foreign_formula(expression, variables),
        variables,
        max_abs_target=_MAX_ABS_TARGET,
        row_count=sample_size or math.prod(grid_sizes),
    )
