"""Format floats by significant digits."""

import math
from collections.abc import Mapping
from decimal import Context, Decimal
from numbers import Integral
from typing import TypeAlias

import sympy

MAX_DIGITS = 17
_FIXED_POINT_EXPONENTS = range(-4, 6)

# Significant digits: one count for all floats, a count per absolute value, or None for no rounding.
Digits: TypeAlias = int | Mapping[sympy.Float, int] | None


def check_digits(digits: object) -> None:
    """Raise ``ValueError`` unless ``digits`` is a valid count of significant digits, or None."""
    if digits is not None and not (isinstance(digits, Integral) and 1 <= int(digits) <= MAX_DIGITS):
        raise ValueError(f"digits must be from 1 to {MAX_DIGITS}, or None, not {digits!r}")


def round_floats(formula: sympy.Expr, digits: Digits) -> sympy.Expr:
    """Return ``formula`` with its floats rounded. Exact numbers such as ``pi/2`` stay exact."""
    if digits is None:
        return formula
    floats = formula.atoms(sympy.Float)
    return formula.xreplace({each: sympy.Float(format_float(each, digits), 15) for each in floats})


def format_float(value: sympy.Float, digits: Digits) -> str:
    """Format ``value`` to ``digits`` significant digits, or else to the fewest that round-trip.

    Fixed-point notation keeps all digits before the point, where zeros would be false digits.
    """
    if isinstance(digits, Mapping):
        digits = digits.get(abs(value))
    check_digits(digits)
    precision = int(digits or MAX_DIGITS)
    # SymPy's floats reach beyond a double's range, and beyond a Decimal's.
    if not value.is_zero and not 0 < abs(float(value)) < math.inf:
        return str(value.evalf(precision)).replace("e+", "e")
    is_double = sympy.Float(float(value)) == value
    exact = Decimal(repr(float(value)) if is_double else str(sympy.Float(value, MAX_DIGITS)))
    if exact.adjusted() in _FIXED_POINT_EXPONENTS:
        precision = max(precision, exact.adjusted() + 1)
    if is_double and len(exact.as_tuple().digits) > precision:
        exact = Decimal(float(value))  # rounding its shortest representation would round twice
    rounded = exact.normalize(Context(prec=precision))
    notation = "f" if rounded.adjusted() in _FIXED_POINT_EXPONENTS else "e"
    return format(rounded, notation).replace("e+", "e")
