"""The measure "recovered": a short formula that equals the ground truth.

The formula has at most 1.5 times the truth's SymPy nodes plus 2. After noise-free training it
must match the truth as it is; after noisy training, once its constants are refitted to the truth.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import sympy
from scipy.optimize import least_squares

from baselines.formulas import compile_formula, evaluate_formula
from deap_kst.trees.symbolic import count_nodes

_TOLERANCE = 1e-4
_REFIT_TOLERANCE = 1e-6
_MIN_MATCHING_FRACTION = 0.95
_REFIT_ROW_COUNT = 200
_MAX_ITERATIONS = 100
_UNDEFINED_RESIDUAL = 1e4

Model = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Maps rows and constants to predictions."""


def is_recovered(
    formula: sympy.Expr, truth: sympy.Expr, X: pd.DataFrame, y: np.ndarray, *, noisy: bool
) -> bool:
    """Return whether ``formula`` recovers ``truth``, whose values on the rows X are y."""
    if count_nodes(formula) > 1.5 * count_nodes(truth) + 2 or formula.has(sympy.meijerg):
        return False
    symbols, rows = [sympy.Symbol(name) for name in X.columns], X.to_numpy(float)
    if not noisy:
        return _matches(evaluate_formula(formula, symbols, rows), y, _TOLERANCE)

    constants: dict[sympy.Symbol, float] = {}
    template = _parametrize(formula, constants, symbols, rows)
    function = compile_formula(template, [*symbols, *constants])

    def model(X: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.full(len(X), function(*X.T, *values), dtype=float)

    initial = np.array(list(constants.values()))
    with np.errstate(all="ignore"):
        fits = _refit_constants(model, initial, rows[:_REFIT_ROW_COUNT], y[:_REFIT_ROW_COUNT])
        return any(_matches(model(rows, values), y, _REFIT_TOLERANCE) for values in fits)


def _matches(predictions: np.ndarray, y: np.ndarray, tolerance: float) -> bool:
    is_close = np.abs(predictions - y) <= tolerance * np.abs(y)
    return bool(is_close.mean() >= _MIN_MATCHING_FRACTION)


def _parametrize(
    formula: sympy.Expr,
    constants: dict[sympy.Symbol, float],
    symbols: list[sympy.Symbol],
    X: np.ndarray,
) -> sympy.Expr:
    """Replace each occurrence of a number by a new symbol, and record it in ``constants``.

    Signs and exact exponents (a square, a root, a division) are structure, so they stay. So does
    the exponent of a base that is negative on some row, where any other value is undefined.
    """

    def has_fixed_exponent(power: sympy.Pow) -> bool:
        return power.exp.is_Rational or bool((evaluate_formula(power.base, symbols, X) < 0).any())

    def visit(node: sympy.Expr) -> sympy.Expr:
        if node == -1 or not isinstance(node, sympy.Expr):
            return node
        if node.is_number:
            if not node.is_real:
                return sympy.nan
            constants[symbol := sympy.Dummy()] = float(node)
            return symbol
        if node.is_Pow and node.exp.is_number and has_fixed_exponent(node):
            return visit(node.base) ** node.exp
        return node.func(*map(visit, node.args)) if node.args else node

    return visit(formula)


def _refit_constants(
    model: Model, initial: np.ndarray, X: np.ndarray, y: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield ``initial``, then the result of each Levenberg-Marquardt run.

    Residuals are differences of asinh(value / scale): relative errors above the scale and absolute
    errors below it. Steps are relative to each constant, so its magnitude does not matter.
    """
    yield initial
    magnitudes = np.abs(y[y != 0])
    if not 0 < len(initial) <= len(magnitudes):
        return
    for scale in np.quantile(magnitudes, [0.05, 0.9]):
        # Logarithmic steps straighten the valley between a prefactor and an exponent. Linear
        # steps let a constant reach zero or change sign.
        logarithmic = _run_least_squares(model, initial, X, y, scale, np.exp)
        yield logarithmic
        for start in (logarithmic, initial):
            yield _run_least_squares(model, start, X, y, scale, lambda step: 1 + step)


def _run_least_squares(
    model: Model,
    initial: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    scale: float,
    to_factors: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    target = np.arcsinh(y / scale)

    def compute_residuals(steps: np.ndarray) -> np.ndarray:
        residuals = np.arcsinh(model(X, initial * to_factors(steps)) / scale) - target
        return np.where(np.isfinite(residuals), residuals, _UNDEFINED_RESIDUAL)

    result = least_squares(
        compute_residuals,
        np.zeros(len(initial)),
        jac="3-point",
        x_scale="jac",
        xtol=1e-14,
        gtol=None,
        ftol=1e-6,
        max_nfev=_MAX_ITERATIONS,
    )
    return initial * to_factors(result.x)
