"""The readable SymPy forms of hinges: thresholds in the features' units, ``Min`` and ``Max``.

``Max`` and ``Min`` are built unevaluated, as SymPy is slow to compare long operands.
"""

import math

import sympy

# Coefficients that differ by less than this fraction differ by rounding alone.
_TOLERANCE = 1e-14


def extract_scale(x: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
    """Return ``k > 0`` and ``x/k``, where ±k is the coefficient of every variable term; else 1."""
    offset, variable_part = x.as_independent(*x.free_symbols, as_Add=True)
    terms = [_split_coefficient(term) for term in sympy.Add.make_args(variable_part)]
    scale = abs(terms[0][0])
    if not scale or not all(_are_close(abs(coefficient), scale) for coefficient, _ in terms):
        return sympy.S.One, x
    signed_terms = (term if coefficient > 0 else -term for coefficient, term in terms)
    return scale, sympy.Add(offset / scale, *signed_terms)


def build_hinge(x: sympy.Expr) -> sympy.Expr:
    """Return ``max(x, 0)``, with a common coefficient outside."""
    scale, x = extract_scale(x)
    return scale * sympy.Max(0, x, evaluate=bool(x.is_comparable))


def merge_hinges(formula: sympy.Expr) -> sympy.Expr:
    """Rewrite ``b + hinge(a - b)`` as ``Max(a, b)``, and ``a - hinge(a - b)`` as ``Min(a, b)``."""
    if not formula.is_Add:
        return formula
    terms = list(formula.args)
    for term in formula.args:
        for factor in sympy.Mul.make_args(term):
            if isinstance(factor, sympy.Max) and 0 in factor.args and term in terms:
                terms = _merge_hinge(terms, term, factor)
    return formula if terms == list(formula.args) else sympy.Add(*terms)


def _merge_hinge(terms: list[sympy.Expr], term: sympy.Expr, hinge: sympy.Expr) -> list[sympy.Expr]:
    """Apply ``w*max(p + q, 0) - w*p = w*max(q, -p)``, where ``term`` is ``w*hinge``."""
    if len(hinge.args) != 2:
        return terms
    weight, argument = term / hinge, sympy.Add(*hinge.args)
    remaining, p = [other for other in terms if other != term], sympy.S.Zero
    for part in sympy.Add.make_args(argument):
        if matches := [other for other in remaining if _are_equal_terms(other, -weight * part)]:
            remaining.remove(matches[0])
            p += part
    if p == 0:
        return terms
    if weight.could_extract_minus_sign():
        weight, extremum = -weight, sympy.Min(p, p - argument, evaluate=False)
    else:
        extremum = sympy.Max(-p, argument - p, evaluate=False)
    return [*remaining, weight * extremum]


def _split_coefficient(term: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
    coefficient, rest = term.as_independent(*term.free_symbols, as_Add=False)
    return (coefficient, rest) if coefficient.is_comparable else (sympy.S.One, term)


def _are_close(first: sympy.Expr, second: sympy.Expr) -> bool:
    return math.isclose(first, second, rel_tol=_TOLERANCE)


def _are_equal_terms(first: sympy.Expr, second: sympy.Expr) -> bool:
    (a, u), (b, v) = _split_coefficient(first), _split_coefficient(second)
    return u == v and _are_close(a, b)
