"""Enumerate dimensionally consistent formulas of the form ``(c1*m1 + c2*m2 + ...)**p``.

Few short monomials have the dimension of ``y**(1/p)``, and the coefficients are linear in that
power of the target. A beam search over subsets therefore covers laws such as ``1/(1 - v/c)`` and
``sqrt(a**2 + b**2)`` in the user's variables, where they are shorter than in any basis of groups.
"""

from collections.abc import Iterator

import numpy as np

from deap_kst.constraints.pi_groups import PiGroups
from deap_kst.trees import Edge, KSTTree
from deap_kst.trees.algebra import normalise_terms
from deap_kst.trees.edges import constant, plain, power, product_of, sum_of

# The plain sum is first, as the pilot estimate for the others.
_OUTER_EXPONENTS = 1.0, -1.0, 0.5, -0.5, 2.0, -2.0
_MONOMIAL_COUNT, _MAX_TERM_COUNT, _BEAM_WIDTH, _RESULTS_PER_SIZE = 250, 4, 60, 2
_MAX_GROUP_COUNT, _MAX_LATTICE_STEPS = 12, 8
# A power is linearised at no less than this fraction of the target's root mean square.
_MIN_RELATIVE_PILOT = 0.1


@np.errstate(all="ignore")
def enumerate_monomial_sums(
    groups: PiGroups, X: np.ndarray, y: np.ndarray, row_scales: np.ndarray
) -> list[KSTTree]:
    """Return the best sums for each outer exponent and term count, near their optimum.

    :param row_scales: the reciprocal of each row's noise, up to a common factor.
    """
    exponents = np.zeros((X.shape[1] + 1, X.shape[1]))
    exponents[:, list(groups.repeating)] = groups.exponents
    steps = np.eye(X.shape[1]) - exponents[:-1]
    steps = steps[np.ptp(groups.transform(X)[0], axis=0) > 0]
    if not 0 < len(steps) <= _MAX_GROUP_COUNT or not y.any():
        return []
    sign, unit = np.copysign(1.0, y.sum()), np.abs(y).max()
    target, trees = sign * y / unit, []
    floor, pilot = _MIN_RELATIVE_PILOT * np.sqrt(np.mean(target**2)), target
    for p in _OUTER_EXPONENTS:
        monomials = _list_monomials(exponents[-1] / p, steps)
        # Linearising at the best plain sum, and not at the noisy target, avoids a bias.
        center = np.where(np.abs(pilot) > floor, pilot, np.copysign(floor, pilot))
        center = center if abs(p) == 1 else np.abs(center)
        scales = row_scales * p * center ** (1 - 1 / p)
        goal = row_scales * (target + (p - 1) * center)
        columns = np.prod(X ** monomials[:, None], axis=2) * scales
        norms = np.linalg.norm(columns, axis=1)
        usable = np.flatnonzero((norms > 0) & (norms < np.inf))
        monomials, norms = monomials[usable], norms[usable]
        columns, costs = columns[usable] / norms[:, None], _compute_costs(monomials)
        min_error = np.inf
        for subset in _search_subsets(columns, goal / np.linalg.norm(goal), costs):
            solution = np.linalg.lstsq(columns[subset].T, goal)[0]
            fitted = solution @ columns[subset]
            if p == 1 and (error := float(np.linalg.norm(fitted - goal))) < min_error:
                pilot, min_error = fitted / row_scales, error
            if np.isfinite(coefficients := solution / norms[subset]).all():
                edge = _build_edge(monomials[subset], coefficients, p).scaled(float(sign * unit))
                trees.append(KSTTree(normalise_terms(edge)))
    return trees


def _compute_costs(exponents: np.ndarray) -> np.ndarray:
    """Return about the code length, in nats, of each monomial along the last axis."""
    return (2.0 * (exponents != 0) + np.abs(exponents) + 2.0 * (exponents % 1 != 0)).sum(axis=-1)


def _list_monomials(start: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Return the cheapest exponent vectors that are ``start`` plus whole multiples of ``steps``."""
    moves, kept = np.vstack([steps, -steps, 0 * start]), start[None]
    for _ in range(_MAX_LATTICE_STEPS):
        reached = (kept[:, None] + moves).reshape(-1, len(start)).round(9)
        # A projection on an irrational direction finds duplicates faster than comparing rows.
        keys = reached @ np.sqrt(np.log(np.arange(len(start)) + 2.0))
        reached = reached[np.unique(keys.round(6), return_index=True)[1]]
        kept = reached[np.argsort(_compute_costs(reached), kind="stable")[:_MONOMIAL_COUNT]]
    return kept


def _search_subsets(
    columns: np.ndarray, goal: np.ndarray, costs: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield the best subsets of each size from 2. ``columns`` and ``goal`` have unit norms."""
    gram, projections = columns @ columns.T, columns @ goal
    beam = np.arange(len(columns))[:, None]
    for size in range(2, min(_MAX_TERM_COUNT, len(columns), len(goal) // 3) + 1):
        inverses = np.linalg.pinv(gram[beam[:, :, None], beam[:, None]], hermitian=True)
        solutions = np.einsum("bij,bj->bi", inverses, projections[beam])
        remainders = 1 - (gram[beam] * (inverses @ gram[beam])).sum(axis=1)
        gains = (projections - np.einsum("bi,bin->bn", solutions, gram[beam])) ** 2 / remainders
        losses = 1 - (solutions * projections[beam]).sum(axis=1)[:, None] - gains
        lengths = len(goal) / 2 * np.log(np.maximum(losses, 1e-12))
        # Terms share most of their factors, which are written once.
        lengths += (costs[beam].sum(axis=1)[:, None] + costs) / size
        lengths[~(remainders > 1e-9) | np.isnan(lengths)] = np.inf
        order = np.argsort(lengths, axis=None)[: size * _BEAM_WIDTH]
        parents, added = np.unravel_index(order[lengths.flat[order] < np.inf], lengths.shape)
        if not len(added):
            return
        beam = np.sort(np.column_stack([beam[parents], added]), axis=1)
        beam = beam[np.sort(np.unique(beam, axis=0, return_index=True)[1])][:_BEAM_WIDTH]
        yield from beam[:_RESULTS_PER_SIZE]


def _build_edge(monomials: np.ndarray, coefficients: np.ndarray, exponent: float) -> Edge:
    """Return the power of the sum, with the common factor that gives the shortest formula."""

    def build_monomial(exponents: np.ndarray) -> Edge:
        factors = (power(plain(j), p) for j, p in enumerate(exponents.tolist()) if p)
        return product_of(constant(1.0, pinned=True), *factors)

    choices = np.vstack([0 * monomials[0], monomials])[:, :, None]
    costs = _compute_costs(choices * exponent)
    costs += sum(_compute_costs(row[:, None] - choices) for row in monomials)
    common = choices[costs.argmin(axis=0), np.arange(monomials.shape[1]), 0]
    pairs = zip(monomials - common, coefficients.tolist(), strict=True)
    total = sum_of(*(build_monomial(row).weighted(weight) for row, weight in pairs))
    return product_of(build_monomial(common * exponent), power(total, exponent))
