"""Enumerate short dimensionally consistent formulas, in the user's variables."""

from collections.abc import Callable

import numpy as np

from deap_kst.constraints.limits import Limits
from deap_kst.constraints.pi_groups import PiGroups
from deap_kst.dimensional.beam_search import BeamSearch
from deap_kst.dimensional.library import DimensionlessLibrary
from deap_kst.dimensional.monomial_sums import enumerate_monomial_sums
from deap_kst.dimensional.noise import estimate_noise_profile
from deap_kst.dimensional.prior import DimensionalPrior
from deap_kst.dimensional.products import Product, ProductSpace
from deap_kst.dimensional.term_insertion import Site, insert_terms
from deap_kst.objectives.dataset import Dataset
from deap_kst.simplification.pruning import find_smallest_variable_term
from deap_kst.training.scoring import DescriptionLength, select_shortest
from deap_kst.trees import Edge, KSTTree
from deap_kst.trees.algebra import normalise, normalise_terms
from deap_kst.trees.factoring import shorten_products
from deap_kst.trees.rewrites import fix_scales

_MAX_GROUP_COUNT, _TREE_COUNT = 12, 10
_START_COUNT, _PRODUCT_COUNT, _INSERTION_COUNT = 20, 6, 4
_SHORT_MONOMIAL_COUNT, _SHORT_BINOMIAL_COUNT = 2, 250


@np.errstate(all="ignore")
def enumerate_consistent_trees(
    groups: PiGroups,
    data: Dataset,
    limits: Limits,
    prior: DimensionalPrior,
    stop: Callable[[], bool] = lambda: False,
) -> list[KSTTree]:
    """Return the best short formulas, trained and best first.

    The first pass takes the noise as additive. A second follows if its residuals refute that.

    :param stop: once it returns true, the remaining stages are skipped.
    """
    varying = groups.list_varying_groups(data.X)
    if not 0 < len(varying) <= _MAX_GROUP_COUNT or not data.y.any():
        return []
    library = DimensionlessLibrary(varying, data.X, limits.pset, prior)

    def run_pass(noise_profile: np.ndarray, earlier_trees: list[KSTTree]) -> list[KSTTree]:
        weighted = Dataset(data.X, data.y, data.weights / noise_profile**2, "squared")
        weighted.effective_sample_size = len(data)  # the weights are precisions, not frequencies
        arguments = weighted.X, weighted.y, np.sqrt(weighted.weights)
        trees = enumerate_monomial_sums(groups, *arguments)
        if not stop():
            space = ProductSpace(library, *arguments)
            trees += _enumerate_products(space, groups.get_monomial_exponents())
        criterion = DescriptionLength(
            weighted, weighted.likelihood, prior=prior, is_feasible=limits
        )
        trees = [criterion.train(_fix_scales(tree), weighted) for tree in [*earlier_trees, *trees]]
        scores = select_shortest([criterion.measure(tree, weighted) for tree in trees], _TREE_COUNT)
        return [each.tree for each in scores if each.description_length < np.inf]

    if trees := run_pass(np.ones(len(data)), []):
        profile = estimate_noise_profile(trees[0].predict(data.X), data.y, data.weights)
        if np.ptp(profile) and not stop():
            trees = run_pass(profile, trees)
    return trees


def _fix_scales(tree: KSTTree) -> KSTTree:
    return KSTTree(normalise_terms(fix_scales(tree.root, find_smallest_variable_term)))


def _enumerate_products(space: ProductSpace, origin: np.ndarray) -> list[KSTTree]:
    """Return the best products. ``origin`` has the exponents of one consistent monomial."""
    library, prior = space.library, space.library.prior
    exponents = np.vstack([origin, origin + library.exponents]).round(9)
    order = np.argsort(prior.compute_monomial_lengths(exponents), kind="stable")
    monomials = [Product(tuple(row)) for row in exponents[order[:_START_COUNT]].tolist()]
    products = BeamSearch(space).find_products(monomials)
    edges = [space.build_edge(product) for product in products]
    sites = _list_sites(space, products, monomials[:_SHORT_MONOMIAL_COUNT])
    inserted = insert_terms(space, sites, library.extend_terms(edges), _INSERTION_COUNT)
    return _fit_constant_factors(space, [*edges[:_PRODUCT_COUNT], *inserted])


def _list_sites(space: ProductSpace, beam: list[Product], monomials: list[Product]) -> list[Site]:
    """Return the sites of the beam, and those of short forms ``monomial*(1 ± u)**p``.

    Such a form may fit badly until it has its last term, so the beam would not keep it.
    """
    sites = [(each, k) for each in beam for k in (None, *range(len(each.factors)))]
    is_binomial = space.library.is_monomial_sum[space.base_indices]
    is_binomial &= np.isfinite(space.factors).all(axis=1)
    binomials = np.flatnonzero(is_binomial)[:_SHORT_BINOMIAL_COUNT].tolist()
    return sites + [(each.multiply_factor(k), 0) for each in monomials for k in binomials]


def _fit_constant_factors(space: ProductSpace, edges: list[Edge]) -> list[KSTTree]:
    """Return each edge times its best constant, and times ±1 if that is the nearest integer."""
    X, y, row_scales = space.X, space.y, space.row_scales
    trees, positive = [], np.flatnonzero(X.min(axis=0) > 0).tolist()
    for edge in edges:
        values = KSTTree([edge]).predict(X) * row_scales
        if not np.isfinite(weight := float(values @ (y * row_scales) / (values @ values))):
            continue
        shortened = shorten_products(normalise(edge), positive)
        forms = [shortened.scaled(weight)]
        forms += [shortened.scaled(float(round(weight)), exactly=True)] * (abs(round(weight)) == 1)
        trees += [KSTTree(normalise_terms(form)) for form in forms]
    return trees
