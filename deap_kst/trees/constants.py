"""The simple constants to which fitted coefficients may be snapped."""

import math
from bisect import bisect_left
from fractions import Fraction
from functools import cache
from itertools import product
from typing import NamedTuple

import sympy

_PHASE_COST = 10.0


class Constant(NamedTuple):
    """The number ``fraction * pi**pi_power``, or its square root. ``cost`` ranks its simplicity.

    :ivar quarter_turns: adds this multiple of π/2, as in the phase of ``cos(x + 2)`` as a sine.
    """

    value: float
    cost: float
    fraction: Fraction
    pi_power: int = 0
    is_root: bool = False
    quarter_turns: int = 0


@cache
def _build_table() -> list[Constant]:
    fractions = {Fraction(p, q) for p in range(1, 17) for q in range(1, 17)}
    fractions |= {Fraction(n) ** sign for n in (32, 64, 100, 1000) for sign in (1, -1)}
    table = [Constant(float(n), math.log2(n), Fraction(n)) for n in range(17, 32)]
    for fraction in fractions:
        cost = math.log2(fraction.numerator * fraction.denominator)
        for pi_power in range(-2, 3):
            value, pi_cost = fraction * math.pi**pi_power, 2 * abs(pi_power)
            table.append(Constant(value, cost + pi_cost, fraction, pi_power))
            if cost < 3 and abs(pi_power) < 2:
                root_cost = cost + pi_cost + 3
                table.append(Constant(math.sqrt(value), root_cost, fraction, pi_power, True))
    for phase, turns in product(range(-5, 6), range(-4, 5)):
        if phase and turns and 0 < (value := phase + turns * math.pi / 2) <= 2:
            table.append(Constant(value, _PHASE_COST, Fraction(phase), quarter_turns=turns))
    return sorted(table)


def find_simplest_constant(
    value: float, tolerance: float, max_cost: float = math.inf
) -> Constant | None:
    """Return the simplest constant within ``tolerance`` of ``value``'s magnitude, if any."""
    table = _build_table()
    low = bisect_left(table, (abs(value) - tolerance,))
    high = bisect_left(table, (abs(value) + tolerance, math.inf))
    candidates = [constant for constant in table[low:high] if constant.cost <= max_cost]
    return min(candidates, key=lambda c: (c.cost, abs(c.value - abs(value))), default=None)


def to_exact_expression(value: float) -> sympy.Expr:
    """Return a pinned coefficient as an exact expression where it is a simple constant."""
    if value.is_integer() and abs(value) < 1e9:
        return sympy.Integer(int(value))
    match = find_simplest_constant(value, 1e-15 * abs(value))
    if match is None:
        return sympy.Float(value)
    magnitude = sympy.Rational(match.fraction) * sympy.pi**match.pi_power
    magnitude += match.quarter_turns * sympy.pi / 2
    return (sympy.sqrt(magnitude) if match.is_root else magnitude) * (1 if value > 0 else -1)
