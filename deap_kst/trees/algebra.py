"""Bring a tree into normal form without changing its function.

In normal form no sum is a child of a sum, nor a product of a product; like terms and powers
of one base are merged; constants are folded; and a product's weight is on the edge above it.
"""

import math

import numpy as np

from deap_kst.primitives.library import (
    ABS,
    CONSTANT,
    EXP,
    HINGE,
    IDENTITY,
    LOG,
    POWER,
    SIN,
    SQRT,
    STEP,
)
from deap_kst.trees.edges import (
    EXPONENT,
    PRODUCT,
    SUM,
    WEIGHT,
    Edge,
    Node,
    constant,
    create_tuple,
    plain,
    sum_of,
)

# The degree d of the primitives for which f(k*x) = k**d * f(x) whenever k is positive.
HOMOGENEITY_DEGREES = {IDENTITY: 1.0, ABS: 1.0, HINGE: 1.0, SQRT: 0.5, STEP: 0.0}


def normalise_terms(edge: Edge) -> tuple[Edge, ...]:
    """Return the terms of ``edge``'s normal form: the edges for a tree's root."""
    return tuple(_merge_terms([normalise(edge)])) or (constant(0.0),)


def normalise(edge: Edge) -> Edge:
    """Return ``edge`` in normal form."""
    primitive, source, weight, params, pinned = edge
    if primitive is POWER and pinned & EXPONENT and params[0] in (0, 1):
        if params[0] == 0:
            return constant(weight, bool(pinned & WEIGHT))
        primitive, params, pinned = IDENTITY, (), pinned & WEIGHT
        edge = Edge(primitive, source, weight, params, pinned)
    if not isinstance(source, Node):
        return edge
    if (inner := source.normal_form) is None:
        children = list(map(normalise, source.edges))
        inner = _normalise_sum(children) if source.op == SUM else _normalise_product(children)
        source.normal_form = inner
    if primitive is IDENTITY:
        return _apply_weight(inner, edge)
    return _compose_edges(edge, inner)


def split_power(edge: Edge) -> tuple[Edge, float, bool]:
    """Return any edge's base, its exponent and whether that is pinned, ignoring its weight."""
    if edge.primitive is not POWER:
        return edge.weighted(1.0, pinned=True), 1.0, True
    base = edge.children[0] if len(edge.children) == 1 else plain(edge.source)
    return base, edge.params[0], bool(edge.pinned & EXPONENT)


def get_operands(edge: Edge, op: str) -> tuple[Edge, ...]:
    """Return the operands of an ``op`` node, or else ``edge`` itself, ignoring its weight."""
    return edge.children if is_node(edge, op) else (edge.weighted(1.0, pinned=True),)


def _apply_weight(edge: Edge, scale: Edge) -> Edge:
    """Multiply ``edge`` by the weight of ``scale``."""
    if scale.weight == 1 and scale.pinned & WEIGHT:
        return edge
    return edge.scaled(scale.weight, exactly=bool(scale.pinned & WEIGHT))


def is_node(edge: Edge, op: str) -> bool:
    """Whether ``edge`` is the identity of an ``op`` node, with any weight."""
    return edge.primitive is IDENTITY and isinstance(edge.source, Node) and edge.source.op == op


def _merge_terms(edges: list[Edge]) -> list[Edge]:
    merged: dict[object, Edge] = {}
    for edge in edges:
        is_sum = edge.primitive is IDENTITY and is_node(edge, SUM)
        for term in [_apply_weight(t, edge) for t in edge.children] if is_sum else (edge,):
            primitive, source, weight, params, pinned = term
            if weight == 0 and pinned & WEIGHT:
                continue
            # Hashing a key walks its subtree, so it is looked up once unless terms merge.
            key, count = (primitive, source, params), len(merged)
            like_edge = merged.setdefault(key, term)
            if len(merged) == count:
                both_pinned = bool(like_edge.pinned & pinned & WEIGHT)
                merged[key] = like_edge.weighted(like_edge.weight + weight, both_pinned)
    return list(merged.values())


def _normalise_sum(edges: list[Edge]) -> Edge:
    terms = edges if len(edges) == 1 else _merge_terms(edges)
    if len(terms) > 1:
        return plain(create_tuple(Node, (SUM, tuple(terms))))
    return terms[0] if terms else constant(0.0, pinned=True)


def _normalise_product(edges: list[Edge]) -> Edge:
    weight, pinned = 1.0, WEIGHT
    merged: dict[object, Edge] = {}
    for edge in edges:
        weight, pinned = weight * edge.weight, pinned & edge.pinned
        if edge.primitive is CONSTANT:
            continue
        if edge.primitive is IDENTITY and is_node(edge, PRODUCT):
            factors = edge.children
        else:
            factors = (edge if edge.weight == 1 and pinned else edge.weighted(1.0, pinned=True),)
        for factor in factors:
            key = _get_base_key(factor)
            if like_edge := merged.pop(key, None):
                factor = _merge_factors(like_edge, factor)
            if factor.primitive is CONSTANT:
                weight *= factor.weight
            else:
                merged[key] = factor
    if len(merged) > 1:
        node = create_tuple(Node, (PRODUCT, tuple(merged.values())))
        return create_tuple(Edge, (IDENTITY, node, weight, (), pinned))
    return next(iter(merged.values()), constant(1.0)).weighted(weight, bool(pinned))


def _get_base_key(factor: Edge) -> object:
    """Return a key that is equal for two factors if and only if they can be merged."""
    primitive, source = factor.primitive, factor.source
    if primitive is POWER and isinstance(source, Node) and len(source.edges) == 1:
        return source.edges[0]
    if primitive is POWER or primitive is IDENTITY:
        return source
    return EXP if primitive is EXP else factor


def _merge_factors(first: Edge, second: Edge) -> Edge:
    if first.primitive is EXP:
        argument = Node(SUM, (plain(first.source), plain(second.source)))
        return normalise(first._replace(source=argument))
    (base, p, p_pinned), (_, q, q_pinned) = split_power(first), split_power(second)
    pinned = WEIGHT | EXPONENT * (p_pinned and q_pinned)
    return normalise(Edge(POWER, Node(SUM, (base,)), 1.0, (p + q,), pinned))


def _compose_edges(outer: Edge, inner: Edge) -> Edge:
    """Return ``outer`` with the normal-form edge ``inner`` as its argument."""
    if inner.primitive is CONSTANT:
        with np.errstate(all="ignore"):
            value = outer.primitive.function(np.full(1, inner.weight), *outer.params)
        return constant(outer.weight * float(np.ravel(value)[0]))
    if is_node(inner, SUM):
        terms = [_apply_weight(term, inner) for term in inner.children]
        for index, term in enumerate(terms):
            if term.primitive is not CONSTANT:
                continue
            # exp(u + c) = exp(c)*exp(u), unless exp(c) could overflow.
            if outer.primitive is EXP and abs(term.weight) < 30:
                del terms[index]
                return _compose_edges(outer.scaled(math.exp(term.weight)), _normalise_sum(terms))
            if outer.primitive is SIN and 2 < abs(term.weight) < math.inf:
                multiple_of_pi = round(term.weight / math.pi)
                terms[index] = constant(term.weight - multiple_of_pi * math.pi)
                outer = outer.scaled(-1.0 if multiple_of_pi % 2 else 1.0, exactly=True)
        node = create_tuple(Node, (SUM, tuple(terms)))
        return create_tuple(Edge, (outer.primitive, node, *outer[2:]))
    if outer.primitive is POWER and (raised := _distribute_power(inner, outer)):
        return raised
    if outer.primitive is LOG and inner.primitive is EXP and 0 < inner.weight < math.inf:
        shift = constant(math.log(inner.weight), inner.weight == 1 and bool(inner.pinned & WEIGHT))
        return _apply_weight(normalise(sum_of(plain(inner.source), shift)), outer)
    degree = HOMOGENEITY_DEGREES.get(outer.primitive)
    if degree is not None and is_power_in_range(abs(inner.weight), degree):
        outer = outer.scaled(abs(inner.weight) ** degree, not degree or bool(inner.pinned & WEIGHT))
        inner = inner.weighted(math.copysign(1.0, inner.weight), pinned=True)
    is_plain = inner.primitive is IDENTITY and inner.weight == 1 and inner.pinned & WEIGHT
    source = inner.source if is_plain else create_tuple(Node, (SUM, (inner,)))
    return create_tuple(Edge, (outer.primitive, source, *outer[2:]))


def is_power_in_range(base: float, exponent: float) -> bool:
    """Whether ``base`` and ``base**exponent`` are far from overflow and underflow."""
    return base > 0 and max(abs(exponent), 1) * abs(math.log(base)) < 300


def _distribute_power(base: Edge, outer: Edge) -> Edge | None:
    """Distribute a power over ``base``, or return ``None`` unless that is valid for all signs."""
    exponent, is_pinned = outer.params[0], bool(outer.pinned & EXPONENT)
    is_integer = is_pinned and float(exponent).is_integer()
    if base.weight != 1 or not base.pinned & WEIGHT:
        if not (base.weight > 0 or is_integer and base.weight < 0):
            return None
        if not is_power_in_range(abs(base.weight), exponent):
            return None
        scaled = outer.scaled(base.weight**exponent, is_pinned and bool(base.pinned & WEIGHT))
        return _compose_edges(scaled, base.weighted(1.0, pinned=True))
    if base.primitive is EXP:
        argument = Node(SUM, (plain(base.source).scaled(exponent, is_pinned),))
        return _apply_weight(normalise(base._replace(source=argument)), outer)
    if base.primitive is POWER and (is_integer or base.params[0] % 2 != 0):
        both_pinned = is_pinned and bool(base.pinned & EXPONENT)
        return _apply_weight(
            normalise(base.with_number(1, base.params[0] * exponent, both_pinned)), outer
        )
    if is_integer and is_node(base, PRODUCT):
        unit = outer.weighted(1.0, pinned=True)
        return _apply_weight(
            _normalise_product([_compose_edges(unit, factor) for factor in base.children]), outer
        )
    return None
