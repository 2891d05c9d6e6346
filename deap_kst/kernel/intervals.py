"""Interval arithmetic with outward rounding, and forward differentiation of a tree in it.

Each primitive is a postfix program over the opcodes below, so one kernel serves all formulas. A
*dual* is the tuple ``(low, high, derivative_low, derivative_high)``. Rounding preserves zeros and
signs, so that ``x**2 >= 0`` is provable. NaN bounds mean that a pole or an undefined value cannot
be excluded.
"""

import math

import numpy as np

from deap_kst.kernel.jit import kernel
from deap_kst.trees.program import FIRST_NUMBER, FROM_PRODUCT, PARENT, SOURCE

# An instruction is an opcode and an operand: a number, a parameter's index, or STEP's value at 0.
NUMBER, ARGUMENT, PARAMETER, ADD, MULTIPLY, POWER = range(6)
EXP, LOG, TANH, ASIN, ATAN, ERF, SINH, ABS, HINGE, SIN, COS, STEP, FLOOR = range(6, 19)

Interval = tuple[float, float]
Dual = tuple[float, float, float, float]
# The instructions, each edge's span of them, the program's links and its numbers.
IntervalProgram = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]

# The relative error of one operation, and a bound on that of a C library function or derivative.
_EPSILON, _FUNCTION_ERROR = 2.0**-52, 2.0**-48

# Reassociation would remove the rounding error terms.
strict_helper = kernel(fastmath=False, _nrt=False, no_cpython_wrapper=True)


@strict_helper
def _round_down(value: float, error: float) -> float:
    return value * (1 - error if value > 0 else 1 + error)


@strict_helper
def add_down(a: float, b: float) -> float:
    """Return a lower bound on ``a + b``. Knuth's two-sum gives the sign of the rounding error."""
    total = a + b
    part = total - a
    return _round_down(total, _EPSILON) if (a - (total - part)) + (b - part) < 0 else total


@strict_helper
def _multiply_down(a: float, b: float) -> float:
    if a == 0 or b == 0:
        return 0.0
    return a * b if abs(a) == 1 or abs(b) == 1 else _round_down(a * b, _EPSILON)


@strict_helper
def _bound_product_below(a: float, b: float, c: float, d: float) -> float:
    first = min(_multiply_down(a, c), _multiply_down(a, d))
    return min(first, min(_multiply_down(b, c), _multiply_down(b, d)))


@strict_helper
def multiply(a: float, b: float, c: float, d: float) -> Interval:
    """Return the product of the intervals ``[a, b]`` and ``[c, d]``."""
    return _bound_product_below(a, b, c, d), -_bound_product_below(-a, -b, c, d)


@strict_helper
def _combine(is_product: bool, u: Dual, v: Dual) -> Dual:
    low, high = add_down(u[0], v[0]), -add_down(-u[1], -v[1])
    first, second = (u[2], u[3]), (v[2], v[3])
    if is_product:
        low, high = multiply(u[0], u[1], v[0], v[1])
        first, second = multiply(u[2], u[3], v[0], v[1]), multiply(u[0], u[1], v[2], v[3])
    return low, high, add_down(first[0], second[0]), -add_down(-first[1], -second[1])


@strict_helper
def _evaluate_function(opcode: int, x: float, operand: float) -> Interval:
    """Return a function's value and derivative at a point."""
    if opcode == POWER:
        value = x**operand
        if operand == 0:
            return value, 0.0
        return value, operand * (value / x if value != 0 else x ** (operand - 1))
    if opcode == EXP:
        return math.exp(x), math.exp(x)
    if opcode == LOG:
        return math.log(x), 1 / x
    if opcode == TANH:
        return math.tanh(x), 1 / math.cosh(x) / math.cosh(x)
    if opcode == ASIN:
        return math.asin(x), 1 / math.sqrt((1 - x) * (1 + x))
    if opcode == ATAN:
        return math.atan(x), 1 / (1 + x * x)
    if opcode == ERF:
        return math.erf(x), 2 / math.sqrt(math.pi) * math.exp(-x * x)
    if opcode == SINH:
        return math.sinh(x), math.cosh(x)
    if opcode == ABS:
        return abs(x), math.copysign(1.0, x)
    if opcode == HINGE:
        return max(x, 0.0), 1.0 if x > 0 else 0.0
    if opcode == SIN:
        return math.sin(x), math.cos(x)
    if opcode == COS:
        return math.cos(x), -math.sin(x)
    if opcode == STEP:
        return operand if x == 0 else 1.0 if x > 0 else 0.0, 0.0
    return np.floor(x), 0.0


@strict_helper
def _contains_phase(low: float, high: float, turns: float) -> bool:
    """Whether ``[low, high]`` may contain ``2*pi*(turns + k)`` for an integer k."""
    margin = _FUNCTION_ERROR * (1 + abs(low) + abs(high))
    return np.ceil(low / math.tau - turns - margin) <= high / math.tau - turns + margin


@strict_helper
def _apply_function(opcode: int, u: Dual, operand: float) -> Dual:
    """Return the dual of ``f(u)``.

    Apart from the periodic and the piecewise constant functions, each function and its derivative
    are monotonic on both sides of 0, so their extremes are at the interval's ends or at 0.
    """
    a, da = _evaluate_function(opcode, u[0], operand)
    b, db = _evaluate_function(opcode, u[1], operand)
    c, dc = _evaluate_function(opcode, 0.0, operand) if u[0] < 0 < u[1] else (a, da)
    if not abs(a) + abs(b) + abs(c) < math.inf:
        return math.nan, math.nan, math.nan, math.nan
    low, high = min(a, min(b, c)), max(a, max(b, c))
    slope_low, slope_high = min(da, min(db, dc)), max(da, max(db, dc))
    if opcode >= STEP:
        slope_high = math.inf if low < high else 0.0
    elif opcode >= SIN:
        peak = 0.25 if opcode == SIN else 0.0
        low = -1.0 if _contains_phase(u[0], u[1], peak + 0.5) else low
        high = 1.0 if _contains_phase(u[0], u[1], peak) else high
        slope_low = -1.0 if _contains_phase(u[0], u[1], peak + 0.25) else slope_low
        slope_high = 1.0 if _contains_phase(u[0], u[1], peak - 0.25) else slope_high
    # ±1 is not widened, or tanh(x) <= 1 could not be proven. That admits an error below one ulp.
    low = low if abs(low) == 1 else _round_down(low, _FUNCTION_ERROR)
    high = high if abs(high) == 1 else -_round_down(-high, _FUNCTION_ERROR)
    slope_low = _round_down(slope_low, _FUNCTION_ERROR)
    slope_high = -_round_down(-slope_high, _FUNCTION_ERROR)
    slope_low, slope_high = multiply(slope_low, slope_high, u[2], u[3])
    return low, high, slope_low, slope_high


@strict_helper
def _load(duals: np.ndarray, row: int) -> Dual:
    return duals[row, 0], duals[row, 1], duals[row, 2], duals[row, 3]


@strict_helper
def _store(duals: np.ndarray, row: int, dual: Dual) -> None:
    duals[row, 0], duals[row, 1], duals[row, 2], duals[row, 3] = dual


@strict_helper
def bound_tree(program: IntervalProgram, box: np.ndarray, feature: int, duals: np.ndarray) -> Dual:
    """Return bounds on a tree's value, and on its derivative by ``feature``, over ``box``.

    :param duals: scratch space, with a row for each edge and then one for each instruction.
    """
    instructions, spans, links, numbers = program
    for e in range(len(links)):
        identity = 1.0 if links[e, SOURCE] == FROM_PRODUCT else 0.0
        _store(duals, e, (identity, identity, 0.0, 0.0))
    for e in range(len(links) - 1, 0, -1):
        source, first, parent = links[e, SOURCE], links[e, FIRST_NUMBER], links[e, PARENT]
        seed = 1.0 if source == feature else 0.0
        x = (box[source, 0], box[source, 1], seed, seed) if source >= 0 else _load(duals, e)
        top, result = len(links) - 1, x
        for i in range(spans[e, 0], spans[e, 1]):
            opcode, operand = int(instructions[i, 0]), instructions[i, 1]
            if opcode <= PARAMETER:
                value = numbers[first + int(operand)] if opcode == PARAMETER else operand
                top, result = top + 1, x if opcode == ARGUMENT else (value, value, 0.0, 0.0)
            elif opcode <= MULTIPLY:
                top -= 1
                result = _combine(opcode == MULTIPLY, _load(duals, top), result)
            else:
                if opcode == POWER:
                    top, operand = top - 1, result[0]
                result = _apply_function(opcode, _load(duals, top), operand)
            if not result[1] - result[0] < math.inf:
                return math.nan, math.nan, math.nan, math.nan
            _store(duals, top, result)
        result = _combine(True, (numbers[first], numbers[first], 0.0, 0.0), result)
        result = _combine(links[parent, SOURCE] == FROM_PRODUCT, _load(duals, parent), result)
        if not result[1] - result[0] < math.inf:
            return math.nan, math.nan, math.nan, math.nan
        _store(duals, parent, result)
    return _load(duals, 0)
