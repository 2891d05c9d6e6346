"""Formulas as inline HTML, which wraps across lines where MathML does not."""

import html

import sympy
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.str import StrPrinter

from deap_kst.exports.numbers import Digits, format_float


def format_html(formula: sympy.Expr, digits: Digits = None) -> str:
    """Return ``formula`` as HTML, with each name escaped inside a ``<var>`` element."""
    return _Printer(digits).doprint(formula).replace("*", " · ").replace("-", "−")


def escape_control_characters(text: str) -> str:
    """Return ``text`` with unprintable characters, except whitespace, as backslash escapes."""
    return "".join(c if c.isprintable() or c.isspace() else ascii(c)[1:-1] for c in text)


class _Printer(StrPrinter):
    def __init__(self, digits: Digits) -> None:
        super().__init__()
        self.digits = digits

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        name = html.escape(escape_control_characters(symbol.name))
        # Asterisks and hyphens in a name must not be replaced as operators.
        return f"<var>{name}</var>".replace("*", "&#42;").replace("-", "&#45;")

    def _print_Float(self, value: sympy.Float) -> str:
        mantissa, _, exponent = format_float(value, self.digits).partition("e")
        return f"{mantissa}×10<sup>{exponent}</sup>" if exponent else mantissa

    def _print_Pow(self, power: sympy.Pow, rational: bool = False) -> str:
        base = self.parenthesize(power.base, PRECEDENCE["Atom" if power.base.is_Float else "Pow"])
        return f"{base}<sup>{self._print(power.exp)}</sup>"

    def _print_Pi(self, _: sympy.Expr) -> str:
        return "π"

    def _print_Exp1(self, _: sympy.Expr) -> str:
        return "exp(1)"
