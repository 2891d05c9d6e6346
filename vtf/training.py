"""Train masks from near zero, together, until each enters the Rashomon set."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vtf.arrays import Array, to_numpy
from vtf.minibatches import MinibatchSampler
from vtf.objective import Objective
from vtf.stopping import StoppingCriterion

_INITIAL_RANGE = 0.05
_MOMENTUM, _SQUARE_MOMENTUM = 0.9, 0.99
# The rate halves over this many steps, so that minibatch noise cannot prevent convergence.
_RATE_DECAY_STEPS = 200


class Runs(NamedTuple):
    """Each mask's final value, excess loss and step count, and whether it reached the set."""

    masks: np.ndarray
    excess: np.ndarray
    steps: np.ndarray
    arrived: np.ndarray


@dataclass(frozen=True)
class MaskTrainer:
    """Adam on L(w) + λ‖w‖², stopped for each mask once L(w) ≤ L(1) + tolerance.

    λ is `l2`·tolerance/features. The mask of ones then has a penalty of `l2`·tolerance, so for
    `l2` < 1 the penalised optimum lies inside the set.

    The masks and Adam's moments stay on the model's device. NumPy draws the row indices, so that
    every device gets the same ones, and a step reads back at most one number a row.
    """

    objective: Objective
    tolerance: float
    l2: float
    learning_rate: float
    batch_size: int
    max_steps: int
    signed: bool

    def train(
        self,
        n_masks: int,
        rng: np.random.Generator,
        report: Callable[[int, int], None] = lambda step, arrivals: None,
    ) -> Runs:
        """Train `n_masks` masks, calling `report(step, newly_arrived)` after every step."""
        objective, backend = self.objective, self.objective.backend
        shape = (n_masks, objective.n_features)
        weights = backend.to_floats(rng.uniform(-_INITIAL_RANGE, _INITIAL_RANGE, shape))
        mean, square, final_masks = (backend.create_zeros(*shape) for _ in range(3))
        criterion = StoppingCriterion(
            objective, self.tolerance, n_masks, self.batch_size, rng.spawn(1)[0]
        )
        sampler = MinibatchSampler(objective.n_rows, self.batch_size, objective.sample_size, rng)
        steps, active = np.zeros(n_masks, dtype=int), np.arange(n_masks)
        for step in range(1, self.max_steps + 1):
            excess, gradient = self._compute_gradient(weights, sampler)
            mean += (1 - _MOMENTUM) * (gradient - mean)
            square += (1 - _SQUARE_MOMENTUM) * (gradient**2 - square)
            weights -= self._compute_adam_update(mean, square, step)
            steps[active] = step
            masks = self._to_masks(weights)
            is_inside = criterion.check_convergence(active, masks, to_numpy(excess), step)
            report(step, int(is_inside.sum()))
            if is_inside.any():
                final_masks[backend.to_indices(active)] = masks
                remaining = backend.to_indices(np.flatnonzero(~is_inside))
                weights, mean, square = weights[remaining], mean[remaining], square[remaining]
                active = active[~is_inside]
            if not len(active):
                break
        else:
            final_masks[backend.to_indices(active)] = self._to_masks(weights)
            criterion.excess[active] = objective.compute_excess(self._to_masks(weights))
        arrived = criterion.excess <= self.tolerance
        return Runs(to_numpy(final_masks), criterion.excess, steps, arrived)

    def _to_masks(self, weights: Array) -> Array:
        # x² and x₁x₂ are as well served by −1 as by 1, and the two would cancel in the scores.
        return weights if self.signed else abs(weights)

    def _compute_gradient(self, weights: Array, sampler: MinibatchSampler) -> tuple[Array, Array]:
        """Return the excess loss, and the penalised gradient in units of tolerance/features."""
        backend, xp = self.objective.backend, self.objective.backend.xp
        rows, row_weights = sampler.draw_rows(len(weights))
        excess, gradient, sizes = self.objective.compute_gradient(
            self._to_masks(weights), backend.to_indices(rows), backend.to_floats(row_weights)
        )
        if sampler.is_adaptive(len(weights)):
            sampler.record_derivatives(rows, to_numpy(sizes))
        gradient = xp.where(xp.isfinite(gradient), gradient, 0.0)
        gradient *= self.objective.n_features / self.tolerance
        if not self.signed:
            gradient = xp.where(weights < 0, -gradient, gradient)
        return excess, gradient + 2 * self.l2 * weights

    def _compute_adam_update(self, mean: Array, square: Array, step: int) -> Array:
        rate = self.learning_rate / (1 + step / _RATE_DECAY_STEPS)
        size = (square / (1 - _SQUARE_MOMENTUM**step)) ** 0.5
        return rate / (1 - _MOMENTUM**step) * mean / (size + 1e-8)
