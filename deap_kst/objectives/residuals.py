"""Whether a formula's residuals are noise, or a smooth function that it fails to capture."""

import math

import numpy as np
from scipy.spatial import KDTree

from deap_kst.objectives.dataset import Dataset

_MAX_ROWS = 1024
# The standard errors by which the correlation between neighbours must exceed 0.
_MIN_DEVIATIONS = 3.0


def has_smooth_residuals(data: Dataset, predictions: np.ndarray) -> bool:
    """Whether rows share their residual's sign with their nearest row more often than by chance."""
    return is_spatially_correlated(data, np.sign(data.y - predictions))


def is_spatially_correlated(data: Dataset, values: np.ndarray) -> bool:
    """Whether a value of each row correlates with that of its nearest row."""
    rows, neighbours = data.get_shared(_find_neighbours)
    centred = values[rows] - values[rows].mean()
    threshold = _MIN_DEVIATIONS * math.sqrt(2 / len(rows)) * np.mean(centred**2)
    return bool(np.mean(centred * centred[neighbours]) > threshold)


def _find_neighbours(data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of some distinct rows, and each one's nearest among them."""
    step = math.ceil(len(data) / _MAX_ROWS)
    points, indices = np.unique(data.X[::step], axis=0, return_index=True)
    if len(points) < 2:
        return indices * step, np.zeros(1, int)
    points = points / np.maximum(np.abs(points).max(axis=0), 1e-300)
    points /= np.where(np.ptp(points, axis=0) > 0, points.std(axis=0), 1.0)
    return indices * step, KDTree(points).query(points, k=2)[1][:, 1]
