"""What the fit loop gives an estimator's search, and what the search reports back."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from deap_kst.constraints.pi_groups import PiGroups
from deap_kst.estimators.runs import Run
from deap_kst.objectives.likelihoods import Likelihood, Loss
from deap_kst.preprocessing.sampling import TrainingSample
from deap_kst.primitives import PrimitiveSet
from deap_kst.trees import KSTTree


class Progress(NamedTuple):
    """The completed fraction of a fit, and its lowest loss relative to a constant's."""

    done: float
    error: float


@dataclass
class Job:
    """One output's part of a fit. Every row has a positive weight.

    :ivar scoring_fingerprint: identifies the data and the settings that scores depend on.
    :ivar inherited_trees: an earlier fit's formulas, in the user's units, if ``run`` is stale.
    :ivar deadline: the end of this output's part of ``max_time``, by ``time.monotonic``.
    :ivar report_progress: to be called after each round, when ``run`` can be resumed from.
    :ivar interruption: the exception that ended the search early.
    :ivar likelihood: replaces the estimator's loss, if the errors are known.
    :ivar composed_search: the search of ``template`` or ``group_by``, once it has started.
    :ivar pi_groups: the change of variables, if ``X`` and ``y`` are dimensionless groups.
    :ivar user_features: the features before that change.
    :ivar enumerated_trees: more candidates for model selection, in those features.
    :ivar search_job: this job in the variables of its search, once that is known.
    """

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    pset: PrimitiveSet
    scoring_fingerprint: str
    run: Run
    inherited_trees: list[KSTTree]
    deadline: float
    report_progress: Callable[[Progress], None]
    interruption: BaseException | None
    likelihood: Likelihood | None = None
    composed_search: Any = None
    pi_groups: PiGroups | None = None
    user_features: np.ndarray | None = None
    enumerated_trees: Sequence[KSTTree] = ()
    search_job: "Job | None" = None
    _sample: TrainingSample | None = None

    @property
    def remaining_seconds(self) -> float:
        return self.deadline - time.monotonic()

    @property
    def is_stale(self) -> bool:
        """Whether the trees of ``run`` were scored on other data or settings, or not at all."""
        return self.run.scoring_fingerprint != self.scoring_fingerprint

    def get_sample(self, loss: Loss) -> TrainingSample:
        """Return the row sample, as it was when ``run`` stopped unless that is stale."""
        if self._sample is None:
            if self.is_stale:
                self.run.sampling_trees = []
            sample = TrainingSample(self.X, self.y, self.weights, loss, self.run.seed)
            for tree in self.run.sampling_trees:
                sample.include_missed_rows(tree)
            self._sample = sample
        return self._sample

    def include_missed_rows(self, tree: KSTTree) -> bool:
        """Check a tree of the search on all rows, and return whether the sample has changed.

        If it has, ``run`` is stale until the caller rescores it and calls ``mark_scored``.
        """
        assert self._sample is not None and self.run.scaler is not None
        tree = self.run.scaler.unscale_tree(tree)
        if has_changed := self._sample.include_missed_rows(tree):
            self.run.scoring_fingerprint = ""
            self.run.sampling_trees.append(tree)
        return has_changed

    def mark_scored(self) -> None:
        """Record that every tree of ``run`` is scored on this job's sample and settings."""
        self.run.scoring_fingerprint = self.scoring_fingerprint


def is_check_due(round_number: int) -> bool:
    """Whether the best tree is checked on all rows after this round: rounds 1, 2, 4, 8, ..."""
    return round_number.bit_count() == 1
