"""SRBench's symbolic solution: the truth up to a constant term or factor, after rounding.

SRBench asks ``sympy.simplify``, which can run for minutes. Here a few cheap rewritings merge the
constants, and an identity test at 60 digits then decides, so the answer does not depend on
the machine's speed.
"""

import math
from collections.abc import Iterator

import mpmath
import pandas as pd
import sympy

_DIGITS = 60
_TOLERANCE = 1e-40
_POINT_COUNT = 8
_MAX_EXPANDED_TERMS = 200


def is_symbolic_solution(formula: sympy.Expr, truth: sympy.Expr, X: pd.DataFrame) -> bool:
    """Return whether formula - truth or formula / truth is constant, at three decimals.

    X has a column for each variable, and its first rows are the points of the identity test.
    A constant formula is never a solution.
    """
    if formula.has(sympy.meijerg):  # with trained parameters it has no closed form
        return False
    points = X.iloc[:_POINT_COUNT]
    # The truth keeps its small constants, such as 1/c², which belong to the solution.
    truth_forms = dict.fromkeys(_generate_forms(truth, X, may_drop_terms=False))
    targets = [values for form in truth_forms if (values := _evaluate_precisely(form, points))]
    tested: set[sympy.Expr] = set()
    with mpmath.workdps(_DIGITS):
        for form in _generate_forms(formula, X, may_drop_terms=True):
            actual = None if form in tested else _evaluate_precisely(form, points)
            tested.add(form)
            if (
                actual
                and not _is_constant(actual)
                and any(_is_equivalent(actual, t) for t in targets)
            ):
                return True
    return False


def _generate_forms(
    formula: sympy.Expr, X: pd.DataFrame, may_drop_terms: bool
) -> Iterator[sympy.Expr]:
    """Yield the formula as it is, rounded, and rounded again after each merging of constants.

    As in SRBench, rounding comes first. Only that first rounding may turn a coefficient into zero:
    after merging, a small coefficient can belong to a term that is large in the formula as written.
    """
    by_name = {s: _create_symbol(X.columns.get_loc(s.name), X) for s in formula.free_symbols}
    formula = formula.xreplace(by_name)
    yield formula
    # Fractions and pi must round as the floats that stand for them do.
    floating = _convert_to_floats(formula)
    variants = [_round_floats(floating, may_drop_terms), _round_floats(floating)]
    for rounded in dict.fromkeys(variants):
        yield rounded
        merged = [sympy.expand_log(rounded)]
        if _bound_term_count(merged[0]) <= _MAX_EXPANDED_TERMS:
            merged.append(sympy.expand(merged[0], power_exp=False))
        for form in map(_convert_to_floats, dict.fromkeys(merged)):
            yield _round_floats(form)
            yield _round_floats(_normalize_sums(form))


def _create_symbol(column: int, X: pd.DataFrame) -> sympy.Symbol:
    positive = bool((X.iloc[:, column] > 0).all())
    return sympy.Symbol(f"_{column}", real=True, positive=positive or None)


def _convert_to_floats(node: sympy.Expr) -> sympy.Expr:
    if node.is_number:
        return node if node.is_Integer else node.evalf()
    if node.is_Pow and node.exp.is_Rational:
        return _convert_to_floats(node.base) ** node.exp
    return node.func(*map(_convert_to_floats, node.args)) if node.args else node


def _round_floats(formula: sympy.Expr, may_drop_terms: bool = False) -> sympy.Expr:
    """Round floats to exact thousandths, or to three significant digits where that would give 0.

    With ``may_drop_terms`` those become 0, except for a factor of the whole formula.
    """

    def round_number(number: sympy.Expr, may_vanish: bool) -> sympy.Expr:
        rounded = sympy.Rational(round(1000 * number), 1000)
        return rounded if rounded or may_vanish else sympy.Rational(f"{float(number):.2e}")

    factor, rest = formula.as_coeff_Mul()
    rounded = {number: round_number(number, may_drop_terms) for number in rest.atoms(sympy.Float)}
    return round_number(factor, False) * rest.xreplace(rounded)


def _normalize_sums(node: sympy.Expr) -> sympy.Expr:
    """Move the scale out of each sum that is a factor or a base: (2a + 2b)/c is 2(a + b)/c."""
    if not node.args:
        return node
    node = node.func(*map(_normalize_sums, node.args))
    if not (node.is_Mul or node.is_Pow):
        return node
    factors = []
    for factor in sympy.Mul.make_args(node):
        base, exponent = factor.as_base_exp()
        if base.is_Add and exponent.is_number:
            scale = max(abs(term.as_coeff_Mul()[0]) for term in base.args)
            factors += [scale**exponent, sympy.Add(*[t / scale for t in base.args]) ** exponent]
        else:
            factors.append(factor)
    return sympy.Mul(*factors)


def _bound_term_count(node: sympy.Expr) -> float:
    """Return an upper bound on the number of terms after expansion."""
    terms = [_bound_term_count(arg) for arg in node.args]
    if node.is_Add:
        return sum(terms)
    if node.is_Pow and node.exp.is_number and node.exp.is_finite:
        return min(terms[0], 1e6) ** min(max(float(abs(node.exp)), 1), 20)
    return math.prod(terms)


def _evaluate_precisely(form: sympy.Expr, points: pd.DataFrame) -> list[mpmath.mpf] | None:
    if form.has(sympy.zoo, sympy.nan, sympy.oo, -sympy.oo):
        return None
    symbols = sorted(form.free_symbols, key=str)
    columns = points.iloc[:, [int(symbol.name[1:]) for symbol in symbols]].to_numpy(float)
    function = sympy.lambdify(symbols, form, "mpmath", docstring_limit=0)
    with mpmath.workdps(_DIGITS):
        try:
            values = [mpmath.mpmathify(function(*map(mpmath.mpf, row))) for row in columns]
        except (ArithmeticError, ValueError):
            return None
    return values if all(map(mpmath.isfinite, values)) else None


def _is_equivalent(actual: list[mpmath.mpf], target: list[mpmath.mpf]) -> bool:
    pairs = list(zip(actual, target, strict=True))
    scale = max(map(abs, target))
    if _is_constant([a - b for a, b in pairs], scale):
        return True
    return all(target) and _is_constant([a / b for a, b in pairs])


def _is_constant(values: list[mpmath.mpf], scale: mpmath.mpf | None = None) -> bool:
    max_deviation = max(abs(value - values[0]) for value in values)
    return bool(max_deviation <= _TOLERANCE * (scale or max(map(abs, values))))
