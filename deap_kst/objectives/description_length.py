"""The description length: the nats that it takes to state a formula, and the data given it."""

import math
from typing import NamedTuple

import numpy as np

from deap_kst.kernel import compilation
from deap_kst.kernel.trace import trace
from deap_kst.objectives.dataset import Dataset
from deap_kst.objectives.likelihoods import Bernoulli, Gaussian, HeavyTailed
from deap_kst.primitives.library import STEP
from deap_kst.trees import KSTTree


class Derivatives(NamedTuple):
    """A tree's predictions, and their derivatives by its free numbers, a row for each number."""

    predictions: np.ndarray
    jacobian: np.ndarray


def differentiate_tree(tree: KSTTree, data: Dataset) -> Derivatives:
    """Return the predictions and the unweighted Jacobian on a dataset's rows."""
    program, (X, y, weights, _, goal) = tree.program, data.blocks
    values, _, rows = trace(
        compilation.get_routine_addresses(program),
        program.links,
        program.free,
        tree.numbers,
        (X, y, np.ones_like(weights), Gaussian().to_kernel(), goal),
    )
    compilation.raise_pending_error()
    return Derivatives(values[0, 0, : len(data)], rows[:-1, : len(data)])


def correct_loss(data: Dataset, loss: float, parameter_count: int) -> float:
    """Return a training loss without the bias from fitting ``parameter_count`` constants.

    It is infinite if no degree of freedom is left to estimate the noise.
    """
    likelihood, size = data.likelihood, data.effective_sample_size
    loss = max(loss, data.resolution)
    if isinstance(likelihood, HeavyTailed):
        return loss + likelihood.scale**2 * parameter_count / size
    if likelihood.has_known_scale(data.y) or parameter_count <= 1 >= size - 1:
        return loss
    return loss * size / (size - parameter_count) if size >= parameter_count + 1 else math.inf


def compute_residual_length(data: Dataset, loss: float) -> float:
    """Return the negative log-likelihood at a corrected loss, with the noise model's parameters."""
    likelihood = data.likelihood
    per_row = likelihood.compute_code_length(data.y, data.weights, loss)
    return data.effective_sample_size * per_row + likelihood.parameter_cost


@np.errstate(all="ignore")
def compute_parameter_length(
    tree: KSTTree, derivatives: Derivatives, data: Dataset, loss: float
) -> float:
    """Return the code length of the free numbers, each to the precision that the data determines.

    That is ``max(log(I * value**2 / 3), 1) / 2`` for the number's Fisher information ``I``, after
    Bartlett, Desmond and Ferreira (2023). Finely tuned numbers, such as a high frequency or large
    terms that cancel, are therefore long.
    """
    likelihood = data.likelihood
    profile = likelihood.compute_noise_profile(derivatives.predictions)
    values = tree.numbers[tree.program.free, None]
    unit = 1.0 if isinstance(likelihood, Bernoulli) else likelihood.unit
    information = (derivatives.jacobian * values * (unit / profile)) ** 2 @ data.weights
    information *= data.effective_sample_size / likelihood.estimate_dispersion(loss)
    length = float(np.maximum(np.log(information / 3), 1).sum()) / 2
    # A step's threshold has no derivative. It takes the nats that name one of the rows.
    step_count = sum(edge.primitive is STEP for edge in tree.program.edges)
    length += step_count * math.log(data.effective_sample_size)
    if likelihood.has_known_scale(data.y):
        return length
    # Few degrees of freedom give an uncertain noise level (Hurvich and Tsai, 1989).
    count = len(values)
    return length + count * (count + 1) / max(data.effective_sample_size - count - 1, 1)
