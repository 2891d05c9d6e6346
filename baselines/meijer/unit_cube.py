"""The Meijer-G metamodels' base class: inputs in the unit cube and a target of unit RMS."""

import time
from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import sympy
from numpy.typing import ArrayLike
from sklearn.preprocessing import MinMaxScaler

from baselines.regressor import FormulaRegressor

# G may diverge at 0, so its argument stays at or above this.
MIN_ARGUMENT = 0.001


class UnitCubeRegressor(FormulaRegressor):
    """Scales the data for a subclass, and folds the scaling into its formula and gradient."""

    def gradient(self, X: ArrayLike) -> np.ndarray:
        """Return the derivatives of `predict` at each row, shape (n, d)."""
        rows = self._validate_rows(X)
        derivatives = self._compute_scaled_gradient(self.scaler_.transform(rows))
        return derivatives * self.scaler_.scale_ * self.amplitude_

    def importances(self, X: ArrayLike) -> np.ndarray:
        """Return instance-wise importances: the magnitudes of the first-order derivatives."""
        return np.abs(self.gradient(X))

    def _fit(self, X: np.ndarray, y: np.ndarray, seed: int) -> None:
        deadline = time.perf_counter() + (self.max_time or np.inf)
        self.scaler_ = MinMaxScaler().fit(X)
        self.amplitude_ = float(np.sqrt(np.mean(y**2))) or 1.0
        self._fit_scaled(self.scaler_.transform(X), y / self.amplitude_, seed, deadline)

    def _predict(self, X: np.ndarray) -> np.ndarray:
        return self._predict_scaled(self.scaler_.transform(X)) * self.amplitude_

    def _build_formula(self, inputs: Sequence[sympy.Expr]) -> sympy.Expr:
        columns = zip(inputs, self.scaler_.scale_, self.scaler_.min_, strict=True)
        return (
            self._build_scaled_formula([x * scale + low for x, scale, low in columns])
            * self.amplitude_
        )

    @abstractmethod
    def _fit_scaled(self, U: np.ndarray, y: np.ndarray, seed: int, deadline: float) -> None: ...

    @abstractmethod
    def _predict_scaled(self, U: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _compute_scaled_gradient(self, U: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _build_scaled_formula(self, inputs: Sequence[sympy.Expr]) -> sympy.Expr: ...
