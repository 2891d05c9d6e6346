"""Trainable functions of one variable, from which the metamodels are assembled."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import sympy
from numpy.polynomial import polynomial

from baselines.meijer import series
from baselines.meijer.series import Order


class Shape(Protocol):
    @property
    def initial_parameters(self) -> tuple[float, ...]:
        """The initial parameters."""

    def compute_jet(
        self, theta: np.ndarray, z: np.ndarray, tolerance: float = np.inf
    ) -> np.ndarray:
        """Return rows: the value, its derivative by each parameter, and its derivative by z.

        All is NaN if the rounding error may exceed ``tolerance`` times the largest value.
        """

    def build_formula(self, theta: Sequence[Any], z: sympy.Expr) -> sympy.Expr: ...


@dataclass(frozen=True)
class Meijer:
    """G of one order, with all its parameters free."""

    order: Order
    initial_parameters: tuple[float, ...]

    def compute_jet(
        self, theta: np.ndarray, z: np.ndarray, tolerance: float = np.inf
    ) -> np.ndarray:
        rows, error = series.compute_jet(self.order, theta, z)
        rows[-1] /= z
        return rows * np.nan if error.max() / tolerance > np.abs(rows[0]).max() else rows

    def build_formula(self, theta: Sequence[Any], z: sympy.Expr) -> sympy.Expr:
        m, n, p, _ = self.order
        a, b = list(theta[:p]), list(theta[p:])
        return sympy.meijerg([a[:n], a[n:]], [b[:m], b[m:]], z)


@dataclass(frozen=True)
class Power:
    """z^b, which is G of order (0, 1, 3, 1) with every upper parameter tied to b + 1.

    Untied, that order diverges near 0: b = 1.01 for 1 takes G(0.001) from 0.001 to 5e19.
    """

    initial_parameters: tuple[float, ...] = (1.0,)

    def compute_jet(
        self, theta: np.ndarray, z: np.ndarray, tolerance: float = np.inf
    ) -> np.ndarray:
        value = z ** theta[0]
        return np.array([value, value * np.log(z), value * theta[0] / z])

    def build_formula(self, theta: Sequence[Any], z: sympy.Expr) -> sympy.Expr:
        return z ** theta[0]


@dataclass(frozen=True)
class Taylor:
    """Another shape's Taylor polynomial about 1/2."""

    shape: Shape
    degree: int = 15

    @property
    def initial_parameters(self) -> tuple[float, ...]:
        return self.shape.initial_parameters

    def compute_jet(
        self, theta: np.ndarray, z: np.ndarray, tolerance: float = np.inf
    ) -> np.ndarray:
        coefficients = self._compute_coefficients(theta, tolerance)
        powers = polynomial.polyvander(z - 0.5, self.degree).T
        derivative = polynomial.polyder(coefficients[0]) @ powers[:-1]
        return np.vstack([coefficients @ powers, derivative])

    def build_formula(self, theta: Sequence[Any], z: sympy.Expr) -> sympy.Expr:
        coefficients = self._compute_coefficients(np.array(theta))[0]
        return sympy.Add(*[c * (z - 0.5) ** power for power, c in enumerate(coefficients)])

    def _compute_coefficients(self, theta: np.ndarray, tolerance: float = np.inf) -> np.ndarray:
        """Cauchy's integral, by FFT on a circle that excludes the branch point at 0."""
        radius, points = 0.35, 64
        circle = 0.5 + radius * np.exp(2j * np.pi * np.arange(points // 2 + 1) / points)
        spectrum = (
            np.fft.hfft(self.shape.compute_jet(theta, circle, tolerance)[:-1], points) / points
        )
        return spectrum[:, : self.degree + 1] / radius ** np.arange(self.degree + 1)


# The orders and starting points of Crabbe et al. (2020).
SHAPES: dict[tuple[int, ...], Shape] = {
    (1, 0, 0, 2): Meijer(Order(1, 0, 0, 2), (0.5, 0.0)),
    (0, 1, 3, 1): Power(),
    (2, 1, 2, 3): Meijer(Order(2, 1, 2, 3), (0.3, 0.1, 0.1, 0.0, 0.3)),
    (2, 2, 3, 3): Meijer(Order(2, 2, 3, 3), (1.0, 1.2, 3.0, 3.3, 0.4, 1.5)),
    (2, 0, 1, 3): Meijer(Order(2, 0, 1, 3), (1.1, 1.1, 0.5, -0.5)),
}


def get_shape(order: Sequence[int]) -> Shape:
    if tuple(order) not in SHAPES:
        raise ValueError(f"There is no starting point for order {order}. Use one of {[*SHAPES]}.")
    return SHAPES[tuple(order)]
