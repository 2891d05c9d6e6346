"""How often 90% intervals contain the true constants, and new rows."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

import deap_kst as kst
from baselines import markdown
from baselines.benchmark.problems import Problem, Split
from baselines.uncertainty.laws import Law

COVERAGE = 0.9
# Split-conformal prediction calibrates on this fraction of the training rows, and fits the rest.
_CALIBRATION_FRACTION = 0.25


def format_given_table(laws: Sequence[Law], seeds: range) -> str:
    """Draw each law's rows for each seed, and fit the constants of its true form."""
    records = []
    for law, seed in itertools.product(laws, seeds):
        split, name = law.problem.split(seed), law.problem.name
        model = kst.fit_formula(law.formula, split.X_train, split.y_train)
        table, truth = model.constants_.loc[list(law.constants)], pd.Series(law.constants)
        records.append(("constants", name, truth.between(table["lower"], table["upper"]).mean()))
        records.append(("new rows", name, _measure_new_rows(model, law, split, seed)))
    return _format_coverages(records)


def format_search_table(laws: Sequence[Law], seeds: range, round_count: int) -> str:
    """Draw each law's rows for each seed, and search for a formula."""
    records = []
    for law, seed in itertools.product(laws, seeds):
        split, model = law.problem.split(seed), kst.KSTRegressor(n_rounds=round_count)
        model.set_params(random_state=seed).fit(split.X_train, split.y_train)
        records.append(("new rows", law.problem.name, _measure_new_rows(model, law, split, seed)))
    return _format_coverages(records)


def _measure_new_rows(model: Any, law: Law, split: Split, seed: int) -> float:
    y = law.problem.noise.apply(split.y_test, np.random.default_rng(seed))
    return _measure_intervals(model, split, y)[0]


def _format_coverages(records: list[tuple[str, str, float]]) -> str:
    rows = []
    for case, draws in pd.DataFrame(records, columns=["case", "law", "fraction"]).groupby("case"):
        by_law, fractions = draws.groupby("law")["fraction"].mean(), draws["fraction"]
        lowest = f"{by_law.min():.0%} ({markdown.escape_text(by_law.idxmin())})"
        rows.append(
            [case, str(len(draws)), f"{fractions.mean():.1%} ± {fractions.sem():.1%}", lowest]
        )
    return markdown.format_table(["intervals for", "draws", "coverage", "lowest law"], rows)


def format_regression_table(problems: Sequence[Problem], seeds: range, round_count: int) -> str:
    """Compare ``predict_interval`` with split-conformal intervals around the same search."""
    records = []
    for problem in problems:
        for seed in seeds:
            split = problem.split(seed)
            model = kst.KSTRegressor(n_rounds=round_count, random_state=seed)
            conformal_coverage, conformal_width = _measure_split_conformal(model, split)
            model.fit(split.X_train, split.y_train)
            coverage, width = _measure_intervals(model, split, split.y_test)
            log_ratio = math.log(width / conformal_width)
            records.append((problem.name, coverage, conformal_coverage, log_ratio))
    means = pd.DataFrame(records).groupby(0).mean()
    means.loc["mean"] = means.mean()
    rows = [
        [
            markdown.escape_text(name),
            f"{ours:.1%}",
            f"{conformal:.1%}",
            f"{math.exp(log_ratio):.2f}",
        ]
        for name, ours, conformal, log_ratio in means.itertuples()
    ]
    header = ["table", "coverage", "split-conformal coverage", "width / split-conformal width"]
    return markdown.format_table(header, rows)


def _measure_intervals(model: Any, split: Split, y: np.ndarray) -> tuple[float, float]:
    """Return the coverage and the mean width on the test rows. An undefined row is not covered."""
    lower, upper = model.predict_interval(split.X_test, COVERAGE).T
    return float(np.mean((lower <= y) & (y <= upper))), float(np.nanmean(upper - lower))


def _measure_split_conformal(model: Any, split: Split) -> tuple[float, float]:
    count = round(_CALIBRATION_FRACTION * len(split.y_train))
    model.fit(split.X_train[count:], split.y_train[count:])
    residuals = np.sort(np.abs(split.y_train[:count] - model.predict(split.X_train[:count])))
    half_width = residuals[min(math.ceil((count + 1) * COVERAGE), count) - 1]
    is_covered = np.abs(split.y_test - model.predict(split.X_test)) <= half_width
    return float(is_covered.mean()), float(2 * half_width)
