"""Stratify rows by a black box's output, so that a split or a subsample keeps the rare ones."""

import numpy as np

# Rows this many standard deviations from the mean are at most 1% of all, and may dominate the loss.
_OUTLIER_DEVIATIONS = 10
_MIN_SAMPLED_PER_STRATUM = 50


def assign_strata(targets: np.ndarray, is_classification: bool) -> np.ndarray:
    """Return each row's stratum: its most probable class, or whether an output is an outlier."""
    if is_classification:
        return targets.argmax(axis=1)
    scaled = targets / np.abs(targets).max(axis=0).clip(min=np.finfo(float).tiny)
    deviations = np.abs(scaled - scaled.mean(axis=0))
    return (deviations > _OUTLIER_DEVIATIONS * scaled.std(axis=0)).any(axis=1).astype(int)


def interleave_strata(strata: np.ndarray) -> np.ndarray:
    """Return an order of the rows in which every prefix has each stratum in proportion."""
    quantiles = np.empty(len(strata))
    for stratum in np.unique(strata):
        indices = np.flatnonzero(strata == stratum)
        quantiles[indices] = (np.arange(len(indices)) + 0.5) / len(indices)
    return np.argsort(quantiles, kind="stable")


def has_rare_stratum(strata: np.ndarray, sample_size: int) -> bool:
    """Return whether a sample of ``sample_size`` rows has too few of some stratum to fit it."""
    min_count = np.unique(strata, return_counts=True)[1].min()
    return bool(min_count * sample_size / len(strata) < _MIN_SAMPLED_PER_STRATUM)
