"""Build compact edges from arithmetic and function calls, for the converters into trees.

Nothing here folds constants, so every free constant remains one number with its own value.
"""

import math
from collections.abc import Collection
from functools import partial, reduce

from deap_kst.primitives import Primitive
from deap_kst.primitives.library import (
    BUILT_IN,
    CONSTANT,
    COS,
    EXP,
    HINGE,
    IDENTITY,
    LOG,
    POWER,
    SIN,
    SQRT,
    STEP,
)
from deap_kst.trees.algebra import is_node
from deap_kst.trees.edges import (
    EXPONENT,
    PRODUCT,
    SUM,
    WEIGHT,
    Edge,
    Node,
    constant,
    plain,
    sum_of,
)
from deap_kst.trees.program import Program

# A maximum repeats one operand, so nested ones can grow exponentially.
MAX_EDGES = 10_000
_MINUS_ONE = constant(-1.0, pinned=True)


def get_terms(edge: Edge) -> tuple[Edge, ...]:
    """Return the edges whose sum is ``edge``."""
    return edge.children if is_node(edge, SUM) and _has_unit_weight(edge) else (edge,)


def build_sum(*operands: Edge) -> Edge:
    """Return the sum of ``operands``."""
    terms = [term for operand in operands for term in get_terms(operand)]
    return terms[0] if len(terms) == 1 else sum_of(*terms)


def build_product(*operands: Edge) -> Edge:
    """Return the product of ``operands``, with constant factors as weights."""
    weights: list[Edge] = []
    factors: list[Edge] = []
    for operand in operands:
        if operand.primitive is CONSTANT:
            weights.append(operand)
        elif is_node(operand, PRODUCT) and _has_unit_weight(operand):
            factors += operand.children
        else:
            factors.append(operand)
    factors = factors or [weights.pop()]
    product = factors[0] if len(factors) == 1 else plain(Node(PRODUCT, tuple(factors)))
    return reduce(_apply_weight, weights, product)


def build_negation(edge: Edge) -> Edge:
    """Return ``-edge``."""
    return build_product(_MINUS_ONE, edge)


def build_call(primitive: Primitive, argument: Edge, *params: Edge) -> Edge:
    """Return ``primitive(argument)``. Each of ``params`` is a constant edge, pinned or free."""
    is_plain = argument.primitive is IDENTITY and _has_unit_weight(argument)
    source = argument.source if is_plain else Node(SUM, (argument,))
    pinned = sum((edge.pinned & WEIGHT) << i for i, edge in enumerate(params, 1))
    return Edge(primitive, source, 1.0, tuple(edge.weight for edge in params), WEIGHT | pinned)


def build_power(base: Edge, exponent: Edge, primitives: Collection[Primitive] = ()) -> Edge:
    """Return ``base ** exponent``. A variable exponent needs a positive base."""
    if exponent.primitive is not CONSTANT:
        return build_call(EXP, build_product(exponent, build_call(LOG, base)))
    edge = build_call(POWER, base, exponent)
    if SQRT in primitives and edge.pinned & EXPONENT and abs(exponent.weight) == 0.5:
        root = build_call(SQRT, base)
        return root if exponent.weight > 0 else build_call(POWER, root, _MINUS_ONE)
    return edge


def build_function(name: str, *operands: Edge, primitives: Collection[Primitive] = ()) -> Edge:
    """Return the function that SymPy calls ``name``, or raise ``ValueError``.

    A cosine is a shifted sine unless ``primitives`` contains ``cos``, since the search's normal
    form and operators know only the sine.
    """
    if name in ("Max", "Min"):
        return reduce(partial(_build_extremum, name == "Min"), operands)
    if name == "Heaviside":
        return _build_heaviside(*operands)
    if name == "cos" and COS not in primitives:
        return build_call(SIN, build_sum(*operands, constant(math.pi / 2, pinned=True)))
    if name == "cot":
        return build_call(POWER, build_function("tan", *operands), _MINUS_ONE)
    primitive = BUILT_IN.get(name.lower())
    if primitive is None or primitive.parameters or len(operands) != 1:
        raise ValueError(f"no built-in primitive computes the function {name}")
    return build_call(primitive, operands[0])


def _has_unit_weight(edge: Edge) -> bool:
    return edge.weight == 1 and bool(edge.pinned & WEIGHT)


def _apply_weight(edge: Edge, weight: Edge) -> Edge:
    if edge.pinned & weight.pinned & WEIGHT:
        return edge.scaled(weight.weight, exactly=True)
    unit = edge if _has_unit_weight(edge) else sum_of(edge)
    return unit.weighted(weight.weight, bool(weight.pinned & WEIGHT))


def _build_extremum(is_minimum: bool, first: Edge, second: Edge) -> Edge:
    """Return the maximum ``a + hinge(b - a)`` or the minimum ``a - hinge(a - b)``."""

    def count_free_numbers_and_edges(edge: Edge) -> tuple[int, int]:
        program = Program(edge)
        if len(program.edges) > MAX_EDGES:
            raise ValueError(f"the formula's max and min need more than {MAX_EDGES:,} edges")
        return len(program.free), len(program.edges)

    # The copies of a repeated free constant would be trained separately.
    repeated, other = sorted((first, second), key=count_free_numbers_and_edges)
    offset = [] if repeated == constant(0.0, pinned=True) else [repeated]
    if is_minimum:
        hinge = build_call(HINGE, build_sum(*offset, build_negation(other)))
        return build_sum(*offset, build_negation(hinge))
    return build_sum(*offset, build_call(HINGE, build_sum(other, *map(build_negation, offset))))


def _build_heaviside(x: Edge, value_at_zero: Edge) -> Edge:
    step = build_call(STEP, x)
    if value_at_zero.weight == 0:
        return step
    # step(x) + h*(1 - step(x) - step(-x))
    h, mirrored = value_at_zero.weight, build_call(STEP, build_negation(x))
    steps = [edge.weighted(w, pinned=True) for edge, w in ((step, 1 - h), (mirrored, -h)) if w]
    return build_sum(constant(h, pinned=True), *steps)
