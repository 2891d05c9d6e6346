"""Operators that enumerate short formulas, so that none is missed by chance."""

from collections.abc import Iterator
from heapq import nsmallest
from itertools import zip_longest
from operator import itemgetter

import numpy as np

from deap_kst.constraints.readability import is_function
from deap_kst.gp.candidates.binomials import BinomialScreener
from deap_kst.gp.candidates.exact_ratios import find_exact_ratio
from deap_kst.gp.candidates.exact_sums import ExactSumSearch
from deap_kst.gp.candidates.guide import Guide
from deap_kst.gp.candidates.power_laws import Operand, normalise_finite
from deap_kst.gp.candidates.shapes import list_shapes
from deap_kst.gp.candidates.short_forms import ShortFormScreener
from deap_kst.gp.candidates.short_ratios import MAX_VARIABLE_COUNT, generate_short_ratios
from deap_kst.trees import PRODUCT, Edge, KSTTree
from deap_kst.trees.algebra import get_operands, normalise_terms, split_power


def genShortForms(guide: Guide) -> Iterator[tuple[Edge, ...]]:
    """Yield the root edges of short formulas, simplest first, with constants near their optimum.

    They are a power law, that times each shape of a monomial, and each shape alone with and
    without an offset. Shapes are the primitives and the saturations ``1/(1 + u)``. Power laws,
    saturations, peaks and Arrhenius laws are all among them.
    """
    screener, primitives = ShortFormScreener(guide), tuple(guide.limits.pset)
    has_factors = guide.limits.products and guide.limits.powers
    if has_factors:
        yield from screener.screen_factors(None)
    factors = list_shapes(primitives, True) if has_factors else []
    for factor, term in zip_longest(factors, list_shapes(primitives, False)):
        yield from screener.screen_factors(factor) if factor else ()
        yield from screener.screen_terms(term) if term else ()


@np.errstate(all="ignore")
def genExactSums(guide: Guide) -> list[tuple[Edge, ...]]:
    """Return the root edges of a short sum that equals the target to rounding error, if any.

    Its terms are products of up to three functions without free coefficients, such as ``x**3``,
    ``cos(x)`` and ``1/(x + y)``. A target of few significant digits is not searched.
    """
    if not _may_be_exact(guide):
        return []
    edge = ExactSumSearch(guide).find_sum()
    return [normalise_terms(edge)] if edge else []


@np.errstate(all="ignore")
def genExactRatios(guide: Guide) -> list[tuple[Edge, ...]]:
    """Return the root edges of a ratio of polynomials that equals the target, if there is one.

    Its poles may lie between the rows. A target of few significant digits is not searched.
    """
    if not _may_be_exact(guide):
        return []
    features = guide.features[: guide.config.max_term_features]
    edges = find_exact_ratio(guide.data.X, guide.data.y, features)
    return [edges] if edges else []


@np.errstate(all="ignore")
def genShortRatios(guide: Guide) -> list[tuple[Edge, ...]]:
    """Return the root edges of the best ratios of short polynomials, their roots and squares.

    One feature may enter through its sine or cosine. More than three features are not searched.
    """
    if len(guide.features) > MAX_VARIABLE_COUNT or not (
        guide.limits.products and guide.limits.powers
    ):
        return []
    best = nsmallest(guide.config.archive_size, generate_short_ratios(guide), key=itemgetter(0))
    return normalise_finite([edge for _, edge in best])


@np.errstate(all="ignore")
def genBinomialForms(guide: Guide, pilot: KSTTree) -> list[tuple[Edge, ...]]:
    """Return the root edges of power laws times sums without coefficients, as ``m1/(m1 + m2)``.

    The data must be in the user's units, since scaling would put coefficients into the sums.

    :param pilot: a tree that already fits the data. Its functions may become factors.
    """
    predictions = pilot.predict(guide.data.X)
    is_allowed = guide.limits.products and guide.limits.powers
    if not (is_allowed and np.isfinite(np.log(np.abs(predictions))).all()):
        return []
    factors = _list_factors(pilot, guide.data.X) if len(pilot.edges) == 1 else []
    factors = [each for each in factors if is_function(each.edge.primitive) and each.values.all()]
    choices = [[], factors][: 1 + bool(factors)]
    return [
        e for each in choices for e in BinomialScreener(guide, predictions, each).find_products()
    ]


def mutShortForm(individual: KSTTree, guide: Guide) -> tuple[KSTTree]:
    """Refit the tree as a product of powers, with one more factor: the best of a random shape.

    The factors of the tree's largest term are kept, and all exponents are fitted anew.
    """
    screener = guide.get_shared(ShortFormScreener)
    factors = _list_factors(individual, guide.data.X[screener.rows])
    factors = [factor for factor in factors if guide.rng.random() < 0.75]
    shape = guide.rng.choice(list_shapes(tuple(guide.limits.pset), True))
    guide.evaluator.effort += guide.config.enumeration_cost
    for edges in screener.screen_factors(shape, factors):
        individual.edges = edges
    return (individual,)


def _may_be_exact(guide: Guide) -> bool:
    """Whether products and powers are allowed, and the target has more than 10 digits."""
    targets = guide.data.y * guide.limits.target_unit
    is_rounded = np.allclose([float(f"{y:.10g}") for y in targets], targets, rtol=1e-15, atol=0)
    return guide.limits.products and guide.limits.powers and not is_rounded


def _list_factors(tree: KSTTree, X: np.ndarray) -> list[Operand]:
    """Return the bases of the factors of the tree's largest term, other than features."""
    term = max(tree.edges, key=lambda edge: sum(1 for _ in edge.walk()))
    bases = (split_power(factor)[0] for factor in get_operands(term, PRODUCT))
    return [
        Operand(base, KSTTree([base]).predict(X))
        for base in bases
        if base.children or is_function(base.primitive)
    ]
