"""deap-kst as an SRBench method."""

from typing import Any

from sympy import Symbol

from deap_kst import KSTRegressor
from deap_kst.trees.symbolic import count_nodes

# SRBench assigns random_state and max_time before it fits.
est = KSTRegressor(max_time=3600)

# The search scales the data itself, and centring would hide power laws.
eval_kwargs = {"scale_x": False, "scale_y": False, "test_params": {"max_time": 2}}


def model(est: KSTRegressor, X: Any = None) -> str:
    """The formula, in X's column names if given, even when the fit saw a bare array."""
    formula = est.sympy()
    if hasattr(X, "columns") and not hasattr(est, "feature_names_in_"):
        names = {Symbol(f"x{i}"): Symbol(str(name)) for i, name in enumerate(X.columns)}
        formula = formula.xreplace(names)
    return str(formula)


def complexity(est: KSTRegressor) -> int:
    return count_nodes(est.sympy())


def get_best_solution(est: KSTRegressor) -> KSTRegressor:
    return est


def get_population(est: KSTRegressor) -> list[KSTRegressor]:
    """One estimator for each formula of the front. SRBench takes at most 100."""
    return [est.select(row) for row in est.front_.index[:100]]
