"""Limits on a formula's nested functions, fitted constants and exponents."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import sympy

from deap_kst.constraints.shape import Bounds, resolve_bounds
from deap_kst.primitives import Primitive
from deap_kst.primitives.library import EXP, LOG, POWER
from deap_kst.trees import PRODUCT, Edge, KSTTree, Node
from deap_kst.trees.algebra import normalise

_FUNCTION_TYPES = sympy.Function, sympy.Max, sympy.Min


@dataclass(frozen=True)
class StructureConstraint:
    """A predicate: whether a tree's printed formula is within the limits that are not ``None``.

    :param max_nesting: the maximum depth of function calls. 1 allows ``exp(x)`` but not
        ``exp(sin(x))``. Powers and roots are not functions.
    :param max_constants: the maximum count of free numbers. Pinned numbers do not count.
    :param exponent_range: inclusive bounds on every exponent but 1. A division has exponent -1.
    """

    max_nesting: int | None = None
    max_constants: int | None = None
    exponent_range: Bounds | None = None

    def __call__(self, tree: KSTTree) -> bool:
        if self.max_constants is not None and len(tree.program.free) > self.max_constants:
            return False
        if self.max_nesting is not None and _compute_nesting(tree.root) > self.max_nesting:
            return False
        if self.exponent_range is None:
            return True
        low, high = resolve_bounds(self.exponent_range)
        return all(low <= exponent <= high for exponent in _generate_exponents(tree))


def _compute_nesting(edge: Edge) -> int:
    inner_depth = max(map(_compute_nesting, edge.children), default=0)
    return _compute_primitive_nesting(edge.primitive) + inner_depth


@cache
def _compute_primitive_nesting(primitive: Primitive) -> int:
    def compute_depth(expression: sympy.Basic) -> int:
        inner_depth = max(map(compute_depth, expression.args), default=0)
        return inner_depth + isinstance(expression, _FUNCTION_TYPES)

    return compute_depth(primitive.expression)


def _generate_exponents(tree: KSTTree) -> Iterator[float]:
    edges = list(normalise(tree.root).walk())
    primitives = {edge.primitive for edge in edges} - {POWER}
    # SymPy is slow, so it runs only where it merges exponents: gaussian(x**3) is exp(-x**6).
    may_merge = primitives >= {EXP, LOG} or any(map(_has_power, primitives))
    if may_merge or any(map(_is_power_of_power, edges)):
        formula = tree.sympy()
        powers = formula.atoms(sympy.Pow)
        powers |= formula.replace(sympy.Pow, _distribute_power).atoms(sympy.Pow)
        return (float(each.exp) for each in powers if each.exp.is_number and each.free_symbols)
    return (edge.params[0] for edge in edges if edge.primitive is POWER)


def _is_power_of_power(edge: Edge) -> bool:
    if edge.primitive is not POWER or not isinstance(edge.source, Node):
        return False
    factors = edge.children if edge.source.op == PRODUCT or len(edge.children) == 1 else ()
    return any(each.primitive is POWER for factor in factors for each in factor.walk())


def _distribute_power(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    """Rewrite ``(x**3*y)**p`` as ``x**(3*p)*y**p``, as the display does for positive features."""
    pairs = (factor.as_base_exp() for factor in sympy.Mul.make_args(base))
    return sympy.Mul(*(inner_base ** (inner * exponent) for inner_base, inner in pairs))


@cache
def _has_power(primitive: Primitive) -> bool:
    return bool(primitive.expression.has(sympy.Pow))
