"""A differentiable surrogate of a model with no gradient, in which masks scale features' effects.

A tree is piecewise constant in its inputs: scaling an input changes nothing or crosses a split,
and a category cannot be scaled at all. So each row's output is decomposed once, as
f(origin) + Σᵢ Eᵢ, and a mask gives f(origin) + Σᵢ wᵢEᵢ. That equals the model at the masks of
zeros and of ones. For a linear model it equals scaling the inputs, at every mask.
"""

import numpy as np

from vtf.arrays import NUMPY
from vtf.losses import to_logits
from vtf.maskings import ValueScaling
from vtf.networks.base import Network, Pullback
from vtf.objective import Objective


class _EffectSum(Network):
    """Sums inputs of shape (rows, features, outputs) over the features."""

    def __init__(self, intercept: np.ndarray) -> None:
        self._intercept = intercept

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        return np.einsum("nfo->no", inputs) + self._intercept

    def linearise(self, inputs: np.ndarray) -> tuple[np.ndarray, Pullback]:
        return self.forward(inputs), lambda g: np.broadcast_to(g[:, None], inputs.shape)


def build_surrogate(
    objective: Objective, y: np.ndarray, classes: np.ndarray | None, rng: np.random.Generator
) -> Objective:
    """Return the surrogate's objective, for one pass over the rows per feature.

    Each row restores its features in a random order, and Eᵢ is the change in the output when
    feature i is restored: a one-sample estimate of its Shapley value.
    """
    # A sum of effects may leave [0, 1], where the log loss is undefined.
    uses_logits = objective.loss_name == "log_loss"
    link = to_logits if uses_logits else np.asarray
    rows, n_features = objective.all_rows, objective.n_features
    intercept = link(objective.compute_outputs(np.zeros(n_features), rows[:1]))[0]
    if not np.isfinite(intercept).all():
        intercept = link(objective.base_outputs).mean(axis=0)

    masks = np.zeros((len(rows), n_features))
    effects = np.zeros((*masks.shape, len(intercept)))
    previous = intercept
    for features in rng.permuted(np.tile(np.arange(n_features), (len(rows), 1)), axis=1).T:
        masks[rows, features] = 1
        outputs = link(objective.compute_outputs(masks, rows))
        # A mixture of a row and the origin may lie outside the model's domain.
        outputs = np.where(np.isfinite(outputs), outputs, previous)
        effects[rows, features], previous = outputs - previous, outputs

    feature_of = np.arange(n_features).repeat(len(intercept))
    return Objective(
        _EffectSum(intercept),
        ValueScaling(effects, feature_of, np.zeros(effects.shape[1:]), NUMPY),
        y,
        loss="cross_entropy" if uses_logits else objective.loss_name,
        classes=classes,
        max_bytes=objective.max_bytes,
        subsample=False,
    )
