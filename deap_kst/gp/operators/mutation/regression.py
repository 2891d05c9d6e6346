"""A mutation that replaces a whole subtree by the result of a sparse regression."""

import math
from collections.abc import Callable

import numpy as np

from deap_kst.gp.candidates.basis_functions import BasisFunction, draw_basis_functions
from deap_kst.gp.candidates.guide import Guide
from deap_kst.gp.candidates.stepwise import EXACT_LOSS, Fit, StepwiseRegression
from deap_kst.gp.randomness import to_log_uniform
from deap_kst.kernel import compilation
from deap_kst.primitives import Primitive
from deap_kst.primitives.library import ASIN, EXP, LOG, POWER, SIN, TANH
from deap_kst.trees import Edge, KSTTree
from deap_kst.trees.edges import apply, constant, power, product_of, sum_of
from deap_kst.trees.sites import ROOT, change_site, list_term_sites

# Each link function's primitive, parameters and inverse.
_LINKS: dict[str, tuple[Primitive, tuple[float, ...], Callable]] = {
    "exp": (EXP, (), np.log),
    "log": (LOG, (), np.exp),
    "tanh": (TANH, (), np.arctanh),
    "sin": (SIN, (), np.arcsin),
    "asin": (ASIN, (), np.sin),
    "sqrt": (POWER, (0.5,), np.square),
    "square": (POWER, (2.0,), np.sqrt),
    "reciprocal": (POWER, (-1.0,), np.reciprocal),
    "reciprocal_sqrt": (POWER, (-0.5,), lambda y: y**-2.0),
}
# The approximate complexity that a term adds beyond its factors.
_TERM_COST = 4
_MAX_LINK_INPUT = 1e9


@np.errstate(all="ignore")
def mutSolve(individual: KSTTree, guide: Guide) -> tuple[KSTTree]:
    """Replace the tree, or a subtree, by a sparse sum of products fitted by stepwise regression.

    The factors are powers and primitives of one or two features, and the tree's own subtrees. The
    sum may be divided by another sum, or be the argument of a link function.
    """
    config, rng, row_count = guide.config, guide.rng, len(guide.data)
    min_rows, max_rows = config.regression_row_range
    if row_count < min_rows:
        return (individual,)
    tree = guide.linearise(individual)
    is_root = rng.random() < config.regression_root_pb
    site = ROOT if is_root else rng.choice(list_term_sites(tree.program))
    rows = np.array(rng.sample(range(row_count), min(row_count, max_rows)))
    scales = tree.slopes[site][rows]
    correction = np.nan_to_num(tree.residual[rows] / scales, posinf=0.0, neginf=0.0)
    target, apply_link = tree.values[site][rows] + correction, None
    unit = guide.limits.target_unit if site == ROOT else 1.0
    if rng.random() < config.regression_link_pb and (link := _draw_link(target, unit, guide)):
        target, derivatives, apply_link = link
        scales = scales * derivatives
    ratio_pb = config.regression_ratio_pbs[1 if apply_link else 0]
    is_ratio = guide.limits.powers and rng.random() < ratio_pb
    basis = draw_basis_functions(tree, guide, rows)
    penalty = to_log_uniform(rng.random(), *config.regression_penalty_range)
    values, costs = np.array([each.values for each in basis]), [each.cost for each in basis]

    def score_fit(fit: Fit) -> float:
        cost = sum(_TERM_COST + sum(costs[i] for i in term.factors) for term in fit.coefficients)
        is_too_complex = cost > guide.limits.max_complexity and fit.loss > EXACT_LOSS
        return math.inf if is_too_complex else math.log(fit.loss + EXACT_LOSS) + penalty * cost

    penalties = penalty * np.array(costs)
    if fits := list(StepwiseRegression(values, penalties, target, scales, is_ratio, rng, config)):
        guide.evaluator.effort += len(fits)  # a step takes about as long as a small evaluation
        edge = _build_edge(min(fits, key=score_fit), basis)
        replacement = apply_link(edge) if apply_link else edge
        individual.edges = change_site(tree.program, site, lambda _: replacement)
    return (individual,)


def _draw_link(
    target: np.ndarray, unit: float, guide: Guide
) -> tuple[np.ndarray, np.ndarray, Callable[[Edge], Edge]] | None:
    """Draw a link function whose range contains ``target``.

    Return its input and derivative on each row, and a function that applies it to an edge.
    """
    signed_unit, links, weights = math.copysign(unit, target[0]), [], []
    for name, sampling_weight in guide.config.regression_link_weights.items():
        primitive, params, inverse = _LINKS[name]
        # The edge's weight supplies the sign, except for a logarithm, which has either sign.
        factor = unit if primitive is LOG else signed_unit
        inner = inverse(factor * target)
        if primitive in guide.limits.pset.primitives and np.abs(inner).max() < _MAX_LINK_INPUT:
            derivatives, values = compilation.differentiate_primitive(primitive, inner, params)[:2]
            if np.allclose(values, factor * target):
                links.append((inner, derivatives, primitive, params, 1 / factor))
                weights.append(sampling_weight)
    if not links:
        return None
    ((inner, derivatives, primitive, params, weight),) = guide.rng.choices(links, weights)

    def apply_link(edge: Edge) -> Edge:
        outer = power(edge, params[0]) if params else apply(primitive, edge)
        return outer.scaled(weight)

    return inner, derivatives, apply_link


def _build_edge(fit: Fit, basis: list[BasisFunction]) -> Edge:
    numerator: list[Edge] = []
    denominator: list[Edge] = []
    for (factors, in_denominator), coefficient in fit.coefficients.items():
        product = product_of(*(basis[i].edge for i in factors)).scaled(coefficient)
        terms = denominator if in_denominator else numerator
        terms.append(product if factors else constant(coefficient))
    if not denominator:
        return sum_of(*numerator)
    return product_of(sum_of(*numerator), power(sum_of(*denominator), -1))
