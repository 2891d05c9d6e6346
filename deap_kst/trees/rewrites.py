"""Algebraic rewrite rules, which give equivalent and sometimes shorter formulas.

Rules that move fractional powers are valid only for positive bases, so the caller must check the
result against the data.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from deap_kst.primitives.library import CONSTANT, POWER, STEP
from deap_kst.trees.algebra import (
    HOMOGENEITY_DEGREES,
    get_operands,
    is_node,
    is_power_in_range,
    normalise,
    split_power,
)
from deap_kst.trees.edges import (
    EXPONENT,
    PRODUCT,
    SUM,
    WEIGHT,
    Edge,
    Node,
    plain,
    power,
    product_of,
    sum_of,
    transform,
)

Rewrite = Callable[[], Edge]


def generate_rewrites(edge: Edge) -> Iterator[Rewrite]:
    """Yield functions that each build an equivalent of ``edge``, lazily as most are not used."""
    if edge.primitive is POWER and [child.primitive for child in edge.children] == [POWER]:
        (inner,) = edge.children
        if inner.weight == 1:
            yield partial(_set_factors, edge, inner)
    if len(edge.children) < 2:
        return
    assert isinstance(edge.source, Node)
    if edge.source.op == SUM:
        factors = (
            f
            for t in edge.children
            if t.primitive is not CONSTANT
            for f in get_operands(t, PRODUCT)
        )
        for factor in dict.fromkeys(factors):
            yield partial(_factor_out, edge, factor, True)
            yield partial(_factor_out, edge, factor, False)
        return
    if edge.primitive is POWER:
        yield partial(_distribute_power, edge)
    for index, factor in enumerate(edge.children):
        if is_node(factor, SUM):
            yield partial(_expand_product, edge, index)
        elif factor.primitive is POWER and not float(factor.params[0]).is_integer():
            yield partial(_gather_powers, edge, factor)


def _set_factors(edge: Edge, *factors: Edge) -> Edge:
    """Return ``edge`` with a product as its input. A power takes each factor separately."""
    if edge.primitive is not POWER:
        return edge._replace(source=Node(PRODUCT, factors))
    raised = [_apply_exponent(edge, factor) for factor in factors]
    return product_of(*raised).weighted(edge.weight, bool(edge.pinned & WEIGHT))


def _apply_exponent(edge: Edge, factor: Edge) -> Edge:
    if factor.primitive is not POWER:
        return power(factor, edge.params[0], bool(edge.pinned & EXPONENT))
    base, exponent, pinned = split_power(factor)
    return power(base, exponent * edge.params[0], pinned and bool(edge.pinned & EXPONENT))


def _distribute_power(edge: Edge) -> Edge:
    return _set_factors(edge, *edge.children)


def _factor_out(edge: Edge, factor: Edge, from_all: bool) -> Edge:
    """``x*a + x*b + c`` becomes ``x*(a + b + c/x)``, or else ``x*(a + b) + c``."""
    base, exponent, pinned = split_power(factor)
    inside, outside = [], []
    for term in edge.children:
        others = [other for other in get_operands(term, PRODUCT) if other != factor]
        if len(others) < len(get_operands(term, PRODUCT)):
            inside.append(product_of(*others).weighted(term.weight, bool(term.pinned & WEIGHT)))
        elif from_all or any(split_power(other)[0] == base for other in others):
            inside.append(product_of(term, power(base, -exponent, pinned)))
        else:
            outside.append(term)
    if outside:
        return edge.with_children([product_of(factor, sum_of(*inside)), *outside])
    return _set_factors(edge, factor, sum_of(*inside))


def _expand_product(edge: Edge, index: int) -> Edge:
    """``x*(a + b)`` becomes ``x*a + x*b``."""
    others = edge.children[:index] + edge.children[index + 1 :]
    terms = tuple(product_of(term, *others) for term in edge.children[index].children)
    return edge._replace(source=Node(SUM, terms))


def _gather_powers(edge: Edge, reference: Edge) -> Edge:
    """``sqrt(x)/sqrt(y)`` becomes ``sqrt(x/y)``."""
    inside, outside = [], []
    for factor in edge.children:
        base, exponent, _ = split_power(factor)
        if abs(exponent) == abs(reference.params[0]):
            inside.append(power(base, exponent / reference.params[0]))
        else:
            outside.append(factor)
    return edge.with_children([*outside, reference._replace(source=Node(PRODUCT, tuple(inside)))])


def fix_scales(root: Edge, choose: Callable[[Sequence[Edge]], Edge]) -> Edge:
    """Pin the weight of one chosen term at ±1 in every sum whose scale is redundant.

    In ``a*x*(b*y + c)`` one of the three weights is not identifiable. The search leaves them all
    free, which eases training, but a significance test on each needs the redundancy removed.
    """

    def fix_scale(edge: Edge) -> Edge:
        source = edge.source
        is_sum = isinstance(source, Node) and source.op == SUM and len(source.edges) > 1
        if not is_sum or edge.primitive not in (POWER, *HOMOGENEITY_DEGREES):
            return edge
        if sum(term.pinned & WEIGHT for term in edge.children) > 1:
            return edge  # rescaling would free the exact ratio in a sum such as 1 - x**2
        # A step's threshold stays free, as it is fitted apart from the other numbers.
        variable_terms = [term for term in edge.children if term.primitive is not CONSTANT]
        unit_term = choose(edge.primitive is STEP and variable_terms or edge.children)
        scale = abs(unit_term.weight)
        exponent = (
            edge.params[0] if edge.primitive is POWER else HOMOGENEITY_DEGREES[edge.primitive]
        )
        if not is_power_in_range(scale, exponent):
            return edge
        terms = [
            term.weighted(term.weight / scale, pinned=term is unit_term) for term in edge.children
        ]
        return edge.with_children(terms).scaled(scale**exponent)

    return normalise(plain(Node(SUM, tuple(transform(term, fix_scale) for term in root.children))))
