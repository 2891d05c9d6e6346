"""Choose each constant's digits, so that the rounded formula still predicts as the model does."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache, reduce
from typing import Any

import numpy as np
import sympy

from deap_kst.exports.centring import Centred
from deap_kst.exports.numbers import MAX_DIGITS, format_float
from deap_kst.primitives.functions import AUTOGRAD_NAMESPACE, to_elementwise
from deap_kst.trees import KSTTree
from deap_kst.trees.statistics import TreeStatistics

# Rounding may change a prediction by this fraction of the predictions' standard deviation.
_RELATIVE_TOLERANCE = 1e-3
_PROBE_COUNT = 1_000
_CLIMBING_STEPS, _NEIGHBOUR_COUNT = 3, 25
_BISECTION_STEPS = 50
_DISCONTINUOUS = (sympy.Heaviside, sympy.sign, sympy.floor)


@np.errstate(all="ignore")
def choose_digits(
    expressions: Sequence[sympy.Expr],
    probes: Mapping[sympy.Symbol, np.ndarray],
    statistics: TreeStatistics,
    min_digits: int,
) -> dict[sympy.Float, int]:
    """Return the digits of each float's absolute value in the sum of ``expressions``.

    The constant with the largest rounding error on ``probes`` gains a digit, until the error of
    rounding all constants is within the tolerance.
    """
    tolerance = _RELATIVE_TOLERANCE * (statistics.output_std or abs(statistics.output_range[0]))
    addends = [addend for each in expressions for addend in sympy.Add.make_args(each)]
    exact_values = [_evaluate(addend, probes, {}) for addend in addends]
    is_finite = np.isfinite(sum(exact_values))
    if not is_finite.any():
        return {}
    addend_indices: dict[sympy.Float, set[int]] = {}
    for index, addend in enumerate(addends):
        for value in sorted(addend.atoms(sympy.Float)):
            addend_indices.setdefault(abs(value), set()).add(index)
    digits = dict.fromkeys(addend_indices, min_digits)
    # Moving a discontinuity changes the value on an interval that is too narrow for any probe.
    for jump in (each for addend in addends for each in addend.atoms(*_DISCONTINUOUS)):
        digits |= {abs(value): MAX_DIGITS for value in jump.atoms(sympy.Float)}

    @cache
    def round_both_signs(constant: sympy.Float, count: int) -> list[tuple[sympy.Float, float]]:
        value = float(format_float(constant, count))
        return [(constant, value), (-constant, -value)]

    def compute_error(*constants: sympy.Float) -> float:
        rounded = dict(pair for each in constants for pair in round_both_signs(each, digits[each]))
        indices = {index for each in constants for index in addend_indices[each]}
        change = sum(_evaluate(addends[i], probes, rounded) - exact_values[i] for i in indices)
        error = np.abs(np.where(is_finite, change, 0.0)).max()
        return np.inf if np.isnan(error) else float(error)

    errors = {constant: compute_error(constant) for constant in digits}
    while errors and (max(errors.values()) > tolerance or compute_error(*digits) > tolerance):
        worst = max(errors, key=errors.__getitem__)
        if digits[worst] == MAX_DIGITS:
            del errors[worst]
        else:
            digits[worst] += 1
            errors[worst] = compute_error(worst)
    return digits


@np.errstate(all="ignore")
def sample_probes(tree: KSTTree, statistics: TreeStatistics) -> dict[int, np.ndarray]:
    """Return points within the feature ranges at which the tree's value is in its output range."""
    if not tree.features:
        return {}
    rng, shape = np.random.default_rng(0), (len(tree.features), _PROBE_COUNT)
    # Log-uniform distances from both bounds cover skewed features and the edges of a domain.
    distances = np.where(
        rng.random(shape) < 0.5, rng.random(shape), 10 ** rng.uniform(-9, 0, shape)
    )
    low, high = np.transpose(statistics.feature_ranges)[:, :, None]
    offsets = distances * (high - low)
    points = np.where(rng.random(shape) < 0.5, low + offsets, high - offsets)

    def predict(points: np.ndarray) -> np.ndarray:
        return tree.on_grid(dict(zip(tree.features, points, strict=True)))

    points = points[:, np.isfinite(predict(points))]
    # A row may lie closer to a pole than any random point, so climb from the extreme values.
    for _ in range(_CLIMBING_STEPS if points.size else 0):
        values = predict(points)
        starts = points[:, [values.argmin(), values.argmax()]].repeat(_NEIGHBOUR_COUNT, axis=1)
        steps = rng.normal(size=starts.shape) * 10 ** rng.uniform(-5, -1, starts.shape[1])
        neighbours = (starts + steps * (high - low)).clip(low, high)
        points = np.hstack([points, neighbours[:, np.isfinite(predict(neighbours))]])
    points = _move_into_range(points, predict, statistics)
    return dict(zip(tree.features, points, strict=True))


def _move_into_range(
    points: np.ndarray, predict: Callable[[np.ndarray], np.ndarray], statistics: TreeStatistics
) -> np.ndarray:
    """Move each point whose value is outside the output range to its boundary, by bisection.

    Correlated features fill only part of their ranges' product. Elsewhere the formula may be far
    larger than on any row, and would seem to need more digits.
    """
    (low, high), values = statistics.output_range, predict(points)
    is_outside = (values < low) | (values > high)
    if not is_outside.any():
        return points
    is_above, outer = values[is_outside] > high, points[:, is_outside]
    inner = points[:, np.where(is_above, values.argmin(), values.argmax())]
    for _ in range(_BISECTION_STEPS):
        middle = (inner + outer) / 2
        middle_values = predict(middle)
        is_inner = np.where(is_above, middle_values <= high, middle_values >= low)
        inner, outer = np.where(is_inner, middle, inner), np.where(is_inner, outer, middle)
    # A bisection may also end at a pole.
    moved = inner[:, np.abs(predict(inner) - (low + high) / 2) <= high - low]
    kept = np.hstack([points[:, ~is_outside], moved])
    return kept if kept.size else points


def _evaluate(
    expression: sympy.Expr,
    columns: Mapping[sympy.Symbol, np.ndarray],
    replacements: Mapping[sympy.Float, float],
) -> Any:
    """Evaluate with some floats replaced. ``lambdify`` would compile once per replacement."""
    if expression.is_Symbol:
        return columns[expression]
    if expression.is_Atom:
        return np.float64(
            replacements[expression] if expression in replacements else _to_float(expression)
        )
    operands = [_evaluate(each, columns, replacements) for each in expression.args]
    return _get_operation(expression.func, len(operands))(*operands)


_to_float = lru_cache(maxsize=4_096)(float)


@cache
def _get_operation(function: Any, operand_count: int) -> Callable[..., Any]:
    operators = {sympy.Add: np.add, sympy.Mul: np.multiply, sympy.Pow: np.power, Centred: np.divide}
    if function in operators:
        return lambda *operands: reduce(operators[function], operands)
    symbols = sympy.symbols(f"operand:{operand_count}")
    return sympy.lambdify(
        symbols, to_elementwise(function(*symbols).doit()), [AUTOGRAD_NAMESPACE, "numpy"]
    )
