"""Count violations of constraints on whole fronts, by sampling and from SymPy's formulas."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sympy

from baselines.benchmark.measures import compute_errors
from baselines.benchmark.problems import Problem, Split
from baselines.prior_knowledge.units import NOISE_LEVEL, ROW_COUNT, read_feynman_units
from deap_kst import KSTRegressor, KSTTree
from deap_kst.constraints.units import parse_unit, stack_exponents

STRUCTURE = {"max_nesting": 1, "max_constants": 12, "exponent_range": (-4, 4)}
_MONOTONIC_FEATURE_COUNT, _SCALING_ROW_COUNT = 2, 1_000
# Floating-point evaluation of a monotonic formula need not be monotonic in its last digits.
_RELATIVE_TOLERANCE = 1e-10


def choose_constraints(split: Split) -> dict[str, Any]:
    """Return constraints that a free search often violates, from the training rows alone.

    The range is that of the targets, and the monotonic features are the most correlated ones.
    """
    y = split.y_train
    correlations = split.X_train.rank().apply(lambda x: np.corrcoef(x, y)[0, 1]).dropna()
    names = correlations.abs().nlargest(_MONOTONIC_FEATURE_COUNT).index
    signs = {name: int(np.sign(correlations[name])) for name in names}
    return STRUCTURE | {"monotonic": signs, "output_range": (y.min(), y.max())}


def measure_violations(
    problems: Sequence[Problem], is_constrained: bool, seconds: float, point_count: int, seed: int
) -> Iterator[dict[str, Any]]:
    """Yield each fit's test R², its count of front rows, and of those that violate a constraint."""
    for problem in problems:
        if problem.suite == "feynman":
            split = replace(problem, row_count=ROW_COUNT).split(seed, NOISE_LEVEL)
            # A consistent formula scales with its monomial, so its range can only have a sign.
            low, high = (0, None) if split.y_train.mean() > 0 else (None, 0)
            constraints = choose_constraints(split) | read_feynman_units()[problem.name]
            constraints["output_range"] = low, high
        else:
            split = problem.split(seed)
            constraints = choose_constraints(split)
        parameters = constraints if is_constrained else {}
        model = KSTRegressor(max_time=seconds, random_state=seed, **parameters)
        model.fit(split.X_train, split.y_train)
        rng, X = np.random.default_rng(seed), split.X_train.to_numpy(float)
        # A fifth of the coordinates lie on the faces of the box, where extremes often are.
        fractions = rng.uniform(-0.125, 1.125, (X.shape[1], point_count)).clip(0, 1).T
        points = (X.min(axis=0) + fractions * np.ptp(X, axis=0)).clip(None, X.max(axis=0))
        trees = [candidate.tree for candidate in model.fronts_[0].candidates]
        violations = [
            violates_structure(tree.sympy(), constraints)
            or violates_units(tree, points[:_SCALING_ROW_COUNT], model.names_, constraints)
            or violates_shape(tree, points, model.names_, constraints)
            for tree in trees
        ]
        r2 = compute_errors(split.y_test, model.predict(split.X_test))[1]
        yield {"problem": problem.name, "r2": r2, "rows": len(trees), "violations": sum(violations)}


def violates_structure(formula: sympy.Expr, constraints: dict[str, Any]) -> bool:
    """Whether a formula has too many nested functions or decimals, or an exponent out of range."""

    def compute_nesting(part: sympy.Basic) -> int:
        is_call = isinstance(part, sympy.Function | sympy.Max | sympy.Min) and part.free_symbols
        return bool(is_call) + max(map(compute_nesting, part.args), default=0)

    low, high = constraints["exponent_range"]
    exponents = [each.exp for each in formula.atoms(sympy.Pow) if each.exp.is_number]
    return (
        compute_nesting(formula) > constraints["max_nesting"]
        or len(formula.atoms(sympy.Float)) > constraints["max_constants"]
        or not all(low <= exponent <= high for exponent in exponents)
    )


def violates_shape(
    tree: KSTTree, points: np.ndarray, names: list[str], constraints: dict[str, Any]
) -> bool:
    """Whether a value at ``points`` is out of range, or moves the wrong way along a feature."""
    values, (low, high) = tree.predict(points), constraints["output_range"]
    if not np.isfinite(values).all():
        return True
    tolerance = _RELATIVE_TOLERANCE * np.abs(values).max()
    if np.abs(values - values.clip(low, high)).max() > tolerance:
        return True
    for name, sign in constraints["monotonic"].items():
        if (j := names.index(name)) in tree.features:
            # Steps of all sizes, up to the distance from the end of the feature's range.
            moved, fractions = points.copy(order="F"), np.geomspace(1e-4, 1, len(points))
            moved[:, j] += fractions * (points[:, j].max() - points[:, j])
            if not (sign * (tree.predict(moved) - values) >= -tolerance).all():
                return True
    return False


def violates_units(
    tree: KSTTree, points: np.ndarray, names: list[str], constraints: dict[str, Any]
) -> bool:
    """Whether rescaling the base units changes the formula by other than the target's factor."""
    if "units" not in constraints:
        return False
    units = [*(constraints["units"].get(name, "") for name in names), constraints["target_unit"]]
    exponents = stack_exponents([parse_unit(unit).dimensions for unit in units])[1]
    *factors, target_factor = np.exp(exponents @ np.sqrt(np.arange(2, exponents.shape[1] + 2)) / 7)
    expected = tree.predict(points) * target_factor
    tolerance = 1e-6 * np.abs(expected).max()
    return not np.allclose(tree.predict(points * factors), expected, 1e-6, tolerance)
