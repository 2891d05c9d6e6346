"""Mutations that keep a tree a readable sum of small terms."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from deap_kst.constraints.readability import MAX_TERM_NODES, MAX_TERMS, is_function, measure_edge
from deap_kst.gp.candidates.feature_shapes import FeatureShapes
from deap_kst.gp.candidates.guide import Guide
from deap_kst.primitives.library import CONSTANT
from deap_kst.training.linearisation import Linearisation
from deap_kst.trees import Edge, KSTTree
from deap_kst.trees.algebra import normalise_terms
from deap_kst.trees.edges import WEIGHT, constant, product_of, sum_of
from deap_kst.trees.program import INPUT, OUTPUT
from deap_kst.trees.sites import ROOT, Site, change_site, list_term_sites

# About the SymPy nodes that join a shape to a term: a sum, a constant, a product and a weight.
_JOINING_NODES = 4
# The optimiser's steps between two changes of one mutation.
_INTERMEDIATE_STEPS = 3


class _Insertion(NamedTuple):
    """A way to add ``weight * shape + offset`` to a tree.

    :ivar effect: the weighted derivative of the tree's output by that addition.
    :ivar free_nodes: how many more nodes the term that receives it may have.
    :ivar added_nodes: the nodes that it adds beside the shape's.
    :ivar features: those that the shape may have; None allows any.
    """

    effect: np.ndarray
    free_nodes: int
    added_nodes: int
    allows_function: bool
    features: set[int] | None
    build: Callable[[Edge], tuple[Edge, ...]]


@np.errstate(all="ignore")
def mutAddShape(individual: KSTTree, guide: Guide) -> tuple[KSTTree]:
    """Add the shape of one feature that gains most for its size; or several, one after another.

    The shape is a power, a logarithm, a threshold, a saturation or a bump. It becomes a new term,
    a new term's second factor, or part of an existing term. Training then moves its location
    and width. No term grows beyond 25 nodes, and no function is put inside another.
    """
    for step in range(guide.rng.randint(1, guide.config.max_shape_steps)):
        if step:
            guide.evaluator.train(individual, _INTERMEDIATE_STEPS)
        if not _add_best_shape(individual, guide):
            break
    return (individual,)


@np.errstate(all="ignore")
def mutSwapTerm(individual: KSTTree, guide: Guide) -> tuple[KSTTree]:
    """Replace a term or a factor that explains little by the best shapes for what it leaves."""
    tree = guide.linearise(individual)
    program, numbers = tree.program, tree.program.locate_numbers()
    scores = program.numbers[program.free] ** 2 / (tree.covariance().diagonal() + 1e-300)
    removable = [
        (score / (program.sizes[index] + 1), index)
        for score, (index, position) in zip(scores, (numbers[k] for k in program.free), strict=True)
        if position == 0
        and program.edges[index].primitive is not CONSTANT
        and len(program.edges[program.parents[index]].children) > 1
        and not program.is_factor(index)
    ]
    if removable:
        _, index = guide.rng.choice(sorted(removable)[: guide.config.swapped_term_count])
        mean = constant(float(tree.values[OUTPUT, index].mean()))
        individual.edges = normalise_terms(program.replace({index: mean}))
        guide.evaluator.train(individual, _INTERMEDIATE_STEPS)
        _add_best_shape(individual, guide)
    return (individual,)


def _generate_insertions(
    tree: Linearisation, shapes: FeatureShapes, guide: Guide
) -> Iterator[_Insertion]:
    program, order = tree.program, guide.limits.max_interaction_order
    # For each edge: the root's term that holds it, and whether a function does.
    term_indices, is_enclosed = [0], [False]
    for index, parent in enumerate(program.parents[1:], 1):
        term_indices.append(term_indices[parent] if parent else index)
        is_enclosed.append(is_enclosed[parent] or is_function(program.edges[parent].primitive))
    sizes = {k: measure_edge(program.edges[k])[0] if k else 0 for k in set(term_indices)}
    free_nodes = [MAX_TERM_NODES - sizes[k] for k in term_indices]

    def restrict_features(term: Edge) -> set[int] | None:
        return term.features if order and len(term.features) >= order else None

    def add_term(site: Site, shape: Edge) -> tuple[Edge, ...]:
        return change_site(program, site, lambda u: sum_of(u.scaled(1), shape, constant(0.0)))

    def add_factor(site: Site, shape: Edge) -> tuple[Edge, ...]:
        one = constant(1.0, pinned=True)
        return change_site(program, site, lambda u: product_of(u, sum_of(one, shape)))

    def add_product(factor: Edge, shape: Edge) -> tuple[Edge, ...]:
        product = product_of(factor.weighted(1.0, pinned=True), sum_of(shape, constant(0.0)))
        return change_site(program, ROOT, lambda u: sum_of(u, product))

    has_room = len(program.edges[0].children) < MAX_TERMS
    for site in list_term_sites(program)[0 if has_room else 1 :]:
        edge = program.edges[site.edge]
        is_argument = site.side == INPUT and is_function(edge.primitive)
        # A sum with a constant already has half of the joining nodes.
        is_sum = any(child.primitive is CONSTANT for child in edge.children)
        added = _JOINING_NODES // 2 if is_sum else _JOINING_NODES + 2 * bool(edge.pinned & WEIGHT)
        allows_function = not (is_argument or is_enclosed[site.edge])
        features = restrict_features(program.edges[term_indices[site.edge]]) if site.edge else None
        if features or (order and (site.side == INPUT or not allows_function)):
            # Each factor and each argument stays a function of one feature.
            features = edge.features
        free, build = free_nodes[site.edge] - added, partial(add_term, site)
        yield _Insertion(tree.slopes[site], free, added, allows_function, features, build)
    if not guide.limits.products:
        return
    factors = [
        guide.rng.randrange(len(shapes.edges)) for _ in range(guide.config.shape_factor_count)
    ]
    parents = [(shapes.edges[k], shapes.values[k]) for k in factors]
    for index, edge in enumerate(program.edges):
        is_term, site = program.parents[index] == 0, Site(OUTPUT, index)
        if is_term and edge.primitive is not CONSTANT:
            effect, free = tree.slopes[site] * tree.values[site], free_nodes[index] - _JOINING_NODES
            features, build = restrict_features(edge), partial(add_factor, site)
            yield _Insertion(effect, free, _JOINING_NODES, True, features, build)
        if program.is_factor(index) and program.parents[program.parents[index]] == 0:
            parents.append((edge, tree.values[site]))
    for factor, values in parents if has_room else ():
        added = measure_edge(factor)[0] + _JOINING_NODES
        effect, features = tree.slopes[ROOT] * values, restrict_features(factor)
        build = partial(add_product, factor)
        yield _Insertion(effect, MAX_TERM_NODES - added, added, True, features, build)


def _add_best_shape(individual: KSTTree, guide: Guide) -> bool:
    """Insert the best shape at the best of some sites, and return whether any gains enough."""
    tree, config = guide.linearise(individual), guide.config
    shapes = guide.get_shared(FeatureShapes)
    if not (insertions := list(_generate_insertions(tree, shapes, guide))):
        return False
    insertions = guide.rng.sample(insertions, min(len(insertions), config.screened_site_count))
    effects, free_nodes, added_nodes, allows_function = (
        np.array(column) for column in list(zip(*insertions, strict=True))[:4]
    )
    residuals, fractions = tree.compute_weighted_residuals(effects)
    variances = fractions @ shapes.squares.T * (1 + 1e-8) - (fractions @ shapes.values.T) ** 2
    costs = shapes.sizes + added_nodes[:, None] + config.term_complexity_offset
    is_allowed = shapes.sizes <= free_nodes[:, None]
    is_allowed &= allows_function[:, None] | ~shapes.is_function
    for row, insertion in zip(is_allowed, insertions, strict=True):
        if insertion.features is not None:
            row &= np.isin(shapes.features, list(insertion.features))
    matches = (residuals @ shapes.values.T) ** 2 / variances / costs
    matches = np.where(is_allowed & (matches < np.inf), matches, -1.0)
    count = min(config.min_score_test_count, matches.size)
    shortlist = np.argpartition(matches, -count, axis=None)[-count:]
    sites, indices = np.divmod(shortlist, len(shapes.edges))
    gains = tree.gains(effects, sites, shapes.values[indices]) / costs[sites, indices]
    gains[~is_allowed[sites, indices]] = -1.0
    guide.evaluator.charge(len(shapes.edges))
    if not gains[best := gains.argmax()] >= guide.least_gain * (tree.residual @ tree.residual):
        return False
    individual.edges = insertions[sites[best]].build(shapes.edges[indices[best]].weighted(0.0))
    return True
