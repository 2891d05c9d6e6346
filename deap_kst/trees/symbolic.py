"""Conversion between edges and SymPy expressions."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import sympy
from sympy.core.function import AppliedUndef

from deap_kst.primitives import Primitive
from deap_kst.primitives.functions import build_absolute_value, is_expensive_to_expand
from deap_kst.primitives.library import ABS, CONSTANT, EXP, HINGE, POWER, STEP, TANH
from deap_kst.trees.algebra import is_power_in_range
from deap_kst.trees.building import (
    build_call,
    build_function,
    build_power,
    build_product,
    build_sum,
)
from deap_kst.trees.constants import to_exact_expression
from deap_kst.trees.edges import SUM, Edge, Node, constant, plain
from deap_kst.trees.hinges import build_hinge, extract_scale, merge_hinges

# SymPy rewrites exp(u + c) as exp(c)*exp(u), whose factors overflow where c is large.
_MAX_SPLIT_EXPONENT = 300


class tanh(sympy.tanh):
    """``sympy.tanh`` with the assumption queries ``is_real`` and ``is_finite`` disabled.

    SymPy makes these queries implicitly, and answers them by expanding the argument's real and
    imaginary parts, which takes exponential time for a long argument.
    """

    def _eval_is_real(self) -> None:
        return None

    _eval_is_finite = _eval_is_real


class UnevaluatedExpr(sympy.UnevaluatedExpr):
    """SymPy's own is not commutative, so ``Max`` and comparisons would reject it as not real."""

    is_commutative = True


def to_sympy(edge: Edge, symbols: Sequence[sympy.Symbol]) -> sympy.Expr:
    """Return an edge's formula. Pinned numbers come out exact, free ones as floats."""
    weight, *params = (
        to_exact_expression(float(value)) if edge.pinned >> position & 1 else sympy.Float(value)
        for position, value in enumerate((edge.weight, *edge.params))
    )
    if isinstance(edge.source, Node):
        join = sympy.Add if edge.source.op == SUM else sympy.Mul
        x = join(*(to_sympy(child, symbols) for child in edge.children))
        x = merge_hinges(x)
    else:
        x = symbols[edge.source]
    if edge.primitive is ABS:
        return weight * build_absolute_value(x)
    if edge.primitive is HINGE:
        return weight * build_hinge(x)
    if edge.primitive is STEP:
        x = extract_scale(x)[1]
    if edge.primitive is TANH and is_expensive_to_expand(x):
        return weight * tanh(x)
    if edge.primitive is POWER and not is_power_in_range(_get_scale(x), edge.params[0]):
        # SymPy rewrites (c*u)**p as c**p * u**p, whose factors would overflow.
        x = UnevaluatedExpr(x)
    elif edge.primitive is EXP and abs(x.as_coeff_Add()[0]) > _MAX_SPLIT_EXPONENT:
        x = UnevaluatedExpr(x)
    elif edge.primitive.expression.has(sympy.exp) and edge.params and x.is_Add:
        rate = max(map(abs, edge.params))
        if rate * abs(x.as_coeff_Add()[0]) > _MAX_SPLIT_EXPONENT:
            x = UnevaluatedExpr(x)
    return weight * edge.primitive.sympy(x, params)


def _get_scale(formula: sympy.Expr) -> float:
    return abs(float(formula.as_coeff_Mul()[0])) or 1.0


def count_nodes(formula: sympy.Expr) -> int:
    """Return a formula's size, as SRBench measures it."""
    return sum(1 for _ in sympy.preorder_traversal(formula))


def from_sympy(formula: sympy.Expr, symbols: Sequence[sympy.Symbol]) -> Edge:
    """Return the edge of a formula in the built-in primitives, with every number pinned."""
    return SympyConverter({s: plain(j) for j, s in enumerate(symbols)}).convert(formula)


@dataclass
class SympyConverter:
    """Converts expressions to edges. Literal numbers are pinned.

    :ivar variables: the edge that each symbol stands for.
    :ivar decimals: symbols that stand for free constants, with their values. A subexpression of
        only these and literals becomes one free number.
    :ivar parameters: like ``decimals``, but each occurrence is a free number with that very value.
    :ivar primitives: those that undefined functions may name, and that are preferred to others.
    """

    variables: Mapping[sympy.Symbol, Edge]
    decimals: Mapping[sympy.Symbol, float] = field(default_factory=dict)
    parameters: Mapping[sympy.Symbol, float] = field(default_factory=dict)
    primitives: Collection[Primitive] = ()

    def convert(self, formula: sympy.Expr) -> Edge:
        """Return the edge that computes ``formula``, or raise ``ValueError``."""
        if self._is_constant(formula):
            return self._fold_constant(formula)
        if formula in self.parameters:
            return constant(self.parameters[formula])
        if formula.is_Symbol:
            return self.variables[formula]
        if formula.is_Pow:
            return self._convert_power(*formula.args)
        if formula.is_Add or formula.is_Mul:
            constants, others = sympy.sift(formula.args, self._is_constant, binary=True)
            operands = [self._fold_constant(formula.func(*constants))] if constants else []
            operands += map(self.convert, others)
            return build_sum(*operands) if formula.is_Add else build_product(*operands)
        name, operands = type(formula).__name__, [self.convert(part) for part in formula.args]
        if isinstance(formula, sympy.UnevaluatedExpr):
            return operands[0]
        if not isinstance(formula, AppliedUndef):
            return build_function(name, *operands, primitives=self.primitives)
        for primitive in self.primitives:
            if primitive.name == name:
                return _call_primitive(primitive, operands)
        raise ValueError(f"no primitive is named {name!r}")

    def _is_constant(self, formula: sympy.Expr) -> bool:
        return formula.free_symbols <= self.decimals.keys() and not formula.has(AppliedUndef)

    def _fold_constant(self, formula: sympy.Expr) -> Edge:
        values = {symbol: sympy.Float(self.decimals[symbol]) for symbol in formula.free_symbols}
        value = formula.xreplace(values)
        if not (value.is_real and math.isfinite(value)):
            raise ValueError(f"the constant {value} is not a finite real number")
        return constant(float(value), pinned=not values)

    def _convert_power(self, base: sympy.Expr, exponent: sympy.Expr) -> Edge:
        if self._is_constant(base):
            if (value := self._fold_constant(base).weight) <= 0:
                raise ValueError(f"a variable exponent needs a positive base, not {value:g}")
            return build_call(EXP, self.convert(exponent * sympy.log(base)))
        coefficient, symbol = exponent.as_coeff_Mul()
        if coefficient != 1 and symbol in self.parameters:
            # Unlike exp(k*p*log(x)), this has a derivative by p where x is 0.
            return build_power(self._convert_power(base, symbol), self.convert(coefficient))
        return build_power(self.convert(base), self.convert(exponent), self.primitives)


def _call_primitive(primitive: Primitive, operands: Sequence[Edge]) -> Edge:
    are_constant = all(edge.primitive is CONSTANT for edge in operands[1:])
    if len(operands) != 1 + len(primitive.parameters) or not are_constant:
        raise ValueError(
            f"{primitive.name} takes an argument and then a constant for each of its parameters "
            f"{primitive.parameters}"
        )
    return build_call(primitive, *operands)
