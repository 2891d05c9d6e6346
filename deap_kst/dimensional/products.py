"""Formulas ``c * monomial * base**p * base**q * ...``, whose one constant has a closed form."""

from typing import NamedTuple

import numpy as np

from deap_kst.dimensional.expressions import find_cheapest_pairs
from deap_kst.dimensional.library import DimensionlessLibrary, build_monomial, evaluate_monomials
from deap_kst.trees import Edge
from deap_kst.trees.edges import power, product_of

_EXPONENTS = np.array([1, -1, 2, -2, 0.5, -0.5, 1.5, -1.5, 3, -3, 4, -4])
_FACTOR_COUNT = 28_000
# A smaller relative loss is rounding error.
_MIN_LOSS = 1e-14
# In single precision, the product of two squares of values above this is not subnormal.
MIN_MAGNITUDE = 1e-9


class Product(NamedTuple):
    """The features' exponents in the monomial, and the sorted indices of the other factors."""

    exponents: tuple[float, ...]
    factors: tuple[int, ...] = ()

    def multiply_monomial(self, exponents: np.ndarray) -> "Product":
        """Return this product times the monomial with the given exponents."""
        return Product(tuple((exponents + self.exponents).round(9).tolist()), self.factors)

    def multiply_factor(self, index: int) -> "Product":
        """Return this product times the factor at ``index``."""
        return Product(self.exponents, tuple(sorted((*self.factors, index))))

    def remove_factor(self, position: int) -> "Product":
        """Return this product without ``factors[position]``."""
        return Product(self.exponents, self.factors[:position] + self.factors[position + 1 :])


class ProductSpace:
    """The values, code lengths and edges of products, on the rows of a library.

    :param row_scales: the reciprocal of each row's noise, up to a common factor.
    :ivar goal: the weighted target, with a norm of 1.
    :ivar factors: the values of each factor, cheapest first. It is the base at its index in
        ``base_indices``, to its exponent in ``powers``.
    """

    def __init__(
        self, library: DimensionlessLibrary, X: np.ndarray, y: np.ndarray, row_scales: np.ndarray
    ) -> None:
        self.library, self.X, self.y, self.row_scales = library, X, y, row_scales
        self.goal = normalise_rows((y * row_scales)[None])[0]
        prior, bases = library.prior, library.bases
        costs = np.array([prior.get_exponent_cost(p) * (p != 1) for p in _EXPONENTS.tolist()])
        self.base_indices, choices = find_cheapest_pairs(bases.costs, costs, _FACTOR_COUNT)
        self.powers = _EXPONENTS[choices]
        self.factor_costs = bases.costs[self.base_indices] + costs[choices] + prior.product
        self.factors = np.empty((len(choices), len(y)))
        for exponent in _EXPONENTS.tolist():
            is_chosen = self.powers == exponent
            self.factors[is_chosen] = bases.values[self.base_indices[is_chosen]] ** exponent

    def evaluate(self, products: list[Product]) -> np.ndarray:
        """Return each product's weighted values, with a norm of 1; zeros if it is undefined."""
        return normalise_rows(self._evaluate_weighted(products))

    def compute_lengths(self, products: list[Product]) -> np.ndarray:
        """Return each product's description length, with a fitted constant or an exact ±1."""
        values, target = self._evaluate_weighted(products), self.y * self.row_scales
        prior, row_count = self.library.prior, len(target)
        fitted = self.compute_residual_lengths(normalise_rows(values))
        # The constant's squared ratio to its standard error is the row count over the loss.
        digits = np.maximum(np.log(row_count / 3) - 2 * fitted / row_count, 1) / 2
        residuals = target - np.sign(values @ target)[:, None] * values
        losses = np.maximum(np.vecdot(residuals, residuals) / (target @ target), _MIN_LOSS)
        lengths = fitted + digits + prior.free_number + prior.product
        return np.fmin(lengths, row_count / 2 * np.log(losses)) + self.compute_costs(products)

    def _evaluate_weighted(self, products: list[Product]) -> np.ndarray:
        values = evaluate_monomials(self.X, np.array([each.exponents for each in products]))
        for row, product in zip(values, products, strict=True):
            for index in product.factors:
                row *= self.factors[index]
        return values * self.row_scales

    def compute_costs(self, products: list[Product]) -> np.ndarray:
        """Return each product's code length."""
        exponents = np.array([each.exponents for each in products])
        costs = [sum(self.factor_costs[k] for k in each.factors) for each in products]
        return self.library.prior.compute_monomial_lengths(exponents) + costs

    def compute_residual_lengths(self, values: np.ndarray) -> np.ndarray:
        """Return the code length of the residuals of each normalised row; infinite for zeros."""
        losses = np.maximum(1 - (values @ self.goal) ** 2, _MIN_LOSS)
        return np.where(values.any(axis=-1), len(self.goal) / 2 * np.log(losses), np.inf)

    def compute_loss_factors(self, costs: np.ndarray) -> np.ndarray:
        """Return the factors on a loss that equal ``costs``, which saves a logarithm of each."""
        return np.exp(2 / len(self.goal) * costs).astype(np.float32)

    def build_edge(self, product: Product, *more_factors: Edge) -> Edge:
        """Return the edge of a product, without its constant."""
        factors = (power(self.build_base(k), float(self.powers[k])) for k in product.factors)
        return product_of(build_monomial(np.array(product.exponents)), *factors, *more_factors)

    def build_base(self, index: int) -> Edge:
        """Return the base of the factor at ``index``."""
        return self.library.bases.build_edge(int(self.base_indices[index]))


def normalise_rows(values: np.ndarray) -> np.ndarray:
    """Return the rows with a norm of 1. A row whose norm is not finite and positive becomes 0."""
    norms = np.sqrt(np.vecdot(values, values))
    normalised = values / norms[..., None]
    normalised[~((norms > 0) & (norms < np.inf))] = 0.0
    return normalised


def convert_to_single(values: np.ndarray) -> np.ndarray:
    """Return normalised rows in single precision, without values that slow its arithmetic."""
    single = normalise_rows(values).astype(np.float32)
    single[np.abs(single) < MIN_MAGNITUDE] = 0.0
    return single
