"""A formula as it is displayed: centred, rounded safely, and split into terms."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import sympy

from deap_kst.exports.centring import centre_formula
from deap_kst.exports.numbers import Digits, check_digits, round_floats
from deap_kst.exports.rounding import choose_digits, sample_probes
from deap_kst.trees import KSTTree
from deap_kst.trees.statistics import TreeStatistics
from deap_kst.trees.terms import split_terms

DEFAULT_DIGITS = 4

Printer = Callable[[sympy.Expr, Digits], str]


class Term(NamedTuple):
    """An additive term. ``variance_fraction`` is NaN if the tree's statistics are unknown."""

    tree: KSTTree
    formula: sympy.Expr
    variance_fraction: float


class Line(NamedTuple):
    """A line of an equation. ``operator`` is an equals, plus or minus sign."""

    operator: str
    text: str
    term: Term


class FormulaDisplay:
    """Formats ``tree``. Without ``statistics`` no rounding is known to be safe, so it does none."""

    def __init__(
        self, tree: KSTTree, names: Sequence[str], statistics: TreeStatistics | None
    ) -> None:
        self.tree, self.names, self.statistics = tree, names, statistics
        self._ranges = {}
        if statistics is not None:
            symbols = (sympy.Symbol(names[j]) for j in tree.features)
            self._ranges = dict(zip(symbols, statistics.feature_ranges, strict=True))

    @cached_property
    def terms(self) -> list[Term]:
        """The terms by decreasing variance, and then the intercept if there is one."""
        trees = split_terms(self.tree)
        fractions = (
            self.statistics.variance_fractions if self.statistics else [math.nan] * len(trees)
        )
        terms = [
            Term(tree, tree.sympy(self.names), fraction)
            for tree, fraction in zip(trees, fractions, strict=True)
            if tree.features
        ]
        terms.sort(key=lambda term: -term.variance_fraction)
        if constant_edges := [tree.root for tree in trees if not tree.features]:
            intercept = KSTTree(constant_edges)
            terms.append(Term(intercept, intercept.sympy(self.names), 0.0))
        return terms

    def round_formula(self, min_digits: int | None) -> sympy.Expr:
        """Return the formula in SymPy's canonical form, with rounded constants."""
        formula = self.tree.sympy(self.names)
        return round_floats(formula, self._choose_digits([formula], min_digits))

    def format_formula(self, printer: Printer, min_digits: int | None) -> str:
        """Return the whole formula on one line."""
        formula = self.centre_tree(self.tree)
        return printer(formula, self._choose_digits([formula], min_digits))

    def centre_tree(self, tree: KSTTree) -> sympy.Expr:
        """Return the expression that is printed for a tree on the same features."""
        return centre_formula(tree.sympy(self.names), self._ranges)

    def format_terms(self, printer: Printer, min_digits: int | None = DEFAULT_DIGITS) -> list[str]:
        """Return each of ``terms``. Their rounding errors are bounded together."""
        formulas = [centre_formula(term.formula, self._ranges) for term in self.terms]
        digits = self._choose_digits(formulas, min_digits)
        return [printer(formula, digits) for formula in formulas]

    def format_lines(self, printer: Printer, min_digits: int | None = DEFAULT_DIGITS) -> list[Line]:
        """Return a line for each term, with the intercept first."""
        pairs = zip(self.format_terms(printer, min_digits), self.terms, strict=True)
        lines: list[Line] = []
        for text, term in sorted(pairs, key=lambda pair: bool(pair[1].tree.features)):
            if not lines:
                lines.append(Line("=", text, term))
            elif text.startswith(("-", "−")):
                lines.append(Line(text[0], text[1:].lstrip(), term))
            else:
                lines.append(Line("+", text, term))
        return lines

    def choose_safe_digits(self, min_digits: int) -> Digits:
        """Return the digits of each float in the formula's canonical form."""
        return self._choose_digits([self.tree.sympy(self.names)], min_digits)

    @cached_property
    def _probes(self) -> dict[sympy.Symbol, np.ndarray]:
        assert self.statistics is not None
        columns = sample_probes(self.tree, self.statistics)
        return {sympy.Symbol(self.names[j]): column for j, column in columns.items()}

    def _choose_digits(self, expressions: list[sympy.Expr], min_digits: int | None) -> Digits:
        check_digits(min_digits)
        if min_digits is None or self.statistics is None:
            return None
        return choose_digits(expressions, self._probes, self.statistics, min_digits)
