"""CSV files of ground-truth formulas."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
import sympy

from baselines.benchmark.problems import FormulaProblem, Noise, Variable
from deap_kst.primitives.parsing import parse_formula


def read_formulas(suite: str, file: Path) -> list[FormulaProblem]:
    """Read a CSV file with the columns name, formula and variables.

    Variables are joined by ";", each ``name:low:high`` or ``name:low:high:scale:sign``. The columns
    rows, noise, noise_kind and max_abs_target are optional.
    """
    table = pd.read_csv(file, dtype=str, keep_default_na=False, skipinitialspace=True)
    if missing := {"name", "formula", "variables"} - set(table.columns):
        raise ValueError(f"{file} lacks the columns {sorted(missing)}.")
    problems = []
    for row in table.to_dict("records"):
        try:
            problems.append(_parse_problem(suite, row))
        except ValueError as error:
            raise ValueError(f"{file}, {row['name']}: {error}") from error
    return problems


def _parse_problem(suite: str, row: Mapping[str, str]) -> FormulaProblem:
    specs = [[part.strip() for part in spec.split(":")] for spec in row["variables"].split(";")]
    variables = dict(map(_parse_variable, specs))
    truth = parse_formula(row["formula"], {name: sympy.Symbol(name) for name in variables})
    noise = Noise(float(row.get("noise") or 0), row.get("noise_kind") or "absolute")
    redraws = row.get("max_abs_target") or any(len(spec) == 5 for spec in specs)
    limit = float(row.get("max_abs_target") or "inf") if redraws else None
    row_count = int(row.get("rows") or FormulaProblem.row_count)
    if row_count < 2:
        raise ValueError(f"rows must be at least 2, not {row_count}.")
    return FormulaProblem(suite, row["name"], truth, variables, noise, limit, row_count=row_count)


def _parse_variable(spec: Sequence[str]) -> tuple[str, Variable]:
    if len(spec) not in (3, 5):
        raise ValueError(f"{':'.join(spec)!r} is not name:low:high or name:low:high:scale:sign.")
    name, low, high, *distribution = spec
    return name, Variable(float(low), float(high), *distribution)
