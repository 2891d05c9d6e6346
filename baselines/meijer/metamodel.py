"""Symbolic metamodels (Alaa and van der Schaar, 2019)."""

import itertools
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import sympy
from sklearn.linear_model import Ridge
from sklearn.utils import check_scalar

from baselines.meijer.least_squares import minimize_squares
from baselines.meijer.series import Order
from baselines.meijer.shapes import Meijer
from baselines.meijer.unit_cube import MIN_ARGUMENT, UnitCubeRegressor

_G = Meijer(Order(1, 2, 2, 2), initial_parameters=())
# (a, b, log c) for a feature and for a pair. The logarithm keeps G's argument positive.
_INITIAL_PARAMETERS = {1: (2.0, 1.0, 0.0), 2: (1.394, 1.021, np.log(1.492))}


class SymbolicMetamodel(UnitCubeRegressor):
    """A constant plus one term w G(a, a; a, b | c z) for each z = xᵢ and each z = xᵢxⱼ.

    Ridge regression gives the first weights, and then all parameters train together.
    ``terms_`` has a row (a, b, log c, w) for each group of columns in ``groups_``.
    The fit is deterministic; ``random_state`` is there for the common interface.

    :param alpha: the penalty on the squared weights, and on each term's distance from its start.
    :param max_iter: least-squares iterations.
    """

    def __init__(
        self,
        max_time: float | None = None,
        random_state: Any = None,
        alpha: float = 1e-3,
        max_iter: int = 60,
    ) -> None:
        self.max_time = max_time
        self.random_state = random_state
        self.alpha = alpha
        self.max_iter = max_iter

    def _fit_scaled(self, U: np.ndarray, y: np.ndarray, seed: int, deadline: float) -> None:
        check_scalar(self.alpha, "alpha", Real, min_val=0, include_boundaries="neither")
        columns = range(U.shape[1])
        self.groups_ = [list(g) for size in (1, 2) for g in itertools.combinations(columns, size)]
        Z = self._compute_arguments(U)
        terms = np.array([(*_INITIAL_PARAMETERS[len(group)], 0.0) for group in self.groups_])
        prior = np.append(terms, y.mean())
        ridge = Ridge(self.alpha).fit(_compute_jets(terms, Z)[:, 0].T, y)
        terms[:, -1] = ridge.coef_
        penalty = np.sqrt(self.alpha) * np.eye(len(prior))

        def compute_residuals(packed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            terms = packed[:-1].reshape(-1, 4)
            jets, weights = _compute_jets(terms, Z), terms[:, -1]
            by_term = np.hstack([jets[:, 1:] * weights[:, None, None], jets[:, :1]])
            jacobian = np.vstack([*by_term, np.ones(len(y))])
            errors = weights @ jets[:, 0] + packed[-1] - y
            return np.append(errors, penalty @ (packed - prior)), np.hstack([jacobian, penalty])

        packed, _ = minimize_squares(
            compute_residuals, np.append(terms, ridge.intercept_), self.max_iter, deadline
        )
        self.terms_, self.intercept_ = packed[:-1].reshape(-1, 4), float(packed[-1])

    def _compute_arguments(self, U: np.ndarray) -> np.ndarray:
        return np.array([_shift_above_zero(U)[:, group].prod(axis=1) for group in self.groups_])

    def _predict_scaled(self, U: np.ndarray) -> np.ndarray:
        return (
            self.terms_[:, -1] @ _compute_jets(self.terms_, self._compute_arguments(U))[:, 0]
            + self.intercept_
        )

    def _compute_scaled_gradient(self, U: np.ndarray) -> np.ndarray:
        # G depends on the product c xᵢ xⱼ, so its derivatives by log c and log xᵢ are equal.
        by_log = self.terms_[:, -1:] * _compute_jets(self.terms_, self._compute_arguments(U))[:, -1]
        gradient = np.zeros_like(U)
        for group, derivative in zip(self.groups_, by_log, strict=True):
            gradient[:, group] += derivative[:, None]
        return gradient / _shift_above_zero(U) * (U >= 0)

    def _build_scaled_formula(self, inputs: Sequence[sympy.Expr]) -> sympy.Expr:
        shifted = [sympy.Max(x + MIN_ARGUMENT, MIN_ARGUMENT, evaluate=False) for x in inputs]
        terms = [
            w
            * _G.build_formula([a, a, a, b], sympy.Mul(np.exp(log_c), *[shifted[i] for i in group]))
            for group, (a, b, log_c, w) in zip(self.groups_, self.terms_.tolist(), strict=True)
        ]
        return sympy.Add(self.intercept_, *terms)


def _shift_above_zero(U: np.ndarray) -> np.ndarray:
    return np.maximum(U, 0) + MIN_ARGUMENT


def _compute_jets(terms: np.ndarray, Z: np.ndarray) -> np.ndarray:
    """Return each term's G and its derivatives by a, b and log c; shape (terms, 4, rows)."""
    jets = []
    for (a, b, log_c, _), z in zip(terms, Z, strict=True):
        argument = np.exp(log_c) * z
        jet = _G.compute_jet(np.array([a, a, a, b]), argument)
        jets.append([jet[0], jet[1:4].sum(axis=0), jet[4], jet[5] * argument])
    return np.array(jets)
