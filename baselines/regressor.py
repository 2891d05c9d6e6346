"""The interface that every baseline shares."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
import sympy
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from baselines.formulas import evaluate_formula


class FormulaRegressor(RegressorMixin, BaseEstimator, ABC):
    """A scikit-learn regressor whose model is a formula.

    ``max_time`` is in seconds; with ``None`` a fit does a fixed amount of work.
    """

    max_time: float | None
    random_state: Any

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        if self.max_time is not None:
            check_scalar(self.max_time, "max_time", Real, min_val=0, include_boundaries="neither")
        rows, target = validate_data(self, X, y, dtype=float, y_numeric=True, ensure_min_samples=2)
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        self._fit(rows, target.astype(float), seed)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self._predict(self._validate_rows(X))

    def sympy(self) -> sympy.Expr:
        """Return the formula that `predict` computes, in the columns' names or x0, x1, ..."""
        return self._build_formula(self._create_symbols())

    def _create_symbols(self) -> list[Any]:
        check_is_fitted(self)
        names = getattr(self, "feature_names_in_", self._get_positional_names())
        return [sympy.Symbol(name) for name in names]

    def _validate_rows(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=float, reset=False)

    def _get_positional_names(self) -> list[str]:
        return [f"x{column}" for column in range(self.n_features_in_)]

    def _predict(self, X: np.ndarray) -> np.ndarray:
        symbols = [sympy.Symbol(name) for name in self._get_positional_names()]
        return evaluate_formula(self._build_formula(symbols), symbols, X)

    @abstractmethod
    def _fit(self, X: np.ndarray, y: np.ndarray, seed: int) -> None: ...

    @abstractmethod
    def _build_formula(self, inputs: Sequence[Any]) -> Any:
        """Return the fitted model applied to one SymPy expression per column."""
