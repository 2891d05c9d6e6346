"""What a model keeps of its training rows for standard errors and intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from deap_kst.objectives.likelihoods import HeavyTailed, Likelihood, Multiplicative

# The probabilities at which the quantiles of the absolute residuals are stored.
QUANTILE_LEVELS = (0.0, 0.1, 0.3, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.925, 0.95, 0.975, 0.99, 0.997)
# The residuals' own quantile gets half of the weight once this many rows lie beyond it.
_PRIOR_TAIL_ROW_COUNT = 5


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """A formula's constants and residuals, to first order around its optimum.

    Residuals are measured on the ``NoiseScale`` of the front's noise model.

    :ivar covariance_root: a row for each free number. The covariance is ``root @ root.T``.
    :ivar null_directions: columns along which the free numbers change no training prediction.
    :ivar degrees_of_freedom: of the noise level's estimate; infinite if that level is known.
    :ivar noise_std: the standard deviation of a typical row's noise.
    :ivar residual_quantiles: those of the absolute leave-one-out residuals, each divided by its
        standard deviation in units of ``noise_std``, at ``QUANTILE_LEVELS``.
    :ivar row_count: the effective number of those residuals.
    :ivar leave_one_out_loss: the mean loss of a row when the constants are fitted without it.
    """

    covariance_root: np.ndarray
    null_directions: np.ndarray
    degrees_of_freedom: float
    noise_std: float
    residual_quantiles: Sequence[float]
    row_count: float
    leave_one_out_loss: float

    def compute_t_factor(self, coverage: float) -> float:
        """Return the half-width of Student's interval, in standard errors."""
        from scipy.special import ndtri, stdtrit

        if self.degrees_of_freedom == math.inf:
            return float(ndtri((1 + coverage) / 2))
        return float(stdtrit(self.degrees_of_freedom, (1 + coverage) / 2))

    def compute_residual_factor(self, coverage: float) -> float:
        """Return the half-width of a prediction interval, in standard deviations.

        Student's quantile is exact for a few Gaussian residuals. The residuals' own quantile needs
        many rows, but holds for any distribution, and so for a formula that is an approximation.
        """
        level = min(coverage, QUANTILE_LEVELS[-1])
        empirical = float(np.interp(level, QUANTILE_LEVELS, self.residual_quantiles))
        empirical *= self.compute_t_factor(coverage) / self.compute_t_factor(level)
        tail_count = self.row_count * (1 - level)
        weight = tail_count / (tail_count + _PRIOR_TAIL_ROW_COUNT)
        return weight * empirical / self.noise_std + (1 - weight) * self.compute_t_factor(coverage)


class NoiseScale:
    """The scale on which a noise model's residuals are symmetric, with one standard deviation."""

    def __init__(self, likelihood: Likelihood) -> None:
        if isinstance(likelihood, HeavyTailed):
            likelihood = likelihood.inlier_model
        self.likelihood, self.offset, self.median_ratio = likelihood, 0.0, 1.0
        if isinstance(likelihood, Multiplicative):
            self.offset, self.median_ratio = likelihood.offset, likelihood.median_ratio

    def standardise(self, values: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Return the residuals of ``values``, which may be targets or another formula's medians."""
        if not self.offset:
            return (values - predictions) / self.likelihood.compute_noise_profile(predictions)
        medians = predictions * self.median_ratio
        return np.arcsinh(values / self.offset) - np.arcsinh(medians / self.offset)

    def restore(self, residuals: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Return the values that have these residuals: the inverse of ``standardise``."""
        if not self.offset:
            return predictions + residuals * self.likelihood.compute_noise_profile(predictions)
        centres = np.arcsinh(predictions * self.median_ratio / self.offset)
        return self.offset * np.sinh(centres + residuals)

    def compute_slopes(self, predictions: np.ndarray) -> np.ndarray:
        """Return the magnitude of each residual's derivative by its prediction."""
        profile = self.likelihood.compute_noise_profile(predictions * self.median_ratio)
        return self.median_ratio / profile


def check_coverage(coverage: float) -> None:
    """Raise ``ValueError`` unless ``coverage`` is a probability strictly between 0 and 1."""
    if not (isinstance(coverage, float | np.floating) and 0 < coverage < 1):
        raise ValueError(f"coverage must be between 0 and 1, such as 0.9, not {coverage!r:.40}")
