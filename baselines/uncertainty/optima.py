"""``fit_formula`` without starting values, against SciPy's ``curve_fit`` started at the truth."""

import time
from collections.abc import Sequence

import numpy as np
import pandas as pd
import sympy
from scipy.optimize import curve_fit

import deap_kst as kst
from baselines import markdown
from baselines.formulas import compile_formula, parse_foreign_formula
from baselines.uncertainty.laws import Law

# Two optima are the same if no constant differs by more than this fraction of its standard error.
_MAX_DISTANCE = 0.01


def fit_from_truth(
    law: Law, X: pd.DataFrame, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the values, the standard errors and the mean squared residual from ``curve_fit``."""
    names, truth = [*X, *law.constants], np.array(list(law.constants.values()))
    formula = parse_foreign_formula(law.formula, names)
    function = compile_formula(formula, [sympy.Symbol(name) for name in names])

    # In units of the truth, since curve_fit's pseudo-inverse drops constants of other magnitudes.
    def predict(columns: np.ndarray, *ratios: float) -> np.ndarray:
        return function(*columns, *truth * ratios)

    ratios, covariance = curve_fit(
        predict, X.to_numpy().T, y, np.ones(len(truth)), ftol=1e-14, xtol=1e-14, maxfev=10**5
    )
    loss = np.mean((predict(X.to_numpy().T, *ratios) - y) ** 2)
    return truth * ratios, truth * np.sqrt(np.diag(covariance)), float(loss)


def format_optimum_table(laws: Sequence[Law], seeds: range) -> str:
    rows = []
    for seed in seeds:
        distances, error_ratios, seconds, is_as_good = [], [], [], []
        for law in laws:
            split = law.problem.split(seed)
            values, errors, loss = fit_from_truth(law, split.X_train, split.y_train)
            start = time.process_time()
            model = kst.fit_formula(law.formula, split.X_train, split.y_train, loss="squared")
            seconds.append(time.process_time() - start)
            is_as_good.append(model.front_["loss"][0] <= loss * (1 + 1e-6))
            table = model.constants_.loc[list(law.constants)]
            distances.append(np.max(np.abs(table["value"] - values) / errors))
            error_ratios.append(np.max(np.abs(table["standard_error"] / errors - 1)))
        is_same = np.array(distances) <= _MAX_DISTANCE
        missed = [law.problem.name for law, same in zip(laws, is_same, strict=True) if not same]
        rows.append(
            [
                str(seed),
                f"{is_same.sum()} of {len(laws)}",
                f"{sum(is_as_good)} of {len(laws)}",
                f"{np.array(error_ratios)[is_same].max(initial=0):.3%}",
                f"{np.median(seconds):.2f}",
                markdown.escape_text(", ".join(missed)) or "none",
            ]
        )
    header = ["seed", "same optimum", "loss no higher", "largest difference of a standard error"]
    return markdown.format_table([*header, "median CPU seconds", "other optimum"], rows)
