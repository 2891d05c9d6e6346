"""Derive each primitive's interval rule from its formula, and lay a tree out for the kernel."""

from collections.abc import Callable, Iterator
from functools import cache, lru_cache

import numpy as np
import sympy

from deap_kst.kernel import intervals
from deap_kst.primitives import Primitive
from deap_kst.primitives.functions import X, to_elementwise
from deap_kst.trees import KSTTree

Instruction = tuple[int, float]

_OPCODES = {
    name: getattr(intervals, name.upper())
    for name in ("exp", "log", "tanh", "asin", "atan", "erf", "sinh", "sin", "cos", "floor")
} | {"absolute": intervals.ABS, "hinge": intervals.HINGE}

_hinge, _heaviside = sympy.Function("hinge"), sympy.Function("heaviside")
# The other functions, in terms of those with an opcode.
_IDENTITIES: dict[str, Callable[..., sympy.Expr]] = {
    "tan": lambda a: sympy.sin(a) / sympy.cos(a),
    "cot": lambda a: sympy.cos(a) / sympy.sin(a),
    "acos": lambda a: sympy.pi / 2 - sympy.asin(a),
    "cosh": lambda a: sympy.sqrt(1 + sympy.sinh(a) ** 2),
    "sign": lambda a: 2 * _heaviside(a, sympy.S.Half) - 1,
    "maximum": lambda a, b: a + _hinge(b - a),
    "minimum": lambda a, b: a - _hinge(a - b),
}


def build_interval_program(tree: KSTTree) -> intervals.IntervalProgram:
    """Return the tree's input for ``bound_tree``."""
    primitives = [edge.primitive for edge in tree.program.edges]
    instructions, spans = _link_primitives(frozenset(primitives))
    return instructions, np.array([spans[p] for p in primitives]), tree.program.links, tree.numbers


@lru_cache(256)
def _link_primitives(
    primitives: frozenset[Primitive],
) -> tuple[np.ndarray, dict[Primitive, tuple[int, int]]]:
    instructions: list[Instruction] = []
    spans = {}
    for primitive in primitives:
        start = len(instructions)
        instructions += compile_primitive(primitive)
        spans[primitive] = start, len(instructions)
    return np.array(instructions, dtype=np.float64), spans


@cache
def compile_primitive(primitive: Primitive) -> list[Instruction]:
    """Return a primitive's postfix instructions, or raise ``ValueError`` if it has none."""
    prefix = f"monotonic and output_range need interval bounds on the primitive {primitive.name!r}"
    if primitive.formula is None:
        raise ValueError(f"{prefix}: define it by a formula, not by a Python function")

    def generate(expression: sympy.Expr) -> Iterator[Instruction]:
        name, operands = type(expression).__name__, expression.args
        if expression.is_number:
            yield intervals.NUMBER, float(expression)
        elif expression == X:
            yield intervals.ARGUMENT, 0.0
        elif expression.is_Symbol:
            yield intervals.PARAMETER, 1.0 + primitive.symbols.index(expression)
        elif expression.is_Add or expression.is_Mul:
            yield from generate(operands[0])
            for operand in operands[1:]:
                yield from generate(operand)
                yield intervals.ADD if expression.is_Add else intervals.MULTIPLY, 0.0
        elif expression.is_Pow:
            base, exponent = operands
            yield from generate(base)
            if exponent.is_number or exponent in primitive.symbols:
                yield from (*generate(exponent), (intervals.POWER, 0.0))
            else:
                yield from ((intervals.LOG, 0.0), *generate(exponent))
                yield from ((intervals.MULTIPLY, 0.0), (intervals.EXP, 0.0))
        elif name == "heaviside":
            yield from (*generate(operands[0]), (intervals.STEP, float(operands[1])))
        elif name in _IDENTITIES:
            yield from generate(_IDENTITIES[name](*operands))
        elif name in _OPCODES:
            yield from (*generate(operands[0]), (_OPCODES[name], 0.0))
        else:
            raise ValueError(f"{prefix}, but the function {name} has none")

    return list(generate(to_elementwise(primitive.expression)))
