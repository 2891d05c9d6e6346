"""The basis functions from which ``mutSolve`` builds its products.

They have no free coefficients. A small basis has few correlated members, so each call draws only
some kinds.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from deap_kst.gp.candidates.guide import Guide
from deap_kst.gp.candidates.terms import POWER_COST, estimate_subtree_costs, has_one_sign
from deap_kst.kernel import compilation
from deap_kst.primitives import Primitive
from deap_kst.primitives.library import EXP, IDENTITY, SIN
from deap_kst.training.linearisation import Linearisation
from deap_kst.trees import Edge
from deap_kst.trees.edges import apply, constant, plain, power, product_of, sum_of
from deap_kst.trees.program import OUTPUT

# The sign and shift of the argument that turn exp into a decay and sin into a cosine.
_VARIANTS = {EXP: (-1.0, 0.0), SIN: (1.0, math.pi / 2)}
# The approximate complexity that a primitive adds to its argument.
_PRIMITIVE_COST = 4


class BasisFunction(NamedTuple):
    """An edge, its values on some rows, and its approximate complexity."""

    edge: Edge
    values: np.ndarray
    cost: float


def draw_basis_functions(
    tree: Linearisation, guide: Guide, rows: np.ndarray
) -> list[BasisFunction]:
    """Return features, simple functions of them, and possibly subtrees of ``tree``."""
    rng, units, config = guide.rng, guide.limits.units, guide.config
    chosen = rng.sample(guide.features, min(len(guide.features), config.max_term_features))
    features = [BasisFunction(plain(j), guide.data.columns[j, rows], 1) for j in chosen]
    basis = [*features, *_draw_powers(features, guide)]
    if rng.random() < config.basis_subtree_pb:
        basis += _draw_subtrees(tree, guide, rows)

    arguments = [
        _scale_function(x, units[j] if units else 1) for j, x in zip(chosen, features, strict=True)
    ]
    transforms = list(_draw_transforms(guide))
    (arity,) = rng.choices(range(3), config.basis_arity_weights)
    if arity == 2 and len(arguments) > 1:
        # There are many pairs, so only one primitive is applied to them.
        transforms = [transform for transform in transforms if transform[0] is transforms[0][0]][:2]
        arguments += _combine_pairs(arguments, guide)
    if arity:
        basis += [
            _apply_transform(argument, *transform)
            for argument in arguments
            for transform in transforms
        ]
    return [function for function in basis if np.isfinite(function.values).all()]


def _draw_powers(features: list[BasisFunction], guide: Guide) -> Iterator[BasisFunction]:
    for exponent, pb in (
        guide.config.prior.list_exponent_odds().items() if guide.limits.powers else ()
    ):
        for x in features if guide.rng.random() < pb else ():
            if exponent > 0 or has_one_sign(x.values):
                yield BasisFunction(
                    power(x.edge, exponent), x.values ** float(exponent), POWER_COST
                )


def _draw_subtrees(tree: Linearisation, guide: Guide, rows: np.ndarray) -> Iterator[BasisFunction]:
    """Yield some of the tree's nonlinear subtrees and factors, with their trained coefficients."""
    program, costs = tree.program, estimate_subtree_costs(tree.program).tolist()
    indices = [
        index
        for index, edge in enumerate(program.edges)
        if edge.children and (edge.primitive is not IDENTITY or program.is_factor(index))
    ]
    for index in guide.rng.sample(indices, min(len(indices), guide.config.basis_subtree_count)):
        yield BasisFunction(program.edges[index], tree.values[OUTPUT, index, rows], costs[index])


def _draw_transforms(guide: Guide) -> Iterator[tuple[Primitive, float, float]]:
    """Yield some primitives in random order, each with a scale and a shift."""
    # A Python function in many terms would make the child slow to train.
    primitives = [p for p in guide.limits.pset if p.formula is not None and not p.parameters]
    for primitive in guide.rng.sample(primitives, len(primitives)):
        for scale, pb in guide.config.basis_scale_pbs.items():
            if guide.rng.random() < pb * guide.config.prior.compute_primitive_odds(primitive):
                yield primitive, scale, 0.0
                if primitive in _VARIANTS:
                    sign, shift = _VARIANTS[primitive]
                    yield primitive, sign * scale, shift


def _combine_pairs(features: list[BasisFunction], guide: Guide) -> list[BasisFunction]:
    """Return the products, differences and ratios of some pairs."""
    pairs = []
    for x, y in itertools.islice(
        itertools.combinations(features, 2), guide.config.basis_pair_count
    ):
        pairs.append(BasisFunction(product_of(x.edge, y.edge), x.values * y.values, 3))
        pairs.append(BasisFunction(sum_of(x.edge, y.edge.scaled(-1)), x.values - y.values, 4))
        for numerator, denominator in (x, y), (y, x):
            if guide.limits.powers and has_one_sign(denominator.values):
                ratio = product_of(numerator.edge, power(denominator.edge, -1))
                pairs.append(BasisFunction(ratio, numerator.values / denominator.values, 4))
    return pairs


def _apply_transform(
    argument: BasisFunction, primitive: Primitive, scale: float, shift: float
) -> BasisFunction:
    edge, values, cost = _scale_function(argument, scale)
    inner = sum_of(edge, constant(shift)) if shift else edge
    values = compilation.evaluate_primitive(primitive, values + shift, ())
    return BasisFunction(apply(primitive, inner), values, cost + _PRIMITIVE_COST)


def _scale_function(function: BasisFunction, factor: float) -> BasisFunction:
    return BasisFunction(function.edge.scaled(factor), factor * function.values, function.cost)
