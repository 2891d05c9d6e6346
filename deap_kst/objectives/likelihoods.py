"""Noise models: the loss that the kernel minimises, and the likelihood that it implies.

A likelihood's parameters and losses are in the user's units, whatever the scale of the targets
that it is applied to: ``unit`` converts those. numba and SciPy are imported on first use,
since a loaded model predicts without them.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from deap_kst.kernel import loss_codes
from deap_kst.kernel.loss_codes import KernelLoss, pack_loss

# Targets more than this factor below the largest count as zero, so that squares stay finite.
_MAX_DYNAMIC_RANGE = 1e100
# The prior probability that a row is an outlier.
_OUTLIER_PROBABILITY = 0.01
# The Bernoulli variance is floored at this value, so that steep log-odds have a cost.
_MIN_BERNOULLI_VARIANCE = 0.02


@dataclass(frozen=True)
class Likelihood:
    """Additive noise of unknown scale: the base of all noise models.

    :ivar unit: the value, in the user's units, of a target of 1.
    """

    name: ClassVar[str]
    #: The mean loss that rounding leaves, as a fraction of a constant's.
    relative_resolution: ClassVar[float] = 1e-23
    #: The code length, in nats, of the noise model's own parameters.
    parameter_cost: ClassVar[float] = 0.0

    unit: float = field(default=1.0, kw_only=True, repr=False)

    def __str__(self) -> str:
        return self.name

    def bind(self, y: np.ndarray) -> Self:
        """Check the targets, and return a copy whose unset parameters are derived from them."""
        return self

    def to_kernel(self) -> KernelLoss:
        """Return the kernel's code of this loss, ``unit`` and four parameters."""
        return pack_loss(loss_codes.SQUARED, self.unit)

    def compute_row_losses(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Return each row's loss, which is 0 where the prediction equals the target."""
        from deap_kst.kernel import compilation

        return compilation.compute_row_losses(self.to_kernel(), y, predictions)

    def estimate_constant(self, y: np.ndarray, weights: np.ndarray) -> float:
        """Return a constant prediction whose loss is near the minimum."""
        return float(weights @ y)

    def compute_noise_profile(self, predictions: np.ndarray) -> np.ndarray:
        """Return each row's standard deviation, in the user's units, at a dispersion of 1."""
        return np.ones(predictions.shape)

    def estimate_dispersion(self, loss: float) -> float:
        """Return the variance that multiplies the noise profile, given an unbiased mean loss."""
        return loss

    def compute_code_length(self, y: np.ndarray, weights: np.ndarray, loss: float) -> float:
        """Return the weighted mean negative log-likelihood of a row, given the mean loss."""
        log_profile = float(weights @ np.log(self.compute_noise_profile(y)))
        return 0.5 * math.log(2 * math.pi * math.e * loss) + log_profile

    def has_known_scale(self, y: np.ndarray) -> bool:
        """Whether the noise level is given, so that no degree of freedom estimates it."""
        return False


@dataclass(frozen=True)
class Gaussian(Likelihood):
    """Additive Gaussian noise: least squares."""

    name = "squared"


@dataclass(frozen=True)
class KnownErrors(Likelihood):
    """Gaussian noise of known standard deviations ``sigma``, given as weights ``1 / sigma**2``.

    The noise level is never taken to be below the stated one. It rises above it when χ² does,
    so that understated errors do not buy a longer formula.

    :ivar variance: the harmonic mean of ``sigma**2``.
    """

    name = "known_errors"

    variance: float = 1.0
    row_count: float = 1

    def compute_chi_squared(self, loss: float) -> float:
        """Return the sum of squared residuals in units of ``sigma``, given the mean loss."""
        return self.row_count * loss / self.variance

    def estimate_dispersion(self, loss: float) -> float:
        return max(loss, self.variance)

    def compute_code_length(self, y: np.ndarray, weights: np.ndarray, loss: float) -> float:
        variance = self.estimate_dispersion(loss)
        return 0.5 * (math.log(2 * math.pi * variance) + loss / variance)


@dataclass(frozen=True)
class Relative(Likelihood):
    """Least squares of ``(y - prediction) / hypot(y, offset)``."""

    name = "relative"
    relative_resolution = 1e-21

    offset: float = 0.0

    def bind(self, y: np.ndarray) -> Self:
        if not self.offset and not y.all():
            raise ValueError("the relative loss divides by y, which holds a zero")
        return self

    def to_kernel(self) -> KernelLoss:
        return pack_loss(loss_codes.RELATIVE, self.unit, self.offset)

    def estimate_constant(self, y: np.ndarray, weights: np.ndarray) -> float:
        profile = self.compute_noise_profile(y)
        return float(np.average(y, weights=weights * (profile.min() / profile) ** 2))

    def compute_noise_profile(self, predictions: np.ndarray) -> np.ndarray:
        return np.hypot(predictions * self.unit, self.offset)


@dataclass(frozen=True)
class Multiplicative(Likelihood):
    """Noise in proportion to the value: ``asinh(y / offset)`` is Gaussian.

    ``offset`` defaults to far below every nonzero ``abs(y)``. The residual is then
    ``log(y / prediction)`` for targets of either sign.

    :ivar median_ratio: the noise's median over its mean. The formula gives the mean.
    """

    name = "multiplicative"
    relative_resolution = 1e-21
    parameter_cost = 2.0

    offset: float = 0.0
    median_ratio: float = 1.0

    def bind(self, y: np.ndarray) -> Self:
        if self.offset:
            return self
        magnitudes = np.abs(y[y != 0] * self.unit) if y.any() else np.ones(1)
        # A target of exactly 0 needs an additive part, about as large as the smallest nonzero one.
        offset = magnitudes.min() * (0.01 if y.all() else 1.0)
        return replace(self, offset=float(max(offset, magnitudes.max() / _MAX_DYNAMIC_RANGE)))

    def to_kernel(self) -> KernelLoss:
        return pack_loss(loss_codes.TRANSFORMED, self.unit, self.offset, self.median_ratio)

    def estimate_constant(self, y: np.ndarray, weights: np.ndarray) -> float:
        scale = self.offset / self.unit
        return scale * math.sinh(weights @ np.arcsinh(y / scale)) / self.median_ratio

    def compute_noise_profile(self, predictions: np.ndarray) -> np.ndarray:
        return np.hypot(predictions * self.unit, self.offset)


@dataclass(frozen=True)
class Mixed(Multiplicative):
    """Additive noise where ``abs(y)`` is below ``offset``, and multiplicative noise above it."""

    name = "mixed"
    parameter_cost = 4.0

    def bind(self, y: np.ndarray) -> Self:
        offset = self.offset or float(np.abs(y).mean()) * self.unit or 1.0
        return replace(self, offset=offset)


@dataclass(frozen=True)
class HeavyTailed(Likelihood):
    """Gaussian noise on most rows, and outliers that are uniform over the targets' range.

    :ivar scale: the standard deviation of the inliers.
    :ivar span: the width of the outliers' distribution.
    :ivar offset: that of ``Mixed``, if the inliers' noise grows with the value; else 0.
    """

    name = "heavy_tailed"
    parameter_cost = 4.0

    scale: float = 0.0
    span: float = 0.0
    offset: float = 0.0

    @property
    def inlier_model(self) -> Likelihood:
        """The noise model of the rows that are not outliers."""
        return Mixed(self.offset, unit=self.unit) if self.offset else Gaussian(unit=self.unit)

    @property
    def outlier_odds(self) -> float:
        """The posterior odds that a row with a residual of 0 is an outlier."""
        prior_odds = _OUTLIER_PROBABILITY / (1 - _OUTLIER_PROBABILITY)
        return prior_odds * self.scale * math.sqrt(2 * math.pi) / self.span

    def bind(self, y: np.ndarray) -> Self:
        y = y * self.unit
        transformed = np.arcsinh(y / self.offset) if self.offset else y
        scale = self.scale or 1.5 * _compute_median_deviation(transformed)
        return replace(self, scale=scale, span=self.span or max(float(np.ptp(transformed)), scale))

    def to_kernel(self) -> KernelLoss:
        kind = loss_codes.TRANSFORMED if self.offset else loss_codes.SQUARED
        return pack_loss(kind, self.unit, self.offset, 1.0, self.scale, self.outlier_odds)

    def find_outliers(self, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Return whether each row is more probably an outlier than not."""
        squares = self.inlier_model.compute_row_losses(y, predictions)
        return squares > -2 * self.scale**2 * math.log(self.outlier_odds)

    def estimate_constant(self, y: np.ndarray, weights: np.ndarray) -> float:
        return float(np.median(y))

    def compute_noise_profile(self, predictions: np.ndarray) -> np.ndarray:
        return self.inlier_model.compute_noise_profile(predictions)

    def estimate_dispersion(self, loss: float) -> float:
        return self.scale**2

    def compute_code_length(self, y: np.ndarray, weights: np.ndarray, loss: float) -> float:
        peak = self.inlier_model.compute_code_length(y, weights, self.scale**2) - 0.5
        peak -= math.log1p(-_OUTLIER_PROBABILITY) + math.log1p(self.outlier_odds)
        return peak + loss / (2 * self.scale**2)


@dataclass(frozen=True)
class Absolute(Likelihood):
    """Laplace noise: the loss is ``abs(residual)``, smoothed below ``delta``."""

    name = "absolute"
    relative_resolution = 1e-11
    #: The default ``delta``, as a fraction of the targets' median absolute deviation.
    relative_delta: ClassVar[float] = 1e-6

    delta: float = 0.0

    def bind(self, y: np.ndarray) -> Self:
        delta = self.relative_delta * _compute_median_deviation(y * self.unit)
        return replace(self, delta=self.delta or delta)

    def to_kernel(self) -> KernelLoss:
        return pack_loss(loss_codes.ABSOLUTE, self.unit, self.delta)

    def estimate_dispersion(self, loss: float) -> float:
        return loss**2

    def compute_code_length(self, y: np.ndarray, weights: np.ndarray, loss: float) -> float:
        # Gross outliers inflate the loss, and so shrink every real gain in its logarithm.
        deviations = np.abs(y - np.median(y))
        clipped_sum = np.minimum(deviations, 5 * np.median(deviations)).sum()
        inflation = float(deviations.sum() / clipped_sum) if clipped_sum else 1.0
        return inflation * 0.5 * math.log(4 * math.e**2 * self.estimate_dispersion(loss))


@dataclass(frozen=True)
class Huber(Absolute):
    """The squared residual up to ``delta``, and linear beyond it."""

    name = "huber"
    relative_resolution = 1e-23
    relative_delta = 0.1

    def to_kernel(self) -> KernelLoss:
        return pack_loss(loss_codes.HUBER, self.unit, self.delta)

    def estimate_dispersion(self, loss: float) -> float:
        return loss + (loss / (2 * self.delta)) ** 2


@dataclass(frozen=True)
class Poisson(Likelihood):
    """Counts: the formula is their mean, and the loss is the deviance."""

    name = "poisson"
    relative_resolution = 1e-14

    def bind(self, y: np.ndarray) -> Self:
        if y.min() < 0:
            raise ValueError(f"the Poisson loss needs y >= 0, but y holds {y.min() * self.unit:g}")
        return self

    def to_kernel(self) -> KernelLoss:
        return pack_loss(loss_codes.POISSON, self.unit)

    def compute_noise_profile(self, predictions: np.ndarray) -> np.ndarray:
        return np.sqrt(np.maximum(predictions * self.unit, loss_codes.MIN_POISSON_MEAN))

    def has_known_scale(self, y: np.ndarray) -> bool:
        return True

    def estimate_dispersion(self, loss: float) -> float:
        return 1.0

    def compute_code_length(self, y: np.ndarray, weights: np.ndarray, loss: float) -> float:
        from scipy.special import gammaln, xlogy

        counts = y * self.unit
        return loss / 2 + float(weights @ (counts - xlogy(counts, counts) + gammaln(counts + 1)))


@dataclass(frozen=True)
class Bernoulli(Likelihood):
    """Class labels or probabilities: the formula is the log-odds, and the loss the deviance.

    :ivar has_labels: whether the targets are 0 and 1. The noise of probabilities is estimated.
    """

    name = "logistic"
    relative_resolution = 1e-11

    has_labels: bool = True

    def bind(self, y: np.ndarray) -> Self:
        if y.min() < 0 or y.max() > 1:
            raise ValueError("the logistic loss needs y between 0 and 1")
        return replace(self, has_labels=bool(((y == 0) | (y == 1)).all()))

    def to_kernel(self) -> KernelLoss:
        return pack_loss(loss_codes.LOGISTIC, 1.0)

    def estimate_constant(self, y: np.ndarray, weights: np.ndarray) -> float:
        mean = float(np.clip(weights @ y, 1e-12, 1 - 1e-12))
        return math.log(mean / (1 - mean))

    def compute_noise_profile(self, predictions: np.ndarray) -> np.ndarray:
        variances = 0.25 / np.cosh(np.clip(predictions / 2, -30, 30)) ** 2
        return np.maximum(variances, _MIN_BERNOULLI_VARIANCE) ** -0.5

    def has_known_scale(self, y: np.ndarray) -> bool:
        return self.has_labels

    def estimate_dispersion(self, loss: float) -> float:
        return 1.0 if self.has_labels else loss

    def compute_code_length(self, y: np.ndarray, weights: np.ndarray, loss: float) -> float:
        return loss / 2 if self.has_labels else 0.5 * math.log(loss)


@dataclass(frozen=True)
class CustomLoss(Likelihood):
    """An ``autograd.numpy`` function ``loss(y, prediction)`` that returns each row's loss.

    The loss must be lowest where the prediction equals the target. The description length
    treats it as a squared residual. A loaded model has ``function=None``.
    """

    name = "custom"
    relative_resolution = 1e-14

    function: Callable[[Any, Any], Any] | None = None

    def to_kernel(self) -> KernelLoss:
        if self.function is None:
            raise ValueError("a model file does not hold a loss function: set loss= again")
        from deap_kst.kernel import compilation

        return pack_loss(compilation.get_loss_address(self.function), self.unit)


@dataclass(frozen=True)
class Automatic(Likelihood):
    """Stands for the noise model that the search selects. Until then it is least squares."""

    name = "auto"


NAMED_LIKELIHOODS: dict[str, type[Likelihood]] = {
    cls.name: cls
    for cls in (Automatic, Gaussian, Multiplicative, Mixed, HeavyTailed, Poisson)
    + (Absolute, Huber, Relative, Bernoulli)
}
REGRESSION_LOSSES = tuple(name for name in NAMED_LIKELIHOODS if name != Bernoulli.name)
Loss = str | Likelihood | Callable[[Any, Any], Any]


def resolve_likelihood(loss: Loss) -> Likelihood:
    """Return the likelihood that a name, a function or a likelihood stands for."""
    if isinstance(loss, Likelihood):
        return loss
    if callable(loss):
        return CustomLoss(loss)
    if loss not in NAMED_LIKELIHOODS:
        raise ValueError(f"no loss is named {loss!r}: choose from {list(NAMED_LIKELIHOODS)}")
    return NAMED_LIKELIHOODS[loss]()


def _compute_median_deviation(values: np.ndarray) -> float:
    deviations = np.abs(values - np.median(values))
    return float(np.median(deviations) or deviations.mean() or 1.0)
