"""Add a term with a fitted coefficient to one base of a product, as in ``sqrt(1 + u**2 + c*t)``.

One Gauss-Newton step from ``c = 0`` screens every term in every base, by matrix products.
"""

from collections.abc import Callable

import numpy as np

from deap_kst.dimensional.expressions import ExpressionTable
from deap_kst.dimensional.products import Product, ProductSpace, convert_to_single, normalise_rows
from deap_kst.trees import Edge
from deap_kst.trees.edges import constant, power, sum_of

_TERMS_PER_SITE, _LINE_SEARCH_STEPS = 2, 4
# Single precision does not resolve a smaller part of a column that is orthogonal to the product.
_MIN_REMAINDER = 1e-4


Site = tuple[Product, int | None]
"""A product, and the position of one of its factors; ``None`` for a new one, whose base is 1."""


def insert_terms(
    space: ProductSpace, sites: list[Site], terms: ExpressionTable, count: int
) -> list[Edge]:
    """Return the ``count`` best edges with one of ``terms`` at a site, without their constant."""
    if not (sites and len(terms)):
        return []
    bases, powers = np.ones((len(sites), len(space.goal))), np.ones(len(sites))
    for index, (product, position) in enumerate(sites):
        if position is not None:
            factor = product.factors[position]
            bases[index] = space.library.bases.values[space.base_indices[factor]]
            powers[index] = space.powers[factor]
    values = space.evaluate([product for product, _ in sites])
    costs = space.compute_costs([product for product, _ in sites])
    derivatives = values / bases * powers[:, None]
    losses = _estimate_losses(space.goal, values, derivatives, terms.values)
    losses *= space.compute_loss_factors(terms.costs)
    # Each site keeps its own best terms: the linearisation is too rough to compare sites.
    columns = _find_smallest_columns(losses, min(_TERMS_PER_SITE, len(terms)))
    rows = np.tile(np.arange(len(sites)), len(columns) // len(sites))
    values, derivatives, bases = values[rows], derivatives[rows], bases[rows]
    powers, costs = powers[rows], costs[rows]

    tangents = derivatives * terms.values[columns]
    overlaps, weights = np.vecdot(values, tangents), values @ space.goal
    remainders = tangents - overlaps[:, None] * values
    slopes = remainders @ space.goal / np.vecdot(remainders, remainders)
    steps, relative_terms = slopes / (weights - slopes * overlaps), terms.values[columns] / bases

    def compute_lengths(fractions: np.ndarray) -> np.ndarray:
        ratios = 1 + (steps * fractions)[:, None] * relative_terms
        return space.compute_residual_lengths(normalise_rows(values * ratios ** powers[:, None]))

    fractions, lengths = _search_line(compute_lengths, len(steps))
    steps, lengths = steps * fractions, lengths + costs + terms.costs[columns]

    edges = []
    for k in np.argsort(lengths)[: min(count, np.isfinite(lengths).sum())]:
        (product, position), base = sites[rows[k]], constant(1.0, pinned=True)
        if position is not None:
            base = space.build_base(product.factors[position])
            product = product.remove_factor(position)
        term = terms.build_edge(int(columns[k])).scaled(float(steps[k]))
        edges.append(space.build_edge(product, power(sum_of(base, term), float(powers[k]))))
    return edges


def _estimate_losses(
    goal: np.ndarray, values: np.ndarray, derivatives: np.ndarray, terms: np.ndarray
) -> np.ndarray:
    """Return the loss of regressing ``goal`` on ``values[i]`` and ``derivatives[i] * terms[k]``."""
    residuals = goal - (values @ goal)[:, None] * values
    rows, columns = convert_to_single(derivatives), convert_to_single(terms).T
    remainders = rows**2 @ columns**2
    remainders *= 1 + _MIN_REMAINDER
    remainders -= ((rows * values.astype(np.float32)) @ columns) ** 2
    gains = ((rows * residuals.astype(np.float32)) @ columns) ** 2 / remainders
    return np.abs(np.vecdot(residuals, residuals).astype(np.float32)[:, None] - gains)


def _find_smallest_columns(losses: np.ndarray, count: int) -> np.ndarray:
    """Return the index of each row's minimum, then that of each second smallest, and so on."""
    losses[np.isnan(losses)] = np.inf
    columns = []
    for _ in range(count):
        columns.append(losses.argmin(axis=1))
        losses[np.arange(len(losses)), columns[-1]] = np.inf
    return np.concatenate(columns)


def _search_line(
    compute_lengths: Callable[[np.ndarray], np.ndarray], count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each step's best fraction and its length: a full step can leave a root's domain."""
    fractions = np.full(count, 0.8)
    lengths = compute_lengths(fractions)
    for width in 0.25 * 0.5 ** np.arange(_LINE_SEARCH_STEPS):
        for trials in fractions - width, fractions + width:
            trial_lengths = compute_lengths(trials)
            fractions = np.where(trial_lengths < lengths, trials, fractions)
            lengths = np.minimum(lengths, trial_lengths)
    return fractions, lengths
