"""Mutations that add a term or a factor, chosen by its correlation with the residual.

Each screens batches of candidates at many sites and takes the one with the highest predicted gain
per unit of complexity. The insertion is *neutral*: it has a weight or an exponent of 0, so the
child starts from its parent's loss.
"""

import numpy as np

from deap_kst.gp.candidates.guide import Guide
from deap_kst.gp.candidates.terms import Terms
from deap_kst.primitives.library import EXP, IDENTITY, POWER
from deap_kst.training.linearisation import Linearisation
from deap_kst.trees import Edge, KSTTree
from deap_kst.trees.edges import apply, constant, plain, power, product_of, sum_of
from deap_kst.trees.sites import Site, change_site, list_factor_sites, list_term_sites

# Screening one term takes about as long as one training step on this many edges.
_EDGE_STEPS_PER_TERM = 2


@np.errstate(all="ignore")
def mutAddTerm(individual: KSTTree, guide: Guide) -> tuple[KSTTree]:
    """Replace a subtree ``u`` by ``u + 0*term + 0``."""
    tree = guide.loosen(individual)
    terms = guide.term_sampler.draw(tree, guide.config.screened_batch_count)
    if best := _find_best_term(guide, tree, terms, as_factor=False):
        site, term = best
        added = _maybe_free_exponents(term, guide).weighted(0.0), constant(0.0)
        individual.edges = change_site(tree.program, site, lambda u: sum_of(u.scaled(1), *added))
    return (individual,)


@np.errstate(all="ignore")
def mutAddFactor(individual: KSTTree, guide: Guide) -> tuple[KSTTree]:
    """Multiply a subtree by ``1 + 0*term``, by a power of that, or by ``exp(0*term)``."""
    tree, rng = guide.loosen(individual), guide.rng
    terms = guide.term_sampler.draw(tree, guide.config.screened_batch_count)
    if best := _find_best_term(guide, tree, terms, as_factor=True):
        site, term = best
        term, variate = _maybe_free_exponents(term, guide).weighted(0.0), rng.random()
        factor = sum_of(constant(1.0), term)
        if variate < 0.15 and EXP in guide.limits.pset.primitives:
            factor = apply(EXP, term)
        elif variate < 0.6 and guide.limits.powers:
            factor = power(factor, rng.choice((-1, -1, -1, -0.5, 0.5, -2, 2)), rng.random() < 0.5)
        individual.edges = change_site(tree.program, site, lambda u: product_of(u, factor))
    return (individual,)


@np.errstate(all="ignore")
def mutAddPower(individual: KSTTree, guide: Guide) -> tuple[KSTTree]:
    """Multiply a subtree by ``term**0``, for a positive term."""
    tree = guide.loosen(individual)
    if best := _find_best_term(
        guide, tree, guide.term_sampler.draw_logarithms(tree), as_factor=True
    ):
        site, term = best
        factor = power(term, 0.0, pinned=False)
        individual.edges = change_site(tree.program, site, lambda u: product_of(u, factor))
    return (individual,)


def mutPowerLaw(individual: KSTTree, guide: Guide) -> tuple[KSTTree]:
    """Multiply a subtree by ``x**0`` for many features at once, with free exponents."""
    program = guide.loosen(individual).program
    site, power_law = guide.rng.choice(list_factor_sites(program)), guide.power_law()
    individual.edges = change_site(program, site, lambda subtree: product_of(subtree, power_law))
    return (individual,)


@np.errstate(all="ignore")
def mutAddPlane(individual: KSTTree, guide: Guide) -> tuple[KSTTree]:
    """Add ``0*x`` for the most promising features at once, with free coefficients."""
    tree = guide.loosen(individual)
    site = guide.rng.choice(list_term_sites(tree.program))
    gains = tree.gains(tree.slopes[site][None], [0], guide.data.columns)
    features = np.argsort(-gains)[: guide.rng.randint(2, guide.config.max_term_features)].tolist()
    added = *(plain(feature).weighted(0.0) for feature in features), constant(0.0)
    individual.edges = change_site(
        tree.program, site, lambda subtree: sum_of(subtree.scaled(1), *added)
    )
    return (individual,)


def mutRelease(individual: KSTTree, guide: Guide) -> tuple[KSTTree]:
    """Make every fixed exponent of the tree trainable if its base is positive."""
    individual.edges = guide.linearise(individual, release=True).program.edges[0].children
    return (individual,)


def _find_best_term(
    guide: Guide, tree: Linearisation, terms: Terms, as_factor: bool
) -> tuple[Site, Edge] | None:
    """Return the site and term with the highest gain per complexity, or None if it is too low."""
    config = guide.config
    sites = (list_factor_sites if as_factor else list_term_sites)(tree.program)
    sites = guide.rng.sample(sites, min(config.screened_site_count, len(sites)))
    rows = tuple(zip(*sites, strict=True))
    effects = tree.slopes[rows] * tree.values[rows] if as_factor else tree.slopes[rows]
    costs = terms.batch.costs + config.term_complexity_offset
    matches = terms.compute_matches(effects) / costs
    count = max(config.score_test_elements // effects.shape[1], config.min_score_test_count)
    count = min(count, matches.size)
    shortlist = np.argpartition(matches, -count, axis=None)[-count:]
    site_indices, term_indices = np.divmod(shortlist, len(terms))
    gains = (
        tree.gains(effects, site_indices, terms.compute_values(term_indices)) / costs[term_indices]
    )
    guide.evaluator.charge(_EDGE_STEPS_PER_TERM * len(terms))
    best = gains.argmax()
    if gains[best] < guide.least_gain * (tree.residual @ tree.residual):
        return None
    return sites[site_indices[best]], terms.build(term_indices[best])


def _maybe_free_exponents(term: Edge, guide: Guide) -> Edge:
    """With probability ``free_exponents_pb``, multiply ``term`` by a neutral power law."""
    is_allowed = guide.limits.powers and guide.limits.products
    if not (is_allowed and guide.rng.random() < guide.config.free_exponents_pb):
        return term
    if term.primitive in (IDENTITY, POWER) or not term.children:
        return product_of(term, guide.power_law())
    argument, *shift = term.children[0].children or term.children
    return term.with_children([product_of(argument, guide.power_law()), *shift])
