"""The Feynman problems, searched with and without their physical units."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from baselines.benchmark.measures import judge_recovery
from baselines.benchmark.problems import Problem
from deap_kst import KSTRegressor

ROW_COUNT, NOISE_LEVEL = 100, 0.1


def read_feynman_units() -> dict[str, dict[str, Any]]:
    """Return the parameters ``units`` and ``target_unit`` of each problem, by its name."""
    table = pd.read_csv(Path(__file__).with_name("feynman_units.csv"), dtype=str)
    return {
        name: {"units": dict(pair.split(":") for pair in units.split(";")), "target_unit": target}
        for name, target, units in table.to_numpy()
    }


def measure_recovery(
    problems: Sequence[Problem], use_units: bool, seconds: float, seed: int
) -> Iterator[dict[str, Any]]:
    """Yield each problem's formula, and whether it recovers the ground truth."""
    units = read_feynman_units()
    for problem in problems:
        split = replace(problem, row_count=ROW_COUNT).split(seed, NOISE_LEVEL)
        parameters = units[problem.name] if use_units else {}
        model = KSTRegressor(max_time=seconds, random_state=seed, **parameters)
        model.fit(split.X_train, split.y_train)
        is_recovered = judge_recovery(model.sympy(), split)
        yield {"problem": problem.name, "recovered": is_recovered, "formula": model.text(3)}
