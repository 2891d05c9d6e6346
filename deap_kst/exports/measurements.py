"""Constants with their standard errors, as ``4.930 ± 0.028`` in text, LaTeX and HTML."""

import math
from decimal import Decimal
from typing import Any, Self

import sympy

_ERROR_DIGITS, _MAX_DIGITS = 2, 15
_FIXED_POINT_EXPONENTS = range(-3, 6)


def format_measurement(value: float, error: float) -> str:
    """Return ``value ± error``, with the error at two digits and the value at the same decimal."""
    value_text, error_text, exponent = _split_measurement(value, error)
    text = f"{value_text} ± {error_text}"
    return f"({text})e{exponent}" if exponent else text


def _split_measurement(value: float, error: float) -> tuple[str, str, int]:
    """Return the digits of the value and of the error, and their common power of ten."""
    exact = Decimal(value)
    if error < math.inf:
        rounded_error = Decimal(f"{error:.{_ERROR_DIGITS - 1}e}")
        last = rounded_error.adjusted() - _ERROR_DIGITS + 1 if error else -math.inf
        last = int(max(last, exact.adjusted() - _MAX_DIGITS + 1))
    else:
        rounded_error, last = Decimal(0), exact.adjusted() - 2 * _ERROR_DIGITS + 1
    leading = max(abs(exact), rounded_error).adjusted()
    # Zeros before the decimal point would be false digits.
    exponent = 0 if leading in _FIXED_POINT_EXPONENTS and last <= 0 else leading
    value_text, error_text = (
        f"{each.scaleb(-exponent):z.{max(exponent - last, 0)}f}" for each in (exact, rounded_error)
    )
    return value_text, error_text if error < math.inf else "∞", exponent


class Measurement(sympy.AtomicExpr):
    """A positive number with its standard error. SymPy orders it like ``pi``, unevaluated."""

    __slots__ = ("value", "error")
    is_number = is_commutative = is_positive = is_finite = True
    value: float
    error: float

    def __new__(cls, value: float, error: float) -> Self:
        measurement = super().__new__(cls)
        measurement.value, measurement.error = value, error
        return measurement

    def _hashable_content(self) -> tuple[float, float]:
        return self.value, self.error

    def _eval_evalf(self, precision: int) -> sympy.Float:
        return sympy.Float(self.value, precision=precision)

    def _sympystr(self, printer: Any) -> str:
        text = format_measurement(self.value, self.error)
        return text if text.startswith("(") else f"({text})"

    def _latex(self, printer: Any) -> str:
        value, error, exponent = _split_measurement(self.value, self.error)
        text = rf"\left({value} \pm {error}\right)".replace("∞", r"\infty")
        return rf"{text} \cdot 10^{{{exponent}}}" if exponent else text


def build_measurement(value: float, error: float) -> sympy.Expr:
    """Return a ``Measurement``, negated if ``value`` is negative."""
    return Measurement(abs(value), error) * (-1 if value < 0 else 1)
