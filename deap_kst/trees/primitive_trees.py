"""Conversion between KST trees and ``deap.gp.PrimitiveTree``."""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

import numpy as np
import sympy
from deap import gp

from deap_kst.primitives.functions import AUTOGRAD_NAMESPACE, to_elementwise
from deap_kst.primitives.library import CONSTANT
from deap_kst.primitives.operations import (
    Formulas,
    Operation,
    build_probes,
    check_formula,
    get_argument_symbols,
    parse_operation,
    resolve_named_constants,
    resolve_operations,
)
from deap_kst.trees.building import get_terms
from deap_kst.trees.edges import WEIGHT, Edge, constant, plain
from deap_kst.trees.symbolic import SympyConverter
from deap_kst.trees.terminals import create_constant, is_free_constant
from deap_kst.trees.tree import KSTTree

Nodes = list[gp.Primitive | gp.Terminal]

# Without a power function, integer powers up to this one become products.
_MAX_REPEATED_FACTORS = 16


def from_primitive_tree(
    tree: gp.PrimitiveTree, pset: gp.PrimitiveSetTyped, formulas: Formulas | None = None
) -> KSTTree:
    """Return the KST tree that computes ``gp.compile(tree, pset)``. Its constants are free.

    :param formulas: the formula of each of your own primitives, by name or by function, in the
        arguments ``a``, ``b``, ... KST trees have no protected functions, so give the formula
        without its guard, as in ``{"protectedDiv": "a/b"}``.
    """
    operations = _resolve_unprotected_operations(pset, formulas)
    leaves = {name: constant(v, pinned=True) for name, v in resolve_named_constants(pset).items()}
    leaves |= {name: plain(index) for index, name in enumerate(pset.arguments)}
    stack: list[Edge] = []
    for node in reversed(tree):
        if node.arity:
            operands = [stack.pop() for _ in range(node.arity)]
            stack.append(_convert_operation(operations[node.name], operands))
        elif isinstance(node.value, str):
            stack.append(leaves[node.value])
        else:
            stack.append(constant(float(node.value), pinned=not is_free_constant(node)))
    return KSTTree(get_terms(stack.pop()))


def to_primitive_tree(
    tree: KSTTree, pset: gp.PrimitiveSetTyped, formulas: Formulas | None = None
) -> gp.PrimitiveTree:
    """Return the formula of ``tree`` in the primitives of ``pset``.

    Raises ``ValueError`` if ``pset`` lacks a function that the formula needs.

    :param formulas: as for ``from_primitive_tree``.
    """
    if tree.features and max(tree.features) >= len(pset.arguments):
        raise ValueError(
            f"the tree reads feature {max(tree.features)}, "
            f"but pset has only {len(pset.arguments)} arguments"
        )
    operations = _resolve_unprotected_operations(pset, formulas).values()
    formula = tree.sympy(pset.arguments or ["x0"])
    return gp.PrimitiveTree(_NodeBuilder(pset, operations).convert(formula))


def _resolve_unprotected_operations(pset: Any, formulas: Formulas | None) -> dict[str, Operation]:
    """Return the operations, with no formula for those that have a conditional."""
    operations = resolve_operations(pset, formulas)
    for name, operation in operations.items():
        if operation.formula is None:
            continue
        expression = parse_operation(operation.formula, operation.arity)
        if expression.has(sympy.Piecewise):
            operations[name] = operation._replace(formula=None)
        elif operation.is_mapped:
            symbols, probes = get_argument_symbols(operation.arity), build_probes(operation, False)
            function = sympy.lambdify(symbols, to_elementwise(expression), [AUTOGRAD_NAMESPACE])
            with np.errstate(all="ignore"):
                values = function(*probes) + np.zeros(probes.shape[1])
            check_formula(operation, probes[:, np.isfinite(values)], values[np.isfinite(values)])
    return operations


def _convert_operation(operation: Operation, operands: list[Edge]) -> Edge:
    if all(edge.primitive is CONSTANT for edge in operands):
        (value,) = operation.evaluate(np.array([[edge.weight] for edge in operands])).tolist()
        if not math.isfinite(value):
            arguments = tuple(edge.weight for edge in operands)
            raise ValueError(f"{operation.name} is undefined for the constants {arguments}")
        return constant(value, pinned=all(edge.pinned & WEIGHT for edge in operands))
    if operation.formula is None:
        raise ValueError(
            f"{operation.name} needs a formula with no conditional, "
            f"as in formulas={{{operation.name!r}: 'a/b'}}"
        )
    edges = dict(zip(get_argument_symbols(operation.arity), operands, strict=True))
    return SympyConverter(edges).convert(parse_operation(operation.formula, operation.arity))


class _NodeBuilder:
    """Converts SymPy expressions to prefix lists of a primitive set's nodes."""

    def __init__(self, pset: gp.PrimitiveSetTyped, operations: Iterable[Operation]) -> None:
        self._pset = pset
        self._primitives = {
            str(parse_operation(operation.formula, operation.arity)): pset.mapping[operation.name]
            for operation in operations
            if operation.formula is not None
        }
        # With the set's ephemeral class, gp.mutEphemeral can change the constants.
        ephemerals = [n for n in pset.terminals[pset.ret] if isinstance(n, gp.MetaEphemeral)]
        self._constant_class = next(iter(ephemerals), gp.Terminal)

    def convert(self, formula: sympy.Expr) -> Nodes:
        if formula.is_number:
            return [create_constant(self._constant_class, self._pset.ret, float(formula))]
        if formula.is_Symbol:
            return [self._pset.mapping[formula.name]]
        if isinstance(formula, sympy.UnevaluatedExpr):
            return self.convert(formula.args[0])
        if formula.is_Add:
            return self._convert_sum(formula)
        if formula.is_Mul or formula.is_Pow:
            return self._convert_product(formula)
        name = type(formula).__name__
        if name in ("Max", "Min"):
            return self._fold(f"{name}(a, b)", formula.args)
        if name == "cos" and "cos(a)" not in self._primitives:
            return self._call("sin(a)", self.convert(formula.args[0] + sympy.pi / 2))
        x, *constants = formula.args
        return self._call(f"{name}({', '.join(['a', *map(str, constants)])})", self.convert(x))

    def _convert_sum(self, formula: sympy.Expr) -> Nodes:
        negative, positive = sympy.sift(formula.args, _has_minus_sign, binary=True)
        if not (negative and positive and "a - b" in self._primitives):
            return self._fold("a + b", formula.args)
        subtrahends = (self.convert(-term) for term in negative)
        minuend = self._fold("a + b", positive)
        return reduce(lambda a, b: self._call("a - b", a, b), subtrahends, minuend)

    def _convert_product(self, formula: sympy.Expr) -> Nodes:
        factors = sympy.Mul.make_args(formula)
        divisors, others = sympy.sift(factors, _is_divisor, binary=True)
        if divisors and "a/b" in self._primitives:
            denominator = self._fold("a*b", [divisor.base**-divisor.exp for divisor in divisors])
            return self._call("a/b", self.convert(sympy.Mul(*others)), denominator)
        if formula.is_Pow:
            return self._convert_power(*formula.args)
        if factors[0] == -1 and "-a" in self._primitives:
            return self._call("-a", self.convert(-formula))
        return self._fold("a*b", factors)

    def _convert_power(self, base: sympy.Expr, exponent: sympy.Expr) -> Nodes:
        value = float(exponent) if exponent.is_number else math.nan
        unary = {0.5: "sqrt(a)", 2.0: "a**2", -1.0: "1/a"}.get(value, "")
        if unary in self._primitives:
            return self._call(unary, self.convert(base))
        is_repetition = value.is_integer() and 0 < value <= _MAX_REPEATED_FACTORS
        if is_repetition and "a**b" not in self._primitives:
            return self._fold("a*b", [base] * int(value))
        return self._call("a**b", self.convert(base), self.convert(exponent))

    def _fold(self, key: str, operands: Sequence[sympy.Expr]) -> Nodes:
        return reduce(lambda a, b: self._call(key, a, b), map(self.convert, operands))

    def _call(self, key: str, *operands: Nodes) -> Nodes:
        if key not in self._primitives:
            raise ValueError(
                f"pset has no primitive that computes {key}. Add one, or name yours in formulas"
            )
        return [self._primitives[key], *(node for operand in operands for node in operand)]


def _has_minus_sign(term: sympy.Expr) -> bool:
    return bool(term.as_coeff_Mul()[0] < 0)


def _is_divisor(factor: sympy.Expr) -> bool:
    return bool(factor.is_Pow and not factor.is_number and factor.exp.is_negative)
