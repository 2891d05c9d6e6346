"""The held-out fidelity of each formula on a metamodel's fronts."""

import math
from collections.abc import Sequence
from typing import NamedTuple

Scores = dict[str, float]


class FrontFidelity(NamedTuple):
    """``scores[output][index]`` scores the model that uses that candidate for that output.

    The other outputs then use the candidates whose indices are in ``chosen``.
    """

    chosen: list[int]
    scores: list[list[Scores]]

    def compute_scores(self, chosen: Sequence[int]) -> Scores | None:
        """Return the scores of the model that uses ``chosen``, or ``None`` if they are unknown."""
        base = self.scores[0][self.chosen[0]]
        changed = [self.scores[k][i] for k, i in enumerate(chosen) if i != self.chosen[k]]
        if len(changed) <= 1:
            return dict(changed[0] if changed else base)
        if "accuracy" in base:
            return None  # normalising the probabilities couples a classifier's outputs
        # A regressor's R² and mean squared error are means over its outputs.
        r2 = base["r2"] + sum(each["r2"] - base["r2"] for each in changed)
        mse = base["rmse"] ** 2 + sum(each["rmse"] ** 2 - base["rmse"] ** 2 for each in changed)
        return base | {"r2": r2, "rmse": math.sqrt(max(mse, 0.0))}
