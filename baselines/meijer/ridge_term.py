"""One term of Symbolic Pursuit: w G(max(0.001, v·x / (|v| √d)))."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import sympy

from baselines.meijer.least_squares import minimize_squares
from baselines.meijer.shapes import Shape
from baselines.meijer.unit_cube import MIN_ARGUMENT

# A small penalty on the term's values over its whole domain. Without it G can diverge near 0,
# where few training rows lie.
_PENALTY_POINTS = np.array([MIN_ARGUMENT, 0.01, 0.05, 0.2, 0.5, 0.75, 1.0])
_PENALTY_WEIGHT = 0.01
# Training rejects parameters at which cancellation leaves a larger relative error.
_TOLERANCE = 1e-10


@dataclass(frozen=True)
class RidgeTerm:
    shape: Shape
    theta: np.ndarray
    direction: np.ndarray
    weight: float

    @classmethod
    def initialize(cls, shape: Shape, direction: np.ndarray, U: np.ndarray, y: np.ndarray) -> Self:
        """Return the shape at its initial parameters, with the weight that fits y best."""
        theta = np.array(shape.initial_parameters)
        values = cls(shape, theta, direction, 1.0).predict(U)
        return cls(shape, theta, direction, values @ y / (values @ values))

    @property
    def projection(self) -> np.ndarray:
        """The direction, scaled to take the unit cube into [-1, 1]."""
        return self.direction / (np.linalg.norm(self.direction) * np.sqrt(len(self.direction)))

    def predict(self, U: np.ndarray) -> np.ndarray:
        return self.weight * self.shape.compute_jet(self.theta, self._compute_argument(U))[0]

    def compute_gradient(self, U: np.ndarray) -> np.ndarray:
        z = self._compute_argument(U)
        derivative = self.weight * self.shape.compute_jet(self.theta, z)[-1] * (z > MIN_ARGUMENT)
        return np.outer(derivative, self.projection)

    def build_formula(self, inputs: Sequence[sympy.Expr]) -> sympy.Expr:
        z = sympy.Add(*[v * x for v, x in zip(self.projection, inputs, strict=True)])
        clipped = sympy.Max(MIN_ARGUMENT, z, evaluate=False)
        return self.weight * self.shape.build_formula(self.theta.tolist(), clipped)

    def train(
        self, U: np.ndarray, y: np.ndarray, max_iterations: int, deadline: float
    ) -> tuple["RidgeTerm", float]:
        """Return the term fitted to y over all its parameters, and its penalised sum of squares."""
        packed = np.concatenate([self.theta, self.direction, [self.weight]])
        packed, loss = minimize_squares(
            lambda p: self._unpack(p)._compute_residuals(U, y), packed, max_iterations, deadline
        )
        return self._unpack(packed), loss

    def _unpack(self, packed: np.ndarray) -> "RidgeTerm":
        theta_count = len(self.theta)
        return RidgeTerm(
            self.shape, packed[:theta_count], packed[theta_count:-1], float(packed[-1])
        )

    def _compute_argument(self, U: np.ndarray) -> np.ndarray:
        return np.maximum(U @ self.projection, MIN_ARGUMENT)

    def _compute_residuals(self, U: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        v, z, rows = self.direction, self._compute_argument(U), len(U)
        jet = self.shape.compute_jet(self.theta, np.concatenate([z, _PENALTY_POINTS]), _TOLERANCE)
        jet[:, rows:] *= _PENALTY_WEIGHT
        z_by_v = (U.T / np.sqrt(len(v)) - np.outer(v, z) / np.sqrt(v @ v)) / np.sqrt(v @ v)
        by_v = np.zeros((len(v), jet.shape[1]))
        by_v[:, :rows] = z_by_v * jet[-1, :rows] * (z > MIN_ARGUMENT)
        residuals = self.weight * jet[0]
        residuals[:rows] -= y
        return residuals, np.vstack([self.weight * jet[1:-1], self.weight * by_v, jet[0]])
