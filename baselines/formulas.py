"""Parsing and numerical evaluation of SymPy formulas."""

import ast
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import sympy

from deap_kst.primitives.parsing import parse_formula

# Functions of other packages that `parse_formula` lacks, by name and argument count.
_FOREIGN_FUNCTIONS = {
    ("add", 2): "({}) + ({})",
    ("sub", 2): "({}) - ({})",
    ("mul", 2): "({}) * ({})",
    ("div", 2): "({}) / ({})",
    ("pow", 2): "({}) ** ({})",
    ("neg", 1): "-({})",
    ("inv", 1): "1 / ({})",
    ("recip", 1): "1 / ({})",
    ("square", 1): "({}) ** 2",
    ("cube", 1): "({}) ** 3",
    ("ln", 1): "log({})",
    ("logabs", 1): "log(abs({}))",
    ("sqrtabs", 1): "sqrt(abs({}))",
    ("cot", 1): "1 / tan({})",
}


def parse_foreign_formula(text: str, names: Iterable[str]) -> sympy.Expr:
    """Parse another package's formula in the variables ``names``, without evaluating it as code."""
    try:
        syntax = ast.parse(text.strip().replace("^", "**"), mode="eval")
        translated = ast.unparse(_CallTranslator().visit(syntax))
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError(f"{text[:80]!r} is not a formula: {error}") from error
    return parse_formula(translated, {"E": sympy.E} | {name: sympy.Symbol(name) for name in names})


class _CallTranslator(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and not node.keywords:
            node.func.id = node.func.id.lower()
            if template := _FOREIGN_FUNCTIONS.get((node.func.id, len(node.args))):
                return ast.parse(template.format(*map(ast.unparse, node.args)), mode="eval").body
        return node


def compile_formula(formula: sympy.Expr, symbols: Sequence[sympy.Symbol]) -> Callable[..., Any]:
    """Return a NumPy function with one argument for each symbol."""
    # lambdify writes source code, which a column's name must never reach.
    arguments = [sympy.Symbol(f"_{column}") for column in range(len(symbols))]
    anonymous = formula.xreplace(dict(zip(symbols, arguments, strict=True)))
    return sympy.lambdify(arguments, anonymous, "numpy", docstring_limit=0)


def evaluate_formula(
    formula: sympy.Expr, symbols: Sequence[sympy.Symbol], X: np.ndarray
) -> np.ndarray:
    """Return the formula on each row of X, whose columns are the symbols; NaN where undefined."""
    function = compile_formula(formula, symbols)
    with np.errstate(all="ignore"):
        return np.full(len(X), function(*X.T), dtype=float)
