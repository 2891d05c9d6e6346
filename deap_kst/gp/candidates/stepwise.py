"""Stepwise regression on products of given columns, as a sum or as a ratio of two sums.

A ratio is linear too once it is multiplied out: ``target = P + target * (1 - Q)``. Terms of Q are
centred, which holds its mean at 1. Otherwise P = Q = 0 would fit any data.
"""

import math
import operator
from collections.abc import Iterator
from functools import cache
from random import Random
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from deap_kst.gp.config import DEFAULT_CONFIG, SearchConfig

# Below this fraction of the target's variance, losses differ by rounding error alone.
EXACT_LOSS = 1e-24
# The loss floor of backward elimination: enough small terms fit any smooth curve exactly.
_MIN_RELATIVE_LOSS = 1e-11


class Term(NamedTuple):
    """The product of some basis functions, in the numerator or the denominator."""

    factors: tuple[int, ...]
    in_denominator: bool = False


_Prefix = tuple[tuple[int, ...], bool]


class Fit(NamedTuple):
    """Each term's coefficient, and the unexplained fraction of the target's variance."""

    coefficients: dict[Term, float]
    loss: float


@cache
def _get_upper_mask(size: int) -> np.ndarray:
    return np.triu(np.ones((size, size)))


class StepwiseRegression:
    """An iterable of the fit after each step.

    A step adds the product with the highest gain and then removes the terms that have become
    redundant, so the true terms replace correlated ones that were selected earlier.

    :param basis: the values of each basis function, one row each.
    :param penalties: the decrease in ``log(loss)`` that each basis function must achieve.
    :param scales: multiply the rows' residuals.
    """

    def __init__(
        self,
        basis: np.ndarray,
        penalties: np.ndarray,
        target: np.ndarray,
        scales: np.ndarray,
        is_ratio: bool,
        rng: Random,
        config: SearchConfig = DEFAULT_CONFIG,
    ) -> None:
        self.basis, self.penalties, self.scales = basis, penalties, scales
        self.is_ratio, self.rng, self.config = is_ratio, rng, config
        self.target = scales * target
        self.columns = {Term(()): scales}
        self._squares = (basis * basis).T
        self._products: dict[tuple[int, ...], tuple[np.ndarray, float]] = {}
        self._products[()] = np.ones(len(target)), 0.0
        self._means: dict[tuple[int, ...], float] = {}
        self._seen: set[frozenset[Term]] = set()
        self._solve()
        self._variance = self.loss

    def __iter__(self) -> Iterator[Fit]:
        for _ in range(self.config.stepwise_steps):
            previous_loss = self.loss
            if not EXACT_LOSS * self._variance < previous_loss < math.inf or not self._add_term():
                return
            gain = math.log(previous_loss / (self.loss or previous_loss * EXACT_LOSS))
            self._remove_redundant_terms(min(gain, self.config.stepwise_gain_range[1]))
            yield Fit(self._get_coefficients(), self.loss / self._variance)

    def _get_product(self, factors: tuple[int, ...]) -> tuple[np.ndarray, float]:
        """Return the values and the penalty of a product."""
        if factors not in self._products:
            (values, penalty), last = self._get_product(factors[:-1]), factors[-1]
            self._products[factors] = values * self.basis[last], penalty + self.penalties[last]
        return self._products[factors]

    def _get_mean(self, factors: tuple[int, ...]) -> float:
        if factors not in self._means:
            self._means[factors] = self._get_product(factors)[0].mean()
        return self._means[factors]

    def _solve(self) -> None:
        # LAPACK itself, since at these sizes NumPy's wrappers take longer than the work.
        packed, reflectors, *_ = lapack.dgeqrf(np.array([*self.columns.values(), self.target]).T)
        count = len(self.columns)
        self._factored = packed, reflectors
        self._inverse = lapack.dtrtri(packed[:count, :count] * _get_upper_mask(count))[0]
        self._solution = self._inverse @ packed[:count, count]
        self.loss = float(packed[count, count] ** 2)

    def _draw_prefixes(self) -> list[_Prefix]:
        """Return products to extend: current terms, whole or less one factor, and new factors."""
        # Plain tuples, because most of them are not drawn.
        candidates = {
            (factors[:i] + factors[i + 1 :], in_denominator): None
            for factors, in_denominator in self.columns
            for i in range(len(factors) + 1)
        }
        config, rng = self.config, self.rng
        reused_count, new_count = config.stepwise_prefix_counts
        prefixes: list[_Prefix] = [((), False), *[((), True)] * self.is_ratio]
        prefixes += rng.sample(list(candidates), min(len(candidates), reused_count))
        while len(prefixes) < reused_count + new_count:
            in_denominator = self.is_ratio and rng.random() < config.stepwise_denominator_pb
            prefixes.append(((rng.randrange(len(self.basis)),), in_denominator))
        return prefixes

    def _score_products(self, prefixes: list[_Prefix]) -> np.ndarray:
        """Return gain minus penalty for each prefix times each basis function."""
        products = [self._get_product(factors) for factors, _ in prefixes]
        values, penalties = map(np.array, zip(*products, strict=True))
        if self.is_ratio:
            in_denominator = np.array([prefix[1] for prefix in prefixes])[:, None]
            rows = values * np.where(in_denominator, self.target, self.scales)
        else:
            rows = values * self.scales
        # Orthonormal rows that span the terms, and then the residual's direction.
        span = lapack.dorgqr(*self._factored)[0].T
        dots = (span[:, None] * rows).reshape(-1, len(self.target)) @ self.basis.T
        dots = dots.reshape(len(span), len(prefixes), -1)
        squares = rows**2 @ self._squares
        rounding = 1e-13 * squares
        if self.is_ratio:
            means = in_denominator * (values @ self.basis.T) / len(self.target)
            dots -= (span @ self.target)[:, None, None] * means
            target_dots = rows * self.target @ self.basis.T
            squares += means * (means * (self.target @ self.target) - 2 * target_dots)
        orthogonal_squares = squares - np.einsum("ksa,ksa->sa", dots[:-1], dots[:-1])
        gains = -np.log1p(-np.fmin(dots[-1] ** 2 / (orthogonal_squares + rounding), 1 - 1e-6))
        scores = gains - penalties[:, None] - self.penalties
        return np.where(orthogonal_squares > rounding, scores, -np.inf)

    def _add_term(self) -> bool:
        """Add the best term that leads to a set of terms not seen before, if there is one."""
        prefixes = self._draw_prefixes()
        scores = self._score_products(prefixes)
        while scores.flat[best := int(scores.argmax())] > -np.inf:
            scores.flat[best] = -np.inf
            index, factor = divmod(best, len(self.basis))
            factors, in_denominator = prefixes[index]
            term = Term(tuple(sorted((*factors, factor))), in_denominator)
            terms = frozenset((*self.columns, term))
            if term not in self.columns and terms not in self._seen:
                self._seen.add(terms)
                values, _ = self._get_product(term.factors)
                if in_denominator:
                    self.columns[term] = (values - self._get_mean(term.factors)) * self.target
                else:
                    self.columns[term] = values * self.scales
                self._solve()
                return True
        return False

    def _remove_redundant_terms(self, gain: float) -> None:
        config = self.config
        min_gain = config.stepwise_gain_range[0]
        max_terms = min(config.stepwise_max_terms, len(self.target) // 3)
        while len(self.columns) > 2:
            loss = max(self.loss, _MIN_RELATIVE_LOSS * self._variance)
            loss_increases = np.log1p(self._solution**2 / (self._inverse**2).sum(axis=1) / loss)
            # The constant and the newest term are never removed.
            index = int(loss_increases[1:-1].argmin()) + 1
            threshold = max(config.stepwise_removal_fraction * gain, min_gain)
            if loss_increases[index] > threshold and len(self.columns) <= max_terms:
                return
            gain -= loss_increases[index]
            del self.columns[list(self.columns)[index]]
            self._solve()

    def _get_coefficients(self) -> dict[Term, float]:
        coefficients = dict(zip(self.columns, self._solution.tolist(), strict=True))
        denominator = {term: -value for term, value in coefficients.items() if term.in_denominator}
        if denominator:
            means = (self._get_mean(term.factors) for term in denominator)
            shift = sum(map(operator.mul, denominator.values(), means))
            coefficients |= denominator | {Term((), True): 1 - float(shift)}
        return coefficients
