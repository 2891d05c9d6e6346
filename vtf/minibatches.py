"""Draw each mask's minibatch, and skip most of the rows that add nothing to its gradient."""

from math import ceil

import numpy as np

# Rows whose loss derivative is below this fraction of the RMS derivative may be skipped. That adds
# at most its square to the gradient's relative variance.
_NEGLIGIBLE_FRACTION = 0.25
# Every row keeps at least this probability, so that its derivative is observed again.
_MIN_PROBABILITY = 0.05
# A minibatch that would keep a larger fraction of its rows is evaluated whole.
_MAX_KEPT_FRACTION = 0.75


class MinibatchSampler:
    """Uniform minibatches, which priority sampling shortens if they exceed `max_rows` together.

    A confident classifier's gradient comes from a few rows. Priority sampling (Duffield, Lund and
    Thorup, 2007) keeps those, and a fixed number of rows in all, with weights that leave the
    gradient unbiased.
    """

    def __init__(
        self, n_rows: int, batch_size: int, max_rows: float, rng: np.random.Generator
    ) -> None:
        self._batch_size, self._max_rows = batch_size, max_rows
        # A separate stream gives the same uniform minibatches with and without shortening.
        self._rng, self._priority_rng = rng, rng.spawn(1)[0]
        self._derivatives = np.full(n_rows, np.nan)

    def is_adaptive(self, n_masks: int) -> bool:
        """Tell whether a step of `n_masks` masks is expensive enough to shorten."""
        return n_masks * self._batch_size > self._max_rows

    def draw_rows(self, n_masks: int) -> tuple[np.ndarray, np.ndarray]:
        """Return row indices, shaped (masks, rows), and their weights in each mask's mean."""
        # Each mask draws its own rows: a shared minibatch would hide the spread across runs.
        rows = self._rng.integers(len(self._derivatives), size=(n_masks, self._batch_size))
        weights = np.full(rows.shape, 1 / self._batch_size)
        if not self.is_adaptive(n_masks):
            return rows, weights
        derivatives = self._derivatives[rows]
        is_known = np.isfinite(derivatives)
        if not derivatives[is_known].any():
            return rows, weights
        rms = np.sqrt(np.mean(derivatives[is_known] ** 2))
        priorities = np.where(is_known, derivatives, rms) / (_NEGLIGIBLE_FRACTION * rms)
        priorities = np.maximum(priorities, _MIN_PROBABILITY)
        count = ceil(np.minimum(priorities, 1).sum(axis=1).mean()) + 1
        if count > _MAX_KEPT_FRACTION * self._batch_size:
            return rows, weights

        keys = priorities / (1 - self._priority_rng.random(rows.shape))
        order = np.argsort(-keys, axis=1)
        masks, kept = np.arange(n_masks)[:, None], order[:, :count]
        thresholds = keys[masks, order[:, [count]]]
        factors = np.maximum(thresholds / priorities[masks, kept], 1)
        return rows[masks, kept], factors / self._batch_size

    def record_derivatives(self, rows: np.ndarray, derivatives: np.ndarray) -> None:
        """Store the size of the loss derivative on `rows`: the largest, where a row repeats."""
        self._derivatives[rows] = np.nan
        np.fmax.at(self._derivatives, rows, derivatives)
