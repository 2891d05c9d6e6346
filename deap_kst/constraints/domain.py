"""The input domain: boxes around the training rows on which a formula should be bounded."""

import math
from functools import cached_property

import numpy as np

from deap_kst.kernel import compilation
from deap_kst.kernel.bounds import compute_output_bounds
from deap_kst.objectives.dataset import Dataset
from deap_kst.objectives.likelihoods import Bernoulli, Loss, resolve_likelihood
from deap_kst.trees import KSTTree

# The distance from a feature's extreme value to the end of its tail estimates how far unseen rows
# may lie: it is large for a long tail or few rows, and zero at a hard limit.
_TAIL_ROWS = 10
# The near box extends by this many tail lengths, and the far box by this many ranges.
_NEAR_MARGIN, _FAR_MARGIN = 2.0, 30.0
# The lower tail is crowded if it spans less than this fraction of the range.
_CROWDED_FRACTION = 0.02
# A bounded formula stays within this many ranges of the targets.
_TARGET_MARGIN = 10.0
# Steep log-odds only saturate a probability.
_MAX_LOG_ODDS = 1e6
# Laws with poles have about this many constants, and leave a small fraction unexplained.
_LAW_PARAMETER_COUNT, _UNEXPLAINED_COST = 2, 50.0
# Multiplies the penalty of a formula that is seen to diverge, and not merely suspected of it.
_DIVERGENCE_FACTOR = 3.0


def compute_tails(X: np.ndarray) -> np.ndarray:
    """Return each column's lowest and highest values, sorted: all that a domain depends on."""
    if len(X) <= 2 * _TAIL_ROWS:
        return np.sort(X, axis=0)
    ends = np.r_[:_TAIL_ROWS, -_TAIL_ROWS:0]
    return np.column_stack([np.sort(column)[ends] for column in X.T])


class Domain:
    """Tests whether a tree is bounded around some data.

    A bounded (*tame*) tree stays within a few target ranges of the data on the near box, which
    holds nearly all future rows, and is defined and free of poles on the far box, which is for
    outliers. Neither box lets a feature change sign unless its tail suggests that it may.

    :param probe_count: the number of random points at which an unbounded tree is evaluated.
    """

    def __init__(
        self, X: np.ndarray, y: np.ndarray, loss: Loss = "squared", probe_count: int = 1024
    ) -> None:
        ordered, self.probe_count = compute_tails(X), probe_count
        low, high, tail = ordered[0], ordered[-1], min(_TAIL_ROWS, (len(X) + 1) // 2) - 1
        near_low = low - _NEAR_MARGIN * (ordered[tail] - low)
        near_high = high + _NEAR_MARGIN * (high - ordered[-1 - tail])
        # Values that crowd against zero and never cross it, such as ages, extend by ratios.
        is_crowded = (low > 0) & (ordered[tail] - low < _CROWDED_FRACTION * (high - low))
        ratios = np.divide(low, ordered[tail], out=np.ones_like(low), where=is_crowded)
        near_low = np.where(is_crowded, np.maximum(near_low, low * ratios**_NEAR_MARGIN), near_low)
        near_low[low == 0] = 0.0
        reach = _FAR_MARGIN * (high - low)
        far_low = np.where(low >= 0, np.minimum(near_low, near_low / _FAR_MARGIN), low - reach)
        self.near = np.column_stack([near_low, near_high])
        self.far = np.column_stack([far_low, high + reach])
        # The near box, but no closer than halfway to a positive feature's zero.
        self.probe_box = np.where(low > 0, np.maximum(near_low, low / 2), near_low), near_high
        margin = _TARGET_MARGIN * np.ptp(y)
        self.limits = y.min() - margin, y.max() + margin
        if isinstance(resolve_likelihood(loss), Bernoulli):
            self.limits = -_MAX_LOG_ODDS, _MAX_LOG_ODDS

    @cached_property
    def probes(self) -> Dataset:
        """Random rows near the data, many of them on the boundary of the box."""
        # Seeding by the count gives the final check other points than the search was fitted to.
        rng, (low, high) = np.random.default_rng(self.probe_count), self.probe_box
        fractions = rng.uniform(-0.2, 1.2, (self.probe_count, len(low))).clip(0, 1)
        targets = np.full(self.probe_count, np.mean(self.limits))
        return Dataset(low + fractions * (high - low), targets, None, "squared")

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "probes"}

    def is_tame(self, tree: KSTTree) -> bool:
        """Whether the tree is bounded near the data and defined far from it."""
        program = tree.program
        poles = np.array([edge.primitive.has_poles for edge in program.edges])
        arguments = compilation.get_routine_addresses(program), poles, program.links, tree.numbers
        low, high = compute_output_bounds(*arguments, self.near)
        if low < self.limits[0] or high > self.limits[1]:
            return False
        return compute_output_bounds(*arguments, self.far)[1] < np.inf

    def compute_penalty(self, tree: KSTTree, unexplained_fraction: float) -> float:
        """Return the code length, in nats, that a tree pays for being unbounded.

        True laws do have poles, so a short and accurate formula pays little. The penalty is
        infinite for a long formula that is undefined or diverges at a probe.
        """
        if self.is_tame(tree):
            return 0.0
        excess_count = max(len(tree.program.free) - _LAW_PARAMETER_COUNT, 0)
        penalty = excess_count**2 + _UNEXPLAINED_COST * min(unexplained_fraction, 1.0)
        probe_loss = compilation.train_tree(tree, self.probes.blocks)[0]
        if probe_loss < np.ptp(self.limits) ** 2:
            return penalty
        return _DIVERGENCE_FACTOR * penalty if excess_count <= _LAW_PARAMETER_COUNT else math.inf
