"""Enumerate products of powers of features and of short sums without coefficients.

Like quantities add and subtract with no constant between them, as in ``m1 + m2`` or
``1 - v**2/c**2``. Under noise a fitted coefficient or exponent imitates such a sum well enough to
hide it from the evolution, although the sum has the shorter description.
"""

import itertools
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from deap_kst.gp.candidates.guide import Guide
from deap_kst.gp.candidates.power_laws import (
    Edges,
    Operand,
    Regression,
    compute_log_magnitude,
    fit_power_law,
    normalise_finite,
    stack_logarithms,
)
from deap_kst.objectives.prior import StructurePrior
from deap_kst.trees import Edge
from deap_kst.trees.edges import constant, plain, power, product_of, sum_of

# The largest count of monomials times rows, which bounds the time of one screening.
_MAX_ELEMENTS = 300_000
# How many sums are extended by a term or a factor, and how many products are fitted and returned.
_BEAM_WIDTH, _FITTED_COUNT, _RESULT_COUNT = 3, 12, 4

# ``1 + u + ...`` as the indices of its signed monomials; a product of such sums.
Sum = tuple[int, ...]
Product = tuple[Sum, ...]


class BinomialScreener:
    """Screens sums of monomials as factors, by regression on the target's logarithm.

    :param pilot: an estimate of the target on the guide's rows. The logarithm is linearised
        there, since that of a noisy target is biased.
    :param factors: further candidates for factors of the product.
    """

    def __init__(self, guide: Guide, pilot: np.ndarray, factors: Sequence[Operand] = ()) -> None:
        data, self._guide, self._pilot = guide.data, guide, pilot
        features = [j for j in guide.features if data.X[:, j].all()]
        self._features = features = features[: guide.config.max_term_features]
        self._bases = [*factors, *(Operand(plain(j), data.X[:, j]) for j in features)]
        scales = (
            np.sqrt(data.weights) * np.abs(pilot) / data.likelihood.compute_noise_profile(pilot)
        )
        self._scales = scales / scales.max()
        self._target = compute_log_magnitude(pilot) + data.y / pilot - 1
        exponents, costs = _list_monomials(len(features), guide.config.prior)
        count = _MAX_ELEMENTS // len(data)
        exponents, costs, X = exponents[:count], costs[:count], data.X[:, features].T
        values = np.exp(exponents @ compute_log_magnitude(X))
        values *= 1 - 2 * ((exponents % 2 @ (X < 0)) % 2)
        self._exponents, self._costs = np.tile(exponents, (2, 1)), np.tile(costs, 2)
        self._values = np.vstack([values, -values])

    def find_products(self) -> list[Edges]:
        """Return the best products with one or two sums, with their exponents rounded."""
        if len(self._target) < len(self._bases) + 5 or not len(self._values):
            return []
        logarithms = compute_log_magnitude(1 + self._values)
        # 1 + u and 1 + 1/u differ by a power law, so only one of them is a factor.
        leading = np.take_along_axis(self._exponents, (self._exponents != 0).argmax(1)[:, None], 1)
        logarithms[leading[:, 0] < 0] = np.nan
        lengths = self._screen([], logarithms)
        ranked: list[tuple[float, Product]] = []
        for rank, first in enumerate(np.argsort(lengths)[:_FITTED_COUNT].tolist()):
            ranked.append((-np.inf, ((first,),)))
            if rank < _BEAM_WIDTH:
                products = self._screen([(first,)], logarithms) + self._costs[first]
                ranked += [(products[k], ((first,), (k,))) for k in _select_best(products)]
                trinomials = compute_log_magnitude(1 + self._values[first] + self._values)
                sums = self._screen([], trinomials) + self._costs[first]
                ranked += [(sums[k], ((first, k),)) for k in _select_best(sums)]
        best = [product for _, product in sorted(ranked)[: 2 * _FITTED_COUNT]]
        # Each sum's last form has no denominators, and the others are tried only for the best.
        best.sort(key=lambda each: self._fit([self._list_forms(s)[-1] for s in each])[0])
        return normalise_finite([self._fit_shortest_form(each) for each in best[:_RESULT_COUNT]])

    def _screen(self, sums: list[Sum], logarithms: np.ndarray) -> np.ndarray:
        bases = [*self._bases, *(self._list_forms(each)[0] for each in sums)]
        basis = np.nan_to_num(stack_logarithms(bases, len(self._target)), neginf=0.0)
        lengths = Regression(basis, self._target, self._scales).compute_lengths(logarithms)
        return lengths + self._costs

    def _fit_shortest_form(self, product: Product) -> Edge:
        forms = itertools.product(*map(self._list_forms, product))
        return min(map(self._fit, forms), key=lambda fit: fit[0])[1]

    def _fit(self, sums: Sequence[Operand]) -> tuple[float, Edge]:
        bases = [*sums, *self._bases]
        if not all(np.isfinite(compute_log_magnitude(each.values)).all() for each in sums):
            return np.inf, constant(np.inf)
        return fit_power_law(bases, self._pilot, self._target, self._scales, self._guide)

    def _list_forms(self, terms: Sum) -> list[Operand]:
        """Return the sum divided by each of its terms, and then without denominators."""
        exponents = np.vstack([0 * self._exponents[0], self._exponents[list(terms)]])
        signs = [1.0, *(1.0 if 2 * k < len(self._values) else -1.0 for k in terms)]
        values, X = 1 + self._values[list(terms)].sum(axis=0), self._guide.data.X[:, self._features]
        return [
            Operand(
                sum_of(*map(self._build_monomial, exponents - divisor, signs)),
                values / np.prod(X**divisor, axis=1),
            )
            for divisor in (*exponents, exponents.min(axis=0))
        ]

    def _build_monomial(self, exponents: np.ndarray, sign: float) -> Edge:
        pairs = zip(self._features, exponents.tolist(), strict=True)
        return product_of(constant(sign, pinned=True), *(power(plain(j), p) for j, p in pairs if p))


def _select_best(lengths: np.ndarray) -> list[int]:
    return np.argsort(lengths)[: _FITTED_COUNT // 2].tolist()


@lru_cache(16)
def _list_monomials(feature_count: int, prior: StructurePrior) -> tuple[np.ndarray, np.ndarray]:
    """Return the exponents of monomials of two to four features, and their rising code lengths.

    In ``1 + x`` the 1 would be a measured constant, unless ``x`` is dimensionless.
    """
    rows, costs = [], []
    for size in range(2, 5):
        for subset in itertools.combinations(range(feature_count), size):
            for exponents in _generate_exponents(size):
                row = np.zeros(feature_count)
                row[list(subset)] = exponents
                rows.append(row)
                cost = size * (prior.variable + prior.product + np.log(feature_count))
                costs.append(cost + sum(prior.get_exponent_cost(p) for p in exponents if p != 1))
    order = np.argsort(costs, kind="stable")
    return np.reshape(rows, (len(rows), feature_count))[order], np.array(costs)[order]


def _generate_exponents(size: int) -> Iterator[tuple[float, ...]]:
    if size == 2:
        yield from itertools.product((1.0, -1.0, 2.0, -2.0), repeat=size)
        return
    for signs in itertools.product((1.0, -1.0), repeat=size):
        yield signs
        yield tuple(2 * sign for sign in signs)
