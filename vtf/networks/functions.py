"""Functions written with `autograd.numpy`."""

import warnings
from collections.abc import Callable

import numpy as np
from autograd import make_vjp

from vtf.networks.base import Network, Pullback, to_output_matrix


class AutogradNetwork(Network):
    def __init__(self, function: Callable) -> None:
        self._function = function

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        return to_output_matrix(self._function(inputs), len(inputs))

    def linearise(self, inputs: np.ndarray) -> tuple[np.ndarray, Pullback]:
        pullback, outputs = make_vjp(self._function)(inputs)
        return to_output_matrix(outputs, len(inputs)), lambda g: pullback(g.reshape(outputs.shape))


def is_differentiable(function: Callable, sample: np.ndarray) -> bool:
    """Tell whether autograd can differentiate the function on `sample`."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Output seems independent of input")
        try:
            outputs, pullback = AutogradNetwork(function).linearise(sample)
            pullback(np.ones_like(outputs))
        except Exception:  # An error unrelated to autograd is raised again by the next call.
            return False
    return True
