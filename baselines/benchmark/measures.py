"""Measures of a fitted model. Accuracy, size and symbolic solutions follow SRBench."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import sympy

from baselines.benchmark.problems import Split
from baselines.benchmark.recovery import is_recovered
from baselines.benchmark.symbolic import is_symbolic_solution
from baselines.formulas import evaluate_formula
from baselines.peers.protected import remove_protection
from deap_kst.constraints.readability import is_readable
from deap_kst.trees.symbolic import count_nodes

ACCURATE_R2 = 0.999
COMPACT_SIZE = 25
_SYMBOLIC_MIN_R2 = 0.5


def compute_errors(target: np.ndarray, predictions: np.ndarray) -> tuple[float, float]:
    """Return MSE and R². One undefined prediction makes them infinite.

    scikit-learn's metrics reject such predictions, which a benchmark has to score.
    """
    with np.errstate(all="ignore"):
        mse = np.mean((target - predictions) ** 2) if np.isfinite(predictions).all() else np.inf
        return float(mse), float(1 - mse / target.var())


def measure_predictions(predictions: np.ndarray, split: Split) -> dict[str, Any]:
    measures: dict[str, Any] = {"nonfinite": int((~np.isfinite(predictions)).sum())}
    measures["mse"], measures["r2"] = compute_errors(split.y_test, predictions)
    measures["accurate"] = measures["r2"] > ACCURATE_R2
    if (labels := split.labels) is not None:
        measures["label_mse"], measures["label_r2"] = compute_errors(labels, predictions)
        measures["black_box_mse"], measures["black_box_r2"] = compute_errors(labels, split.y_test)
    return measures


def measure_formula(formula: sympy.Expr) -> dict[str, Any]:
    ordinary = remove_protection(formula)
    return {
        "size": count_nodes(ordinary),
        "readable": is_readable(ordinary),
        "parameters": count_parameters(ordinary),
        "formula": str(formula),
    }


def count_parameters(formula: sympy.Basic) -> int:
    """Count the numbers in a formula, other than signs and exact exponents."""
    if formula.is_number:
        return int(formula != -1)
    if formula.is_Pow and formula.exp.is_Rational:
        return count_parameters(formula.base)
    return sum(map(count_parameters, formula.args))


def score_compact_formula(formulas: Iterable[sympy.Expr], split: Split) -> float:
    """Return the test R² of the formula with the least training MSE within `COMPACT_SIZE` nodes.

    The training mean is always a candidate.
    """
    symbols = [sympy.Symbol(name) for name in split.X_train.columns]

    def score(formula: sympy.Expr, X: pd.DataFrame, y: np.ndarray) -> tuple[float, float]:
        return compute_errors(y, evaluate_formula(formula, symbols, X.to_numpy(float)))

    candidates = [sympy.Float(split.y_train.mean())]
    candidates += [
        each for each in formulas if count_nodes(remove_protection(each)) <= COMPACT_SIZE
    ]
    best = min(candidates, key=lambda formula: score(formula, split.X_train, split.y_train)[0])
    return score(best, split.X_test, split.y_test)[1]


def judge_recovery(formula: sympy.Expr, split: Split) -> bool:
    """Return whether the formula recovers the split's ground truth."""
    # A published table's targets are rounded, so the comparison uses the truth's own values.
    symbols = [sympy.Symbol(name) for name in split.X_test.columns]
    y = evaluate_formula(split.truth, symbols, split.X_test.to_numpy(float))
    return is_recovered(remove_protection(formula), split.truth, split.X_test, y, noisy=split.noisy)


def judge_symbolic_solution(formula: sympy.Expr, split: Split, r2: float) -> bool:
    """Return whether the formula is a symbolic solution. As in SRBench, a poor fit is not."""
    return r2 > _SYMBOLIC_MIN_R2 and is_symbolic_solution(
        remove_protection(formula), split.truth, split.X_test
    )
