"""Decide when a mask has entered the Rashomon set."""

import numpy as np

from vtf.arrays import Array
from vtf.objective import Objective
from vtf.sampling import draw_sample

# Weight of the newest minibatch in the running estimate of a mask's loss.
_ESTIMATE_WEIGHT = 0.25
# A sample decides only if its estimate is this many standard errors from the tolerance.
_DECISIVE_Z_SCORE = 4
# Otherwise the next sample is this many times as large.
_SAMPLE_GROWTH = 4


class StoppingCriterion:
    """Tests a mask's loss over all rows once its minibatch estimate is within the tolerance.

    :ivar excess: each mask's latest excess loss.
    """

    def __init__(
        self,
        objective: Objective,
        tolerance: float,
        n_masks: int,
        batch_size: int,
        rng: np.random.Generator,
    ) -> None:
        self._objective, self._tolerance, self._rng = objective, tolerance, rng
        # Waiting half an epoch after a failed check keeps the checks cheaper than the training.
        self._check_interval = objective.n_rows // (2 * batch_size)
        self._next_check = np.zeros(n_masks, dtype=int)
        self._reference: np.ndarray | None = None
        self.excess = np.full(n_masks, np.nan)

    def check_convergence(
        self, active: np.ndarray, masks: Array, batch_excess: np.ndarray, step: int
    ) -> np.ndarray:
        """Return which of `masks`, whose indices are `active`, are inside the set."""
        estimate = self.excess[active]
        blended = estimate + _ESTIMATE_WEIGHT * (batch_excess - estimate)
        estimate = np.where(np.isfinite(blended), blended, batch_excess)
        is_due = (estimate <= self._tolerance) & (self._next_check[active] <= step)
        if is_due.any():
            estimate[is_due] = self._measure_excess(self._select(masks, np.flatnonzero(is_due)))
            self._next_check[active[is_due]] = step + self._check_interval
        self.excess[active] = estimate
        return is_due & (estimate <= self._tolerance)

    def _measure_excess(self, masks: Array) -> np.ndarray:
        """Return the excess over all rows, or an estimate where that decides the test.

        Masks resemble each other, so one mask's excess on every row serves as a control variate,
        and identifies the few rows that dominate a confident classifier's loss.
        """
        objective = self._objective
        if objective.n_rows <= 2 * objective.sample_size:
            return objective.compute_excess(masks)
        if self._reference is None:
            self._reference = objective.compute_row_excess(masks[:1], objective.all_rows)[0]
        excess, undecided = np.empty(len(masks)), np.arange(len(masks))
        size = objective.sample_size
        while len(undecided) and 2 * size < objective.n_rows:
            sample = draw_sample(np.abs(self._reference), size, self._rng)
            sampled = objective.compute_row_excess(self._select(masks, undecided), sample.indices)
            terms, variances = sample.weight_terms(sampled - self._reference[sample.indices])
            excess[undecided] = self._reference.mean() + terms.sum(axis=1) / objective.n_rows
            margins = _DECISIVE_Z_SCORE * np.sqrt(variances.sum(axis=1)) / objective.n_rows
            undecided = undecided[~(np.abs(excess[undecided] - self._tolerance) > margins)]
            size *= _SAMPLE_GROWTH
        if len(undecided):
            exact = objective.compute_row_excess(self._select(masks, undecided), objective.all_rows)
            excess[undecided], self._reference = exact.mean(axis=1), exact[-1]
        return excess

    def _select(self, masks: Array, indices: np.ndarray) -> Array:
        return masks[self._objective.backend.to_indices(indices)]
