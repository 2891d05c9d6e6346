"""Rewrite a formula for display: ``tanh(0.125*x - 6.25)`` becomes ``tanh((x - 50)/8)``."""

import math
import re
from collections.abc import Mapping
from typing import Any

import sympy
from sympy.printing.precedence import PRECEDENCE

from deap_kst.trees.statistics import Range

Ranges = Mapping[sympy.Symbol, Range]

_UNCENTRED = (sympy.sin, sympy.cos, sympy.tan, sympy.cot, sympy.floor, sympy.gamma)
_ODD = (sympy.tanh, sympy.atan, sympy.asin, sympy.sinh, sympy.erf)
_SCALE_INVARIANT = (sympy.Heaviside, sympy.sign)
_HOMOGENEOUS = (sympy.Abs, sympy.Max, sympy.Min)
# Moving a slope out of a higher power could overflow.
_MAX_FACTORED_EXPONENT = 8
# exp(a*x) is centred if |a*x| exceeds this throughout the range of x, as it may for years.
_MAX_UNCENTRED_EXPONENT = 10
_MAX_ROUNDING_ULPS = 4
_DECIMAL = re.compile(r"[0-9.e-]+")


class Centred(sympy.Expr):
    """``Centred(difference, scale)`` is their quotient, which SymPy does not distribute."""

    is_commutative = True
    precedence = PRECEDENCE["Add"]

    def _sympystr(self, printer: Any) -> str:
        difference, scale = map(printer._print, self.args)
        if self.args[1] == 1:
            return difference
        is_atom = _DECIMAL.fullmatch(scale) or (self.args[1].is_Atom and scale.endswith(")"))
        return f"({difference})/{scale}" if is_atom else f"({difference})/({scale})"

    def _latex(self, printer: Any) -> str:
        difference, scale = map(printer._print, self.args)
        return difference if self.args[1] == 1 else rf"\frac{{{difference}}}{{{scale}}}"


def centre_formula(formula: sympy.Expr, ranges: Ranges) -> sympy.Expr:
    """Return ``formula`` with its affine arguments written around their centres.

    :param ranges: the known ranges of the symbols. The result equals ``formula`` wherever each
        symbol with a positive range is positive.
    """
    if formula.is_Atom:
        return formula
    if isinstance(formula, sympy.exp):
        return _centre_exponential(formula.args[0], ranges)
    arguments = [centre_formula(argument, ranges) for argument in formula.args]
    if isinstance(formula, sympy.UnevaluatedExpr):
        return Centred(arguments[0], sympy.S.One)
    if formula.is_Pow:
        return _centre_power(arguments[0], arguments[1], ranges)
    if formula.is_Mul:
        factors = [_centre_power(factor, sympy.S.One, ranges) for factor in arguments]
        if factors == list(formula.args):
            return formula
        coefficient, product = sympy.Mul(*factors).as_coeff_Mul()
        return _remove_rounding_error(coefficient) * product
    if formula.is_Add:
        return sympy.Add(*arguments)
    return _centre_function(formula.func, arguments)


def _centre_function(function: Any, arguments: list[sympy.Expr]) -> sympy.Expr:
    *others, argument = sorted(arguments, key=lambda each: not each.is_number)
    affine = _split_affine(argument)
    if (
        affine is None
        or issubclass(function, _UNCENTRED)
        or (function is sympy.log and (affine[1].as_coeff_Add()[0] > 0 or 1 in argument.args))
    ):
        return function(*arguments, evaluate=False)
    slope, difference = affine
    sign = 1 if slope > 0 else -1
    if issubclass(function, _ODD):
        factor, centred = sign, _divide_by_inverse(difference, abs(slope))
    elif issubclass(function, _SCALE_INVARIANT):
        factor, centred = 1, sign * difference
    elif issubclass(function, _HOMOGENEOUS) and not any(others):
        factor, centred = abs(slope), difference if function is sympy.Abs else sign * difference
    else:
        factor, centred = 1, _divide_by_inverse(sign * difference, abs(slope))
    replaced = [centred if each is argument else each for each in arguments]
    return factor * function(*replaced, evaluate=False)


def _centre_power(base: sympy.Expr, exponent: sympy.Expr, ranges: Ranges) -> sympy.Expr:
    if not exponent.is_Number:
        return base**exponent
    if not exponent.is_Integer and (base.is_Pow or _has_power_factor(base)):
        return _merge_exponents(base, exponent, ranges)
    affine = _split_affine(base)
    # A base such as 1 + x**2 or 1 - a*x is already in its usual form.
    if affine is None or base.has(sympy.Pow, sympy.exp) or (1 in base.args and affine[0] != 1):
        return base**exponent
    slope, difference = affine
    if slope < 0 and not exponent.is_even:
        slope, difference = -slope, -difference
    if abs(exponent) > _MAX_FACTORED_EXPONENT:
        return _divide_by_inverse(difference, abs(slope)) ** exponent
    return slope**exponent * Centred(difference, sympy.S.One) ** exponent


def _has_power_factor(product: sympy.Expr) -> bool:
    return product.is_Mul and any(factor.is_Pow and factor.exp != -1 for factor in product.args)


def _merge_exponents(base: sympy.Expr, exponent: sympy.Expr, ranges: Ranges) -> sympy.Expr:
    """Rewrite ``(x**2)**p`` as ``x**(2*p)`` for a positive ``x``, else as ``Abs(x)**(2*p)``."""
    merged, remaining = [], []
    for factor in sympy.Mul.make_args(base):
        if factor.is_Pow and _is_positive(factor.base, ranges):
            merged.append(factor.base ** (factor.exp * exponent))
        elif factor.is_Pow and factor.exp.is_even:
            merged.append(sympy.Abs(factor.base, evaluate=False) ** (factor.exp * exponent))
        else:
            remaining.append(factor)
    return sympy.Mul(*merged, sympy.Mul(*remaining) ** exponent)


def _centre_exponential(argument: sympy.Expr, ranges: Ranges) -> sympy.Expr:
    is_protected = isinstance(argument, sympy.UnevaluatedExpr)
    argument = argument.args[0] if is_protected else argument
    if len(argument.free_symbols) == 1:
        (x,) = argument.free_symbols
        coefficients = argument.as_coefficients_dict()
        if x in ranges and coefficients.keys() <= {sympy.S.One, x, x**2}:
            a, b, c = (coefficients.get(power, sympy.S.Zero) for power in (x**2, x, sympy.S.One))
            if (rewritten := _centre_quadratic(x, a, b, c, ranges[x])) is not None:
                return rewritten
    argument = centre_formula(argument, ranges)
    argument = sympy.Add(*map(_extract_width, sympy.Add.make_args(argument)))
    if is_protected and _split_affine(argument) is not None:
        return _centre_function(sympy.exp, [argument])
    return sympy.exp(Centred(argument, sympy.S.One) if is_protected else argument)


def _centre_quadratic(
    x: sympy.Symbol, a: sympy.Expr, b: sympy.Expr, c: sympy.Expr, bounds: Range
) -> sympy.Expr | None:
    """Return ``exp(a*x**2 + b*x + c)`` around a point in ``bounds``, if that is simpler."""
    low, high = bounds
    if a < 0 and b != 0 and low <= (peak := -b / (2 * a)) <= high:
        square = a * Centred(x - _remove_rounding_error(peak), sympy.S.One) ** 2
        return sympy.exp(c + b * peak / 2) * sympy.exp(_extract_width(square))
    if a == 0 and abs(b) * max(low, -high) > _MAX_UNCENTRED_EXPONENT:
        centre = sympy.Float(_find_round_number(low, high))
        difference = x - centre if b > 0 else centre - x
        return sympy.exp(c + b * centre) * sympy.exp(_divide_by_inverse(difference, abs(b)))
    return None


def _extract_width(addend: sympy.Expr) -> sympy.Expr:
    """Rewrite ``-k*(x - c)**2`` as ``-((x - c)/w)**2``."""
    coefficient, square = addend.as_coeff_Mul()
    if not (square.is_Pow and square.exp == 2 and isinstance(square.base, Centred)):
        return addend
    if coefficient > 0 or square.base.args[1] != 1 or not addend.has(sympy.Float):
        return addend
    inverse_width = sympy.sqrt(-coefficient)
    inverse_width = inverse_width if inverse_width.is_Number else inverse_width.evalf()
    return -(_divide_by_inverse(square.base.args[0], inverse_width) ** 2)


def _split_affine(expression: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr] | None:
    """Return ``(a, u - c)`` if ``expression`` is ``a*u + b``, with ``b`` not 0 and ``u`` no sum."""
    intercept, rest = expression.as_coeff_Add()
    slope, variable = rest.as_coeff_Mul()
    if intercept.is_zero or rest.is_Add or rest.is_number or variable.has(sympy.pi):
        return None
    return slope, variable + _remove_rounding_error(intercept / slope)


def _divide_by_inverse(difference: sympy.Expr, slope: sympy.Expr) -> Centred:
    scale = _remove_rounding_error(1 / slope)
    return Centred(difference, sympy.S.One if float(scale) == 1 else scale)


def _is_positive(expression: sympy.Expr, ranges: Ranges) -> bool:
    if expression.is_Symbol:
        return expression in ranges and ranges[expression][0] > 0
    if expression.is_Pow:
        return _is_positive(expression.base, ranges)
    if expression.is_Add or expression.is_Mul or isinstance(expression, Centred):
        return all(_is_positive(argument, ranges) for argument in expression.args)
    return bool(expression.is_Number and expression > 0)


def _find_round_number(low: float, high: float) -> float:
    """Return the number in ``[low, high]`` that has the fewest digits, for bounds of one sign."""
    roundings = (float(f"{(low + high) / 2:.{digits}e}") for digits in range(17))
    return next(value for value in roundings if low <= value <= high)


def _remove_rounding_error(value: sympy.Expr) -> sympy.Expr:
    """Return 50.0 for a quotient that came out as 49.99999999999999."""
    if not value.is_Float or not 0 < abs(exact := float(value)) < math.inf:
        return value
    short = float(f"{exact:.12g}")
    is_close = abs(short - exact) <= _MAX_ROUNDING_ULPS * math.ulp(exact)
    return sympy.Float(short) if is_close else value
