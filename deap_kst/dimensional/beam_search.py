"""A beam search over products of a consistent monomial and dimensionless factors.

Under noise, a search that fits every coefficient cannot tell ``1/sqrt(1 - u**2)`` from the many
curves near it. The constants of a dimensionless law are mostly ±1, so these forms are tried as
they are. Two matrix products score every extension of the beam by every factor.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from deap_kst.dimensional.products import (
    MIN_MAGNITUDE,
    Product,
    ProductSpace,
    convert_to_single,
)

_BEAM_WIDTH, _REDUCED_COUNT, _PAIR_COUNT = 30, 8, 200
_FACTOR_ROUND_COUNT, _MAX_MONOMIAL_ROUND_COUNT, _SHORT_FACTOR_COUNT = 3, 8, 150
# The least relative loss that single precision resolves.
_MIN_LOSS = 1e-6


class BeamSearch:
    """Records the description length of each product that it visits."""

    def __init__(self, space: ProductSpace) -> None:
        self._space = space
        self._factors = convert_to_single(space.factors)
        self._monomials = convert_to_single(space.library.monomials.values)
        self._lengths: dict[Product, float] = {}
        self._extended: set[Product] = set()

    def find_products(self, monomials: list[Product]) -> list[Product]:
        """Return the best products, best first, of a search that starts from ``monomials``."""
        self._record_lengths(monomials)
        self._vary_monomials()
        # Two factors can fit where neither does alone, so the shortest pairs are all tried.
        defined = np.flatnonzero(self._factors.any(axis=1))[:_SHORT_FACTOR_COUNT].tolist()
        self._add_factors([monomials[0].multiply_factor(k) for k in defined])
        for _ in range(_FACTOR_ROUND_COUNT):
            beam = self._get_beam()
            reductions = self._generate_reductions(beam[:_REDUCED_COUNT])
            self._add_factors([*monomials, *beam, *reductions])
            self._vary_monomials()
        return self._get_beam()

    def _get_beam(self) -> list[Product]:
        """Return the best products, without those that equal a better one on the data."""
        best = sorted(self._lengths, key=self._lengths.__getitem__)[: 4 * _BEAM_WIDTH]
        if not best:
            return []
        keys = np.abs(self._space.evaluate(best) @ self._space.goal).round(13)
        return [best[k] for k in np.sort(np.unique(keys, return_index=True)[1])[:_BEAM_WIDTH]]

    def _record_lengths(self, products: Iterable[Product]) -> None:
        if new := [each for each in dict.fromkeys(products) if each not in self._lengths]:
            pairs = zip(new, self._space.compute_lengths(new).tolist(), strict=True)
            self._lengths.update(pair for pair in pairs if pair[1] < math.inf)

    def _screen_pairs(
        self, products: list[Product], columns: np.ndarray, costs: np.ndarray
    ) -> list[tuple[Product, int]]:
        """Return the best pairs of a product and the index of a column to multiply it by."""
        if not (products and len(columns)):
            return []
        space = self._space
        rows = convert_to_single(space.evaluate(products))
        losses = (rows * space.goal.astype(np.float32)) @ columns.T
        losses *= losses
        losses /= rows**2 @ (columns**2).T + MIN_MAGNITUDE**4
        np.subtract(1 + _MIN_LOSS, losses, out=losses)
        losses *= space.compute_loss_factors(costs)
        losses *= space.compute_loss_factors(space.compute_costs(products))[:, None]
        count = min(_PAIR_COUNT, losses.size)
        best = np.argpartition(losses, count - 1, axis=None)[:count].tolist()
        return [(products[index // len(columns)], index % len(columns)) for index in best]

    def _vary_monomials(self) -> None:
        """Multiply the beam by dimensionless monomials, until its best product stays the same."""
        exponents, beam = self._space.library.exponents, self._get_beam()
        for _ in range(_MAX_MONOMIAL_ROUND_COUNT):
            # A move may as well shorten the monomial, so it has no cost in the screening.
            pairs = self._screen_pairs(beam, self._monomials, np.zeros(len(exponents)))
            self._record_lengths(product.multiply_monomial(exponents[k]) for product, k in pairs)
            previous, beam = beam, self._get_beam()
            if beam[:1] == previous[:1]:
                return

    def _add_factors(self, products: list[Product]) -> None:
        new = [each for each in dict.fromkeys(products) if each not in self._extended]
        self._extended.update(new)
        pairs = self._screen_pairs(new, self._factors, self._space.factor_costs)
        self._record_lengths(product.multiply_factor(k) for product, k in pairs)

    def _generate_reductions(self, products: list[Product]) -> Iterator[Product]:
        """Yield the products without one factor or one group, which a new factor may replace."""
        for product in products:
            yield from map(product.remove_factor, range(len(product.factors)))
            for feature, step in self._space.library.groups.items():
                yield product.multiply_monomial(-product.exponents[feature] * step)
