"""First-order training through autograd: the paper's fixed-rate descent, and Adam."""

from collections.abc import Callable
from typing import Any

import autograd
import autograd.numpy as anp
import numpy as np

from deap_kst.objectives.dataset import Dataset
from deap_kst.trees.program import Program

# The bound on each gradient component in the paper's reference implementation.
_MAX_GRADIENT = 100.0

UpdateRule = Callable[[np.ndarray], np.ndarray]


def create_descent_rule() -> UpdateRule:
    """Return the rule that steps along the clipped gradient."""
    return lambda gradient: np.clip(gradient, -_MAX_GRADIENT, _MAX_GRADIENT)


def create_adam_rule() -> UpdateRule:
    """Return Adam's rule (Kingma and Ba, 2015) with its usual decay rates."""
    mean: Any = 0.0
    mean_square: Any = 0.0
    step_count = 0

    def compute_direction(gradient: np.ndarray) -> np.ndarray:
        nonlocal mean, mean_square, step_count
        mean = 0.9 * mean + 0.1 * gradient
        mean_square = 0.999 * mean_square + 0.001 * gradient**2
        step_count += 1
        return (
            mean / (1 - 0.9**step_count) / (np.sqrt(mean_square / (1 - 0.999**step_count)) + 1e-8)
        )

    return compute_direction


def run_gradient_descent(
    program: Program,
    numbers: np.ndarray,
    data: Dataset,
    compute_direction: UpdateRule,
    steps: int,
    learning_rate: float,
) -> tuple[np.ndarray, float]:
    """Take ``steps`` steps, and return the last numbers whose loss was finite, with that loss."""

    def compute_loss(numbers: np.ndarray) -> Any:
        output = program.evaluate(data.X.T, numbers) + np.zeros(len(data))
        if callable(data.loss):
            row_losses = data.loss(data.y, output)
        else:
            row_losses = ((output - data.y) / data.likelihood.compute_noise_profile(data.y)) ** 2
        if anp.shape(row_losses) == ():
            if np.ptp(data.weights):
                raise ValueError("with sample_weight, loss must return one value for each row")
            return row_losses
        return anp.dot(data.weights, row_losses)

    last_finite = numbers, np.inf
    with np.errstate(all="ignore"):
        for _ in range(steps if len(program.free) else 0):
            value, gradient = autograd.value_and_grad(compute_loss)(numbers)
            if not np.isfinite(value):
                return last_finite
            last_finite = numbers, float(value)
            numbers = numbers - learning_rate * compute_direction(gradient)
            if not np.isfinite(numbers).all():
                return last_finite
        value = compute_loss(numbers)
    return (numbers, float(value)) if np.isfinite(value) else last_finite
