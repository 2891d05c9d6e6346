"""The paper's scores from an array of masks, shaped (runs, features), and their errors."""

from collections.abc import Callable

import numpy as np
from scipy.stats import rankdata

_RESAMPLE_COUNT = 30
# Keeps RVTW finite for masks that agree exactly; trained masks differ by far more.
_MIN_DEVIATION = 1e-6


def compute_vtf(masks: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """VTF, the mean of |w − 1|. A small value marks an important feature."""
    return _average_runs(np.abs(masks - 1), weights)


def compute_rvtw(masks: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """RVTW, |mean w| / (VTF · sd w). A large value marks an important feature."""
    tolerance = np.maximum(compute_vtf(masks, weights), _MIN_DEVIATION)
    centred = masks - masks.mean(axis=0)
    variance = _average_runs(centred**2, weights) - _average_runs(centred, weights) ** 2
    deviation = np.sqrt(np.maximum(variance, _MIN_DEVIATION**2))
    return np.abs(_average_runs(masks, weights)) / (tolerance * deviation)


def _average_runs(values: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    return values.mean(axis=0) if weights is None else weights @ values


def bootstrap_standard_error(
    score: Callable[[np.ndarray, np.ndarray], np.ndarray],
    runs: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return a score's standard deviation over bootstrap resamples of the runs.

    `score(runs, weights)` scores all at once; `weights` holds frequencies, (resamples, runs).
    """
    resamples = rng.integers(len(runs), size=(_RESAMPLE_COUNT, len(runs)))
    counts = np.array([np.bincount(resample, minlength=len(runs)) for resample in resamples])
    return score(runs, counts / len(runs)).std(axis=0, ddof=1)


def compute_ranking_stability(masks: np.ndarray) -> float:
    """Return how well two halves of the runs agree on the RVTW ranking, from −1 to 1.

    This is the Gini correlation: a swapped pair counts by its distance in log(1 + RVTW). Noise
    features are tied and never settle into an order, so a plain rank correlation would not rise.
    """
    if len(masks) < 4:
        return 0.0
    first, second = (np.log1p(compute_rvtw(half)) for half in (masks[::2], masks[1::2]))
    first -= first.mean()
    attainable = first @ rankdata(first)
    return float(first @ rankdata(second) / attainable) if attainable > 0 else 1.0
