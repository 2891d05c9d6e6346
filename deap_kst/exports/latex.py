"""Formulas as LaTeX for math mode, in commands that amsmath and MathJax both know."""

import re
from collections import Counter
from collections.abc import Collection

import sympy
from sympy.printing.latex import LatexPrinter, greek_letters_set
from sympy.printing.precedence import PRECEDENCE

from deap_kst.exports.numbers import Digits, format_float

# These look like Latin letters, or already denote a constant.
_NOT_GREEK = {"pi", "omicron", "lamda"}
_ESCAPES = {character: "\\" + character for character in "#$%&_{} "} | {
    "\\": r"{\backslash}",
    "^": r"{\wedge}",
    "~": r"{\sim}",
    "<": "{<}",
    ">": "{>}",
    "'": r"\text{'}",
    "-": r"\text{-}",
    '"': r'\text{"}',
    "`": r"\text{`}",
}


def to_latex(formula: sympy.Expr, digits: Digits = None, names: Collection[str] = ()) -> str:
    """Return ``formula``, with its floats rounded to ``digits`` significant digits if given.

    :param names: other names in the same display, from which those in ``formula`` must differ.
    """
    all_names = {*names, *(symbol.name for symbol in formula.free_symbols)}
    return _Printer(format_latex_names(all_names), digits).doprint(formula)


def format_latex_names(names: Collection[str]) -> dict[str, str]:
    """Map ``x1`` and ``theta_0`` to mathematical symbols, and other names to upright text."""
    symbols = {name: _format_as_symbol(name) for name in names}
    counts = Counter(symbols.values())
    return {
        name: symbol if symbol and counts[symbol] == 1 else format_latex_text(name)
        for name, symbol in symbols.items()
    }


def _format_as_symbol(name: str) -> str | None:
    if not (match := re.fullmatch(r"([A-Za-z]+)(?:_?([0-9]+))?", name)):
        return None
    stem, subscript = match.groups()
    if stem in greek_letters_set - _NOT_GREEK:
        stem = "\\" + stem
    elif len(stem) > 1:
        return None
    return f"{stem}_{{{subscript}}}" if subscript else stem


def format_latex_text(name: str) -> str:
    """Return ``name`` as escaped, upright text."""
    visible = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in name)
    parts = (_ESCAPES.get(c, c) if c.isascii() else rf"\text{{{c}}}" for c in visible)
    return rf"\mathrm{{{''.join(parts)}}}"


class _Printer(LatexPrinter):
    def __init__(self, names: dict[str, str], digits: Digits) -> None:
        super().__init__({"mul_symbol": "dot", "ln_notation": True, "inv_trig_style": "full"})
        self.names, self.digits = names, digits

    def _print_Symbol(self, symbol: sympy.Symbol, style: str = "plain") -> str:
        return self.names[symbol.name]

    def _print_Float(self, value: sympy.Float) -> str:
        mantissa, _, exponent = format_float(value, self.digits).partition("e")
        return rf"{mantissa} \cdot 10^{{{exponent}}}" if exponent else mantissa

    def parenthesize(self, item: sympy.Expr, level: int, *args: bool, **kwargs: bool) -> str:
        text = super().parenthesize(item, level, *args, **kwargs)
        is_product = item.is_Atom and item.is_number and item.is_positive and "^" in text
        return rf"\left({text}\right)" if is_product and level >= PRECEDENCE["Pow"] else text

    def _print_exp(self, function: sympy.Expr, exp: str | None = None) -> str:
        # A column may be called e, and a long exponent is hard to read.
        text = rf"\exp\left({self._print(function.args[0])}\right)"
        return text if exp is None else rf"\left({text}\right)^{{{exp}}}"

    _print_ExpBase = _print_exp

    def _print_Heaviside(self, function: sympy.Expr, exp: str | None = None) -> str:
        # SymPy's theta could be a column's name.
        x, value_at_zero = function.args
        subscript = f"_{{{self._print(value_at_zero)}}}" if value_at_zero != 0 else ""
        text = rf"\operatorname{{step}}{subscript}\left({self._print(x)}\right)"
        return text if exp is None else rf"\left({text}\right)^{{{exp}}}"

    def _print_Exp1(self, _: sympy.Expr, exp: str | None = None) -> str:
        return r"\exp\left(1\right)"
