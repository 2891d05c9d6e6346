"""Formulas as one line of text, for people or for ``sympy.sympify``."""

import builtins
import keyword

import sympy
from sympy.printing.str import StrPrinter

from deap_kst.exports.numbers import Digits, format_float

_SYMPIFY_NAMESPACE = {*sympy.__all__, *dir(builtins), *keyword.kwlist}


def readable(formula: sympy.Expr, digits: Digits = None) -> str:
    """Return the formula for reading. A name that could be misread is quoted.

    ``digits`` is applied as given. An estimator's ``text`` knows the data, and adds any digits
    that a constant needs.
    """
    return _Printer(digits).doprint(formula)


def format_parsable(formula: sympy.Expr, digits: Digits = None) -> str:
    """Return text that ``sympy.sympify`` reads back, whatever the names."""
    return _ParsablePrinter(digits).doprint(formula)


def format_name(name: str) -> str:
    """Return a name as ``readable`` shows it, with control characters escaped."""
    return name if name.isidentifier() and name != "pi" else repr(name)


class _Printer(StrPrinter):
    def __init__(self, digits: Digits) -> None:
        super().__init__()
        self.digits = digits

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        return format_name(symbol.name)

    def _print_Float(self, value: sympy.Float) -> str:
        return format_float(value, self.digits)

    def _print_Exp1(self, _: sympy.Expr) -> str:
        return "exp(1)"


class _ParsablePrinter(_Printer):
    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        name = symbol.name
        is_plain = name.isascii() and name.isidentifier() and name not in _SYMPIFY_NAMESPACE
        return name if is_plain else f"Symbol({name!r})"

    def _print_Float(self, value: sympy.Float) -> str:
        text = super()._print_Float(value)
        if not text.lstrip("-").isdigit():
            return text
        # The point keeps the number a float. A zero after it is a false digit unless it is exact.
        return text + (".0" if float(text) == float(value) else ".")
