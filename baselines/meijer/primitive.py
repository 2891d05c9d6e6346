"""Meijer G as an edge of a KST tree."""

import inspect
import random
from collections.abc import Sequence
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.extend import defjvp, defvjp, primitive

from baselines.meijer.function import compute_checked_jet
from baselines.meijer.series import Order
from baselines.meijer.shapes import Meijer, get_shape
from baselines.meijer.unit_cube import MIN_ARGUMENT
from deap_kst.primitives import Primitive


def meijer_primitive(order: Sequence[int] = (2, 1, 2, 3)) -> Primitive:
    """Return the edge w G(a; b | (scale x + shift)² + 0.001), with all parameters trainable.

    The square keeps the argument positive. At its starting point the default order is a
    Gaussian, and order (1, 0, 0, 2) is a sine of |scale x + shift|.
    """
    shape = get_shape(order)
    if not isinstance(shape, Meijer):
        raise ValueError(f"Order {order} is a power function: use deap_kst's primitive 'power'.")
    edge = _Edge(shape)
    return Primitive(f"meijer_{''.join(map(str, order))}", edge, init=edge.draw)


class _Edge:
    """A class, not a closure, so that pickles keep the derivative rules of `_evaluate_g`."""

    def __init__(self, shape: Meijer) -> None:
        self.shape = shape
        upper = [f"a{j + 1}" for j in range(shape.order.p)]
        lower = [f"b{j + 1}" for j in range(shape.order.q)]
        names = ["x", "w", "scale", "shift", *upper, *lower]
        kind = inspect.Parameter.POSITIONAL_ONLY
        self.__signature__ = inspect.Signature([inspect.Parameter(name, kind) for name in names])

    def __call__(self, x: Any, w: Any, scale: Any, shift: Any, *theta: Any) -> Any:
        return w * _evaluate_g(
            self.shape.order, anp.array(theta), (scale * x + shift) ** 2 + MIN_ARGUMENT
        )

    def draw(self, rng: random.Random) -> list[float]:
        outer = [rng.gauss(0, 1), rng.gauss(0, 0.5), rng.gauss(0, 0.5)]
        return outer + [rng.gauss(start, 0.02) for start in self.shape.initial_parameters]


@primitive
def _evaluate_g(order: Order, theta: np.ndarray, z: Any) -> Any:
    return compute_checked_jet(order, theta, z, derivatives=False)[..., 0]


def _differentiate_by_z(value: Any, order: Order, theta: Any, z: Any) -> Any:
    """z G' = b₁ G - G with b₁ raised by 1. Written with `_evaluate_g`, it differentiates again."""
    raised = theta + np.eye(len(theta))[order.p]
    return (theta[order.p] * value - _evaluate_g(order, raised, z)) / z


def _differentiate_by_theta(order: Order, theta: np.ndarray, z: Any) -> np.ndarray:
    return compute_checked_jet(order, theta, z, derivatives=True)[..., 1:-1]


defvjp(
    _evaluate_g,
    lambda value, *at: lambda g: np.tensordot(g, _differentiate_by_theta(*at), np.ndim(g)),
    lambda value, *at: lambda g: g * _differentiate_by_z(value, *at),
    argnums=(1, 2),
)
defjvp(
    _evaluate_g,
    lambda g, value, *at: _differentiate_by_theta(*at) @ g,
    lambda g, value, *at: g * _differentiate_by_z(value, *at),
    argnums=(1, 2),
)
