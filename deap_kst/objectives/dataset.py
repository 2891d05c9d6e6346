"""Training rows with their weights and likelihood."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from deap_kst.kernel.blocks import Blocks, build_blocks
from deap_kst.objectives.likelihoods import (
    Bernoulli,
    KnownErrors,
    Likelihood,
    Loss,
    resolve_likelihood,
)
from deap_kst.objectives.sample_size import compute_effective_sample_size

# Training continues to this fraction of the null loss, so that exact constants get all digits.
_TRAINING_GOAL = 1e-28

Shared = TypeVar("Shared")


class Dataset:
    """The rows of positive weight. ``weights`` sums to 1.

    :ivar loss: the loss as it was given.
    :ivar likelihood: that loss, with its parameters derived from these targets where unset.
    """

    def __init__(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, loss: Loss
    ) -> None:
        X, y = np.asarray(X, dtype=np.float64), np.asarray(y, dtype=np.float64)
        y = y[:, 0] if y.shape[1:] == (1,) else y
        weights = np.ones(y.shape) if sample_weight is None else np.asarray(sample_weight, float)
        if X.ndim != 2 or not y.shape == weights.shape == (len(X),):
            raise ValueError(
                "X must be a table with one target and one weight a row, "
                f"but the shapes are {X.shape}, {y.shape} and {weights.shape}"
            )
        for name, values in ("X", X), ("y", y), ("sample_weight", weights):
            if not np.isfinite(values).all():
                raise ValueError(f"{name} holds NaN or infinity")
        if (weights < 0).any() or not weights.any():
            raise ValueError("sample_weight must not be negative, nor zero in every row")
        if not weights.all():
            X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
        self.X, self.y, self.weights, self.loss = X, y, weights / weights.sum(), loss
        self.likelihood = resolve_likelihood(loss).bind(y)

    def __len__(self) -> int:
        return len(self.y)

    def with_loss(self, loss: Loss) -> "Dataset":
        """Return the same rows under another loss, sharing what does not depend on it."""
        other = object.__new__(Dataset)
        vars(other).update(self.__getstate__(), loss=loss, _source=self._source)
        other.likelihood = resolve_likelihood(loss).bind(self.y)
        return other

    def get_variant(self, likelihood: Likelihood) -> "Dataset":
        """Return ``with_loss(likelihood)``, cached: noise models are compared again and again."""
        variants = vars(self._source).setdefault("_variants", {})
        if likelihood not in variants:
            variants[likelihood] = self.with_loss(likelihood)
        return variants[likelihood]

    def get_shared(self, compute: Callable[..., Shared], *arguments: Hashable) -> Shared:
        """Return ``compute(self, *arguments)``, computed once for these rows under any loss."""
        results = vars(self._source).setdefault("_shared", {})
        if (compute, arguments) not in results:
            results[compute, arguments] = compute(self, *arguments)
        return results[compute, arguments]

    def compute_loss(self, predictions: np.ndarray) -> float:
        """Return the weighted mean loss of a prediction for each row."""
        return float(self.weights @ self.likelihood.compute_row_losses(self.y, predictions))

    @cached_property
    def null_loss(self) -> float:
        """About the loss of the best constant: the reference for all other losses."""
        constant = self.likelihood.estimate_constant(self.y, self.weights)
        loss = self.compute_loss(np.full(len(self), constant))
        # Rounding alone gives a constant target a small loss.
        return max(loss, self._compute_rounding_loss(1e-7)) or 1.0

    @cached_property
    def resolution(self) -> float:
        """The loss at which a fit is exact, as far as floating point can tell."""
        if self.has_labels:
            # Once the classes are separated, steeper log-odds lower the loss but add nothing.
            return min(max(self.weights.min(), 1e-7), self.null_loss / 10)
        relative = self.likelihood.relative_resolution * self.null_loss
        return max(relative, self._compute_rounding_loss(1e-14))

    def _compute_rounding_loss(self, relative_error: float) -> float:
        if isinstance(self.likelihood, Bernoulli):
            return relative_error * 1e-5
        return self.compute_loss(self.y * (1 + relative_error))

    @property
    def has_labels(self) -> bool:
        """Whether the targets are classes, and not numbers or probabilities."""
        return isinstance(self.likelihood, Bernoulli) and self.likelihood.has_labels

    @cached_property
    def effective_sample_size(self) -> float:
        """The number of independent rows of equal weight that hold as much information."""
        if self._source is not self:
            return self._source.effective_sample_size
        # Known errors differ in precision, but each row is still one measurement.
        weights = None if isinstance(self.likelihood, KnownErrors) else self.weights
        return compute_effective_sample_size(self.X, self.y, weights)

    @cached_property
    def blocks(self) -> Blocks:
        """The rows and the loss in the kernel's layout."""
        goal = self.resolution if self.has_labels else _TRAINING_GOAL * self.null_loss
        return *self._source._row_blocks, self.likelihood.to_kernel(), goal

    @cached_property
    def columns(self) -> np.ndarray:
        """Each feature's values in the order of the kernel's rows, padding included."""
        return np.hstack(list(self.blocks[0][:, : self.X.shape[1]]))

    @cached_property
    def _row_blocks(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return build_blocks(self.X, self.y, self.weights)

    @property
    def _source(self) -> "Dataset":
        """The dataset that caches what ``with_loss`` shares."""
        return vars(self).get("_source", self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("X", "y", "weights", "loss", "likelihood")}
