"""Prediction intervals from stored uncertainties, in NumPy alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from deap_kst.objectives.likelihoods import Likelihood, Poisson
from deap_kst.trees import KSTTree
from deap_kst.trees.tree import split_rows
from deap_kst.uncertainty.summary import NoiseScale, Uncertainty

# A finite difference changes a constant by the larger of these fractions of its value and error.
_RELATIVE_STEP, _ERROR_STEP = 1e-6, 1e-4
# A rival's centre and width are clipped at this many widths of the formula in use.
_MAX_RIVAL_DISTANCE, _BISECTION_STEPS = 1e6, 34


class Component(NamedTuple):
    """A formula in the predictive mixture, with its odds against the formula in use."""

    tree: KSTTree
    uncertainty: Uncertainty
    odds: float


@np.errstate(all="ignore")
def compute_intervals(
    components: Sequence[Component],
    likelihood: Likelihood,
    X: np.ndarray,
    coverage: float,
    sigma: np.ndarray | None = None,
) -> np.ndarray:
    """Return the lower and upper bound for each row; NaN where the first formula is undefined.

    :param components: the formula in use, and then its rivals.
    :param sigma: the standard deviation of each row's noise, in place of the training rows'.
    """
    scale, bounds = NoiseScale(likelihood), np.empty((len(X), 2))
    for rows in split_rows(len(X)):
        predictions = np.array([each.tree.predict(X[rows]) for each in components])
        # Without noise the interval is for the formula's value, which is a mean and no median.
        ratio = 1.0 if sigma is None else scale.median_ratio
        centres = scale.standardise(predictions * scale.median_ratio, predictions[0])
        widths = np.array(
            [
                _compute_half_widths(
                    each, scale, X[rows], values, coverage, None if sigma is None else sigma[rows]
                )
                * (1.0 if scale.offset else _compute_profile_ratio(scale, values, predictions[0]))
                for each, values in zip(components, predictions, strict=True)
            ]
        )
        odds = np.array([[each.odds] for each in components])
        for column, sign in enumerate((-1, 1)):
            residuals = sign * _find_upper_bounds(sign * centres, widths, odds, coverage)
            bounds[rows, column] = scale.restore(residuals, predictions[0]) / ratio
    return np.maximum(bounds, 0) if isinstance(likelihood, Poisson) else bounds


def compute_prediction_std(tree: KSTTree, uncertainty: Uncertainty, X: np.ndarray) -> np.ndarray:
    """Return the standard error of each prediction, by central differences in each free number.

    A difference along a column of the covariance's root would be cheaper. But correlated numbers
    move far along it, and their effects cancel only to first order.
    """
    root = uncertainty.covariance_root
    is_uncertain = root.any(axis=1)
    if not is_uncertain.any():
        return np.zeros(len(X))
    root, indices = root[is_uncertain], tree.program.free[is_uncertain]
    scales = np.abs(root).max(axis=1)
    # Each number's standard error with all others fixed gives a step for a value near 0.
    conditional_errors = scales / np.linalg.norm(np.linalg.pinv(root / scales[:, None]), axis=0)
    steps = np.maximum(
        _RELATIVE_STEP * np.abs(tree.numbers[indices]), _ERROR_STEP * conditional_errors
    )

    def predict_shifted(index: int, step: float) -> np.ndarray:
        shifted, numbers = KSTTree(tree), tree.numbers.copy()
        numbers[index] += step
        shifted.numbers = numbers
        return shifted.predict(X)

    jacobian = [
        (predict_shifted(index, step) - predict_shifted(index, -step)) / (2 * step)
        for index, step in zip(indices, steps, strict=True)
    ]
    return np.linalg.norm(root.T @ np.nan_to_num(jacobian), axis=0)


def _compute_half_widths(
    component: Component,
    scale: NoiseScale,
    X: np.ndarray,
    predictions: np.ndarray,
    coverage: float,
    sigma: np.ndarray | None,
) -> np.ndarray:
    uncertainty, slopes = component.uncertainty, scale.compute_slopes(predictions)
    std = compute_prediction_std(component.tree, uncertainty, X) * slopes
    if sigma is None:
        return np.hypot(std, uncertainty.noise_std) * uncertainty.compute_residual_factor(coverage)
    return np.hypot(std, sigma * slopes) * uncertainty.compute_t_factor(coverage)


def _compute_profile_ratio(
    scale: NoiseScale, predictions: np.ndarray, reference: np.ndarray
) -> np.ndarray:
    return scale.compute_slopes(reference) / scale.compute_slopes(predictions)


def _find_upper_bounds(
    centres: np.ndarray, widths: np.ndarray, odds: np.ndarray, coverage: float
) -> np.ndarray:
    """Return the mixture's quantile, taking each component for a Gaussian of its half-width."""
    from scipy.special import ndtr, ndtri

    if len(centres) == 1:
        return widths[0]
    probability = (1 + coverage) / 2
    limit = _MAX_RIVAL_DISTANCE * np.where(widths[0] > 0, widths[0], np.inf)
    is_defined = np.isfinite(centres) & np.isfinite(widths)
    weights = odds * is_defined / (odds * is_defined).sum(axis=0)
    centres = np.where(is_defined, np.clip(centres, -limit, limit), 0.0)
    widths = np.where(is_defined, np.minimum(widths, limit), widths[0])
    low, high = (centres + widths).min(axis=0), (centres + widths).max(axis=0)
    deviations = np.maximum(widths, np.finfo(float).tiny) / ndtri(probability)
    for _ in range(_BISECTION_STEPS):
        middle = (low + high) / 2
        is_below = (weights * ndtr((middle - centres) / deviations)).sum(axis=0) < probability
        low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
    # The interval always contains the prediction, which is at 0.
    return np.maximum(high, 0.0)
