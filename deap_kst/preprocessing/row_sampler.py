"""Priority sampling of rows (Duffield, Lund and Thorup, 2007), by weight and by loss."""

from typing import NamedTuple

import numpy as np

# A row gains importance once its weighted loss is this many times the mean, which under Gaussian
# noise is a residual of 4 deviations. The rows of one update thus get at most 1/16 more importance.
_LOSS_RATIO = 16


class RowSample(NamedTuple):
    """Row indices, and weights that make any weighted sum over them an unbiased estimate."""

    indices: slice | np.ndarray
    weights: np.ndarray


class RowSampler:
    """Draws rows without replacement, with probability proportional to their importance.

    Every row has an importance of at least 1, so ordinary data is sampled uniformly. Each row keeps
    its random number: a smaller sample is a subset of a larger one, and an update changes few rows.

    :param weights: each row's positive sample weight.
    """

    def __init__(self, weights: np.ndarray, seed: int) -> None:
        self._weights, self._seed = weights, seed
        self._importances = np.maximum(weights / weights.mean(), 1, dtype=np.float32)

    def draw_sample(self, size: int) -> RowSample:
        """Return ``size`` rows, each weight divided by the row's inclusion probability."""
        if size >= len(self._weights):
            return RowSample(slice(None), self._weights)
        priorities = np.random.default_rng(self._seed).random(len(self._weights), np.float32)
        np.divide(self._importances, 1 - priorities, out=priorities)
        threshold = np.partition(priorities, -size - 1)[-size - 1]
        indices = np.flatnonzero(priorities > threshold)
        probabilities = np.minimum(self._importances[indices] / float(threshold), 1, dtype=float)
        return RowSample(indices, self._weights[indices] / probabilities)

    def include_missed_rows(self, row_losses: np.ndarray, sample: RowSample) -> bool:
        """Raise the importance of rows with a large loss, if ``sample`` misses any of them.

        A row is missed if it is not in ``sample`` and its loss would double its importance.

        :param row_losses: each row's unweighted loss; NaN or infinity where a model is undefined.
        :returns: whether importances changed, so that samples must be drawn again.
        """
        importances = self._compute_loss_importances(row_losses)
        is_missed = importances > 2 * self._importances
        is_missed[sample.indices] = False
        if is_missed.any():
            np.maximum(self._importances, importances, out=self._importances)
        return bool(is_missed.any())

    @np.errstate(all="ignore")
    def _compute_loss_importances(self, row_losses: np.ndarray) -> np.ndarray:
        losses = row_losses * self._weights
        if not np.isfinite(losses.mean()):
            losses[:] = ~(losses < np.finfo(float).max / len(losses))
        losses /= _LOSS_RATIO * losses.mean() or 1.0
        return losses.astype(np.float32)
