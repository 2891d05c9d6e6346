"""Symbolic Pursuit (Crabbe, Zhang, Zame and van der Schaar, 2020)."""

import time
from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import sympy
from sklearn.utils import check_scalar

from baselines.meijer.ridge_term import RidgeTerm
from baselines.meijer.shapes import Shape, Taylor, get_shape
from baselines.meijer.unit_cube import UnitCubeRegressor


class SymbolicPursuit(UnitCubeRegressor):
    """Projection pursuit with Meijer G-functions: g(x) = Σ w G(max(0.001, v·x / (|v| √d))).

    Each round fits a new term to the residual, then refits each earlier term to its partial
    residual. The terms are in ``terms_``.

    :param orders: the orders (m, n, p, q) to try for each term, from
        `baselines.meijer.shapes.SHAPES`.
    :param n_directions: random starting directions for each term and order.
    :param ratio_tol: a term must reduce the MSE below this fraction of its previous value.
    :param loss_tol: stop when the MSE is below this fraction of the target's variance.
    :param max_terms: the maximum number of terms.
    :param max_iter: least-squares iterations for each fit of a term.
    """

    def __init__(
        self,
        max_time: float | None = None,
        random_state: Any = None,
        orders: Sequence[Sequence[int]] = ((1, 0, 0, 2), (0, 1, 3, 1), (2, 1, 2, 3)),
        n_directions: int = 6,
        ratio_tol: float = 0.9,
        loss_tol: float = 1e-3,
        max_terms: int = 10,
        max_iter: int = 40,
    ) -> None:
        self.max_time = max_time
        self.random_state = random_state
        self.orders = orders
        self.n_directions = n_directions
        self.ratio_tol = ratio_tol
        self.loss_tol = loss_tol
        self.max_terms = max_terms
        self.max_iter = max_iter

    def _get_shapes(self) -> list[Shape]:
        if not len(self.orders):
            raise ValueError("orders is empty.")
        return [get_shape(order) for order in self.orders]

    def _fit_scaled(self, U: np.ndarray, y: np.ndarray, seed: int, deadline: float) -> None:
        for name in ("n_directions", "max_terms", "max_iter"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        rng = np.random.default_rng(seed)
        self.terms_: list[RidgeTerm] = []
        residual = y
        while len(self.terms_) < self.max_terms:
            initial_terms = self._generate_initial_terms(U, residual, rng)
            fits = (term.train(U, residual, self.max_iter, deadline) for term in initial_terms)
            term, loss = min(fits, key=lambda fit: fit[1])
            if self.terms_ and not loss < self.ratio_tol * (residual @ residual):
                break
            self.terms_.append(term)
            residual = self._backfit(U, residual - term.predict(U), deadline)
            if np.mean(residual**2) <= self.loss_tol * y.var() or time.perf_counter() > deadline:
                break

    def _generate_initial_terms(
        self, U: np.ndarray, residual: np.ndarray, rng: np.random.Generator
    ) -> Iterator[RidgeTerm]:
        for direction in rng.normal(size=(self.n_directions, U.shape[1])):
            # A direction that points away from the cube gives a constant with no gradient.
            direction *= np.sign(direction.sum())
            for shape in self._get_shapes():
                yield RidgeTerm.initialize(shape, direction, U, residual)

    def _backfit(self, U: np.ndarray, residual: np.ndarray, deadline: float) -> np.ndarray:
        for k, term in enumerate(self.terms_[:-1]):
            partial = residual + term.predict(U)
            self.terms_[k], _ = term.train(U, partial, self.max_iter, deadline)
            residual = partial - self.terms_[k].predict(U)
        return residual

    def _predict_scaled(self, U: np.ndarray) -> np.ndarray:
        return np.sum([term.predict(U) for term in self.terms_], axis=0)

    def _compute_scaled_gradient(self, U: np.ndarray) -> np.ndarray:
        return np.sum([term.compute_gradient(U) for term in self.terms_], axis=0)

    def _build_scaled_formula(self, inputs: Sequence[sympy.Expr]) -> sympy.Expr:
        return sympy.Add(*[term.build_formula(inputs) for term in self.terms_])


class PolynomialPursuit(SymbolicPursuit):
    """SPᵖ: Symbolic Pursuit that trains and predicts with each G's degree-15 Taylor polynomial."""

    def _get_shapes(self) -> list[Shape]:
        return [Taylor(shape) for shape in super()._get_shapes()]
