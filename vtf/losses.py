"""Losses per row, with their derivatives with respect to a model's outputs.

The last axis of `outputs` and `targets` indexes the outputs, and the others are broadcast.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from array_api_compat import array_namespace
from scipy.special import entr

from vtf.arrays import Array

# A single-precision sigmoid rounds to exactly 0 or 1, where the log loss has no derivative.
_MIN_PROBABILITY = 1e-7


@dataclass(frozen=True)
class Loss:
    """A loss of (outputs, targets). Class targets are one-hot, or one 0/1 column if binary."""

    value: Callable[[Array, Array], Array]
    derivative: Callable[[Array, Array], Array]
    null_loss: Callable[[np.ndarray], float]


def _compute_squared_error(outputs: Array, targets: Array) -> Array:
    return array_namespace(outputs).mean((outputs - targets) ** 2, axis=-1)


def _differentiate_squared_error(outputs: Array, targets: Array) -> Array:
    return (outputs - targets) * (2 / outputs.shape[-1])


def _compute_variance(targets: np.ndarray) -> float:
    return float(targets.var(axis=0).mean())


def _compute_log_partition(logits: Array) -> Array:
    """Return log Σ exp(logits); a single logit is relative to a second one of 0."""
    xp = array_namespace(logits)
    if logits.shape[-1] == 1:
        return xp.logaddexp(xp.zeros_like(logits), logits)
    maximum = xp.max(logits, axis=-1, keepdims=True)
    return maximum + xp.log(xp.sum(xp.exp(logits - maximum), axis=-1, keepdims=True))


def _compute_cross_entropy(logits: Array, targets: Array) -> Array:
    true_logits = array_namespace(logits).sum(targets * logits, axis=-1)
    return _compute_log_partition(logits)[..., 0] - true_logits


def _differentiate_cross_entropy(logits: Array, targets: Array) -> Array:
    return array_namespace(logits).exp(logits - _compute_log_partition(logits)) - targets


def _expand_binary(columns: Array) -> Array:
    if columns.shape[-1] > 1:
        return columns
    return array_namespace(columns).concat([1 - columns, columns], axis=-1)


def _compute_likelihood(probabilities: Array, targets: Array) -> Array:
    xp = array_namespace(probabilities)
    likelihood = xp.sum(_expand_binary(probabilities) * _expand_binary(targets), axis=-1)
    return xp.where(likelihood < _MIN_PROBABILITY, _MIN_PROBABILITY, likelihood)


def _compute_log_loss(probabilities: Array, targets: Array) -> Array:
    return -array_namespace(probabilities).log(_compute_likelihood(probabilities, targets))


def _differentiate_log_loss(probabilities: Array, targets: Array) -> Array:
    direction = 2 * targets - 1 if targets.shape[-1] == 1 else targets
    return -direction / _compute_likelihood(probabilities, targets)[..., None]


def _compute_entropy(targets: np.ndarray) -> float:
    return float(entr(_expand_binary(targets).mean(axis=0)).sum())


LOSSES = {
    "squared_error": Loss(_compute_squared_error, _differentiate_squared_error, _compute_variance),
    "cross_entropy": Loss(_compute_cross_entropy, _differentiate_cross_entropy, _compute_entropy),
    "log_loss": Loss(_compute_log_loss, _differentiate_log_loss, _compute_entropy),
    "brier": Loss(_compute_squared_error, _differentiate_squared_error, _compute_variance),
}


def to_logits(probabilities: Array) -> Array:
    """Return the logits whose cross-entropy equals the log loss of `probabilities`."""
    xp = array_namespace(probabilities)
    expanded = _expand_binary(probabilities)
    logs = xp.log(xp.where(expanded < _MIN_PROBABILITY, _MIN_PROBABILITY, expanded))
    return logs if probabilities.shape[-1] > 1 else logs[..., 1:] - logs[..., :1]


def infer_loss(outputs: np.ndarray, y: np.ndarray) -> str:
    """Name the loss of a model that does not say what it predicts, from its outputs."""
    one_output = outputs.shape[1] == 1
    has_labels = y.size == len(y) and (not one_output or len(np.unique(y)) == 2)
    if not has_labels:
        return "squared_error"
    in_unit_range = outputs.min() >= 0 and outputs.max() <= 1
    if in_unit_range and (one_output or np.allclose(outputs.sum(axis=1), 1, atol=1e-3)):
        return "log_loss"
    return "cross_entropy"


def encode_targets(
    y: np.ndarray, loss: str, n_outputs: int, classes: np.ndarray | None
) -> np.ndarray:
    """Return y in the shape of the model's outputs."""
    if loss == "squared_error":
        try:
            targets = y.reshape(len(y), -1).astype(float)
        except ValueError as error:
            raise ValueError(f"The loss {loss!r} needs numbers in y: {error}") from error
        if targets.shape[1] != n_outputs:
            raise ValueError(f"The model has {n_outputs} outputs but y has {targets.shape[1]}.")
        return targets
    if y.size != len(y):
        raise ValueError(f"The loss {loss!r} needs one label a row, but y has shape {y.shape}.")
    if classes is None:
        classes = _infer_classes(y, max(n_outputs, 2))
    if len(classes) != max(n_outputs, 2):
        raise ValueError(
            f"The model gives {n_outputs} scores a row for {len(classes)} classes, but must give "
            "one for each class."
        )
    one_hot = y.reshape(-1, 1) == classes
    if not one_hot.any(axis=1).all():
        unknown = np.unique(y[~one_hot.any(axis=1)]).tolist()
        raise ValueError(f"y has labels {unknown} outside the model's classes {classes.tolist()}.")
    return one_hot[:, -n_outputs:].astype(float)


def _infer_classes(y: np.ndarray, n_classes: int) -> np.ndarray:
    labels = np.unique(y)
    if len(labels) == n_classes:
        return labels
    if set(labels.tolist()) <= set(range(n_classes)):
        return np.arange(n_classes)
    raise ValueError(f"The model scores {n_classes} classes but y has {len(labels)} labels.")
