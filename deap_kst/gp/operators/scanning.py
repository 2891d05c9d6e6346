"""Operators that insert an oscillation, a kink or a step, located by a scan of the residual."""

from collections.abc import Callable, Iterable, Iterator
from itertools import combinations

import numpy as np

from deap_kst.gp.candidates import breakpoints, oscillations
from deap_kst.gp.candidates.guide import Guide
from deap_kst.gp.candidates.power_laws import Operand
from deap_kst.gp.candidates.scans import Proposal, ScanProblem
from deap_kst.gp.candidates.short_forms import ShortFormScreener
from deap_kst.primitives.library import ABS, CONSTANT, EXP, HINGE, SAWTOOTH, SIN, STEP
from deap_kst.training.linearisation import Linearisation
from deap_kst.trees import PRODUCT, SUM, Edge, KSTTree
from deap_kst.trees.algebra import is_node, normalise_terms
from deap_kst.trees.edges import apply, plain, power, product_of, sum_of, transform
from deap_kst.trees.program import INPUT, OUTPUT
from deap_kst.trees.sites import (
    Site,
    change_site,
    get_subtree,
    list_factor_sites,
    list_term_sites,
)

# Scanning one argument takes about as long as one training step on this many edges.
_EDGE_STEPS_PER_SCAN = 200

Proposer = Callable[[ScanProblem, Operand, Guide], Proposal | None]
# The terms and the envelope of a ``ScanProblem``.
Basis = tuple[list[Operand], Operand | None]


@np.errstate(all="ignore")
def mutAddOscillation(individual: KSTTree, guide: Guide) -> tuple[KSTTree]:
    """Add a sinusoid or a sawtooth at a random site, or multiply or replace the subtree by one.

    The frequency is the highest peak of the residual's periodogram over a feature, a monomial or
    a subtree. The tree is unchanged unless the wave is expected to shorten the description.
    """
    return _mutate(individual, guide, _list_oscillation_proposers(guide), has_differences=False)


@np.errstate(all="ignore")
def mutAddBreakpoint(individual: KSTTree, guide: Guide) -> tuple[KSTTree]:
    """Add a kink or a step at a random site, or multiply or replace the subtree by one.

    Every threshold is tried on a feature, a subtree or a difference of two, which gives their
    minimum or maximum. The tree is unchanged unless the breakpoint beats a cubic polynomial.
    """
    return _mutate(individual, guide, _list_breakpoint_proposers(guide), has_differences=True)


@np.errstate(all="ignore")
def genScannedForms(guide: Guide) -> list[tuple[Edge, ...]]:
    """Return the root edges of the best wave, kink and step of one feature, where significant.

    A sinusoid is also returned with an exponential envelope, whose rate starts at 0. The best
    power law is returned with a kink in one or two of its features, as in ``c*min(a, b)``.
    """
    data, allows_envelope = guide.data, guide.limits.products and EXP in guide.limits.pset
    profile = data.likelihood.compute_noise_profile(data.y)
    scales = np.sqrt(data.weights) * (profile.min() / profile)
    problem = ScanProblem(data.y * scales, scales)
    features = [_get_feature(guide, j) for j in guide.features]
    roots = []
    for propose in _list_oscillation_proposers(guide) | _list_breakpoint_proposers(guide):
        if best := _select_shortest(propose(problem, x, guide) for x in features):
            roots.append(best.edge)
            if propose is oscillations.propose_sinusoid and allows_envelope:
                roots.append(transform(best.edge, _add_envelope))
    return [*map(normalise_terms, roots), *_generate_kinked_power_laws(guide)]


def _generate_kinked_power_laws(guide: Guide) -> Iterator[tuple[Edge, ...]]:
    """Yield the best power law with a kink in place of one or two of its factors."""
    allows_kinks = breakpoints.propose_kink in _list_breakpoint_proposers(guide)
    if not (allows_kinks and guide.limits.products and guide.limits.powers):
        return
    for law in map(KSTTree, guide.get_shared(ShortFormScreener).screen_factors(None)):
        if 1 < len(law.features) <= guide.config.scanned_argument_count:
            features = [_get_feature(guide, j) for j in law.features]
            arguments = features + [_subtract(a, b, guide) for a, b in combinations(features, 2)]
            tree, site, propose = guide.linearise(law), Site(OUTPUT, 1), breakpoints.propose_kink
            if edges := _scan_site(tree, site, _pose_replacement, propose, arguments, guide):
                yield edges


def _mutate(
    individual: KSTTree, guide: Guide, proposers: dict[Proposer, float], has_differences: bool
) -> tuple[KSTTree]:
    if not proposers:
        return (individual,)
    tree, rng, prior = guide.linearise(individual), guide.rng, guide.config.prior
    (propose,) = rng.choices(list(proposers), list(map(prior.compute_odds, proposers.values())))
    actions = [_pose_addition, _pose_replacement, *[_pose_product] * guide.limits.products]
    pose = rng.choice(actions)
    list_sites = list_term_sites if pose is _pose_addition else list_factor_sites
    site = rng.choice(list_sites(tree.program))
    arguments = _draw_arguments(tree, site, guide, has_differences)
    if edges := _scan_site(tree, site, pose, propose, arguments, guide):
        individual.edges = edges
    return (individual,)


def _scan_site(
    tree: Linearisation,
    site: Site,
    pose: Callable[[Linearisation, Site, Operand, Guide], Basis],
    propose: Proposer,
    arguments: list[Operand],
    guide: Guide,
) -> tuple[Edge, ...] | None:
    """Return the root's edges with the best proposal over ``arguments``, if there is one."""
    scales = tree.slopes[site][: len(guide.data)]
    target = scales * tree.values[site][: len(scales)] + tree.residual[: len(scales)]
    guide.evaluator.charge(_EDGE_STEPS_PER_SCAN * len(arguments))
    if not target @ target < np.inf:
        return None
    best = _select_shortest(
        propose(ScanProblem(target, scales, *pose(tree, site, each, guide)), each, guide)
        for each in arguments
    )
    return change_site(tree.program, site, lambda _: best.edge) if best else None


def _select_shortest(proposals: Iterable[Proposal | None]) -> Proposal | None:
    return min(filter(None, proposals), key=lambda each: each.length, default=None)


def _pose_addition(tree: Linearisation, site: Site, _: Operand, guide: Guide) -> Basis:
    """Keep the subtree's terms, each with a new weight."""
    terms = _split_subtree(tree, site, SUM, guide)
    return [term for term in terms if term.edge.primitive is not CONSTANT], None


def _pose_product(tree: Linearisation, site: Site, _: Operand, guide: Guide) -> Basis:
    """Keep the subtree as the envelope."""
    return [], _get_operand(tree, site, guide)


def _pose_replacement(tree: Linearisation, site: Site, argument: Operand, guide: Guide) -> Basis:
    """Keep only the subtree's factors that do not depend on the argument's features."""
    features = set(KSTTree([argument.edge]).features)
    factors = [
        factor
        for factor in _split_subtree(tree, site, PRODUCT, guide)
        if features.isdisjoint(KSTTree([factor.edge]).features)
    ]
    if not factors or not guide.limits.products:
        return [], None
    edges, values, _ = zip(*factors, strict=True)
    return [], Operand(product_of(*edges), np.prod(values, axis=0))


def _split_subtree(tree: Linearisation, site: Site, op: str, guide: Guide) -> list[Operand]:
    """Return the operands of the subtree if it is an ``op`` node, and otherwise the subtree."""
    sites = [site]
    if is_node(get_subtree(tree.program, site), op):
        parents = enumerate(tree.program.parents)
        sites = [Site(OUTPUT, index) for index, parent in parents if index and parent == site.edge]
    return [_get_operand(tree, each, guide) for each in sites]


def _draw_arguments(
    tree: Linearisation, site: Site, guide: Guide, has_differences: bool
) -> list[Operand]:
    """Draw features, subtrees, monomials and differences, by their odds, without replacement."""
    rng, prior, count = guide.rng, guide.config.prior, guide.config.scanned_argument_count
    chosen = rng.sample(guide.features, min(len(guide.features), count))
    features = [_get_feature(guide, j) for j in chosen]
    x, other = features[0], rng.choice(features)
    inputs = [each for each in list_term_sites(tree.program) if each.side == INPUT]
    subtrees = [
        _get_operand(tree, each, guide)._replace(cost=x.cost + prior.repetition)
        for each in dict.fromkeys([site, rng.choice(inputs or [site])])
    ]
    options = [*features, *subtrees]
    if has_differences:
        pairs = *combinations(features, 2), (subtrees[0], x)
        options += [_subtract(a, b, guide) for a, b in pairs]
    for exponent in [1.0, -1.0][: 1 + guide.limits.powers] if guide.limits.products else ():
        edge, cost = product_of(x.edge, power(other.edge, exponent)), 2 * x.cost + prior.product
        options.append(Operand(edge, x.values * other.values**exponent, cost))
    options.sort(key=lambda each: rng.expovariate(prior.compute_odds(each.cost)))
    return [each for each in options[:count] if 1e-9 < np.ptp(each.values) < 1e100]


def _subtract(first: Operand, second: Operand, guide: Guide) -> Operand:
    edge, cost = sum_of(first.edge, second.edge.scaled(-1.0)), first.cost + second.cost
    return Operand(edge, first.values - second.values, cost + guide.config.prior.sum)


def _get_feature(guide: Guide, feature: int) -> Operand:
    cost = guide.config.prior.compute_code_length(plain(feature), guide.data.X.shape[1])
    return Operand(plain(feature), guide.data.X[:, feature], cost)


def _get_operand(tree: Linearisation, site: Site, guide: Guide) -> Operand:
    return Operand(get_subtree(tree.program, site), tree.values[site][: len(guide.data)])


def _add_envelope(edge: Edge) -> Edge:
    if edge.primitive is not SIN:
        return edge
    feature = KSTTree([edge]).features[0]
    return product_of(edge, apply(EXP, plain(feature).weighted(0.0)))


def _list_oscillation_proposers(guide: Guide) -> dict[Proposer, float]:
    """Return the proposers that the primitive set allows, with their code lengths."""
    prior, primitives = guide.config.prior, guide.limits.pset.primitives
    proposers: dict[Proposer, float] = {}
    if SIN in primitives:
        proposers[oscillations.propose_sinusoid] = prior.get_function_cost(SIN)
        proposers[oscillations.propose_modulated_sinusoid] = (
            prior.get_function_cost(SIN) + prior.nesting
        )
    if SAWTOOTH in primitives:
        proposers[oscillations.propose_sawtooth] = prior.get_function_cost(SAWTOOTH)
    return proposers


def _list_breakpoint_proposers(guide: Guide) -> dict[Proposer, float]:
    prior, primitives = guide.config.prior, guide.limits.pset.primitives
    proposers: dict[Proposer, float] = {}
    if kinks := [p for p in (HINGE, ABS) if p in primitives]:
        proposers[breakpoints.propose_kink] = min(map(prior.get_function_cost, kinks))
    if STEP in primitives:
        proposers[breakpoints.propose_step] = prior.get_function_cost(STEP)
    return proposers
