"""Poisson sampling, for unbiased estimates of sums whose terms are expensive to evaluate."""

from typing import NamedTuple

import numpy as np

# Every term gets this fraction of the mean priority on top, in case its own is too low.
_PRIORITY_FLOOR = 0.25


class Sample(NamedTuple):
    """The indices of the sampled terms, and the probability with which each was included."""

    indices: np.ndarray
    probabilities: np.ndarray

    def weight_terms(self, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each sampled term's part of the Horvitz-Thompson sum, and of its variance."""
        weighted = terms / self.probabilities
        return weighted, (1 - self.probabilities) * weighted**2


def draw_sample(priorities: np.ndarray, size: float, rng: np.random.Generator) -> Sample:
    """Sample about `size` terms, with probabilities proportional to `priorities` up to 1."""
    if size >= len(priorities):
        return Sample(np.arange(len(priorities)), np.ones(len(priorities)))
    priorities = np.nan_to_num(priorities, posinf=0)
    priorities = priorities + (_PRIORITY_FLOOR * priorities.mean() or 1)
    # With the k largest at probability 1, the others share the remaining size − k.
    ascending = np.sort(priorities)
    scales = (size - np.arange(len(ascending))[::-1]) / ascending.cumsum()
    scale = scales[np.flatnonzero((scales > 0) & (scales * ascending <= 1 + 1e-9))[-1]]
    probabilities = np.minimum(scale * priorities, 1)
    indices = np.flatnonzero(rng.random(len(priorities)) < probabilities)
    return Sample(indices, probabilities[indices])
