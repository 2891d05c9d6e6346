"""The prior against approximations that one outlying feature value would throw far off."""

import numpy as np

from deap_kst.constraints.domain import Domain
from deap_kst.objectives.dataset import Dataset
from deap_kst.trees import KSTTree

_ROW_COUNT = 16
# An outlying value lies this many ranges beyond the data, or this many times closer to zero.
_OUTLIER_RANGES = 10
# The mean squared deviation, in variances of the target, below which a feature costs little.
_HARMLESS_DEVIATION = 10.0
# The cost of a value just beyond the data relative to that of an outlier, which is rarer.
_NEAR_WEIGHT = 4.0
_MAX_LOG_DEVIATION = 7.0


class ExtrapolationPrior:
    """Evaluates trees on a few rows, with each feature in turn moved out of its range.

    A law holds beyond the data, but an approximation has no reason to. Its cost grows as a
    logarithm, so it outweighs a term fitted to chance and not one that the data clearly needs.
    """

    def __init__(self, data: Dataset, domain: Domain) -> None:
        self._rows = data.X[np.linspace(0, len(data) - 1, _ROW_COUNT).astype(int)]
        self._target_range, self._variance = (data.y.min(), data.y.max()), data.y.var()
        low, high = data.X.min(axis=0), data.X.max(axis=0)
        distance = _OUTLIER_RANGES * (high - low)
        outliers = np.where(low < 0, low - distance, low / _OUTLIER_RANGES), high + distance
        self._moved_values = np.array([*domain.probe_box, *outliers])

    @np.errstate(all="ignore")
    def compute_code_length(self, tree: KSTTree) -> float:
        """Return the nats for leaving the targets' range near the data, and moving far from it."""
        if not (features := tree.features):
            return 0.0
        # The axes are the moved feature, its new value, and the row.
        is_moved = np.eye(len(features), dtype=bool)[:, :, None, None]
        columns = {
            j: np.where(is_moved[k], self._moved_values[:, j, None], self._rows[:, j])
            for k, j in enumerate(features)
        }
        near, far = np.split(tree.on_grid(columns), 2, axis=1)
        near_length = self._compute_length(near - near.clip(*self._target_range))
        return _NEAR_WEIGHT * near_length + self._compute_length(far - tree.predict(self._rows))

    def _compute_length(self, deviations: np.ndarray) -> float:
        ratios = (deviations**2).mean(axis=(1, 2)) / self._variance / _HARMLESS_DEVIATION
        return float(np.fmin(np.log1p(ratios), _MAX_LOG_DEVIATION).sum())
