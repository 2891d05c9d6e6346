"""Estimate a noise model from a formula's residuals."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from deap_kst.objectives.dataset import Dataset
from deap_kst.objectives.description_length import compute_residual_length, correct_loss
from deap_kst.objectives.likelihoods import (
    Automatic,
    Bernoulli,
    Gaussian,
    HeavyTailed,
    Likelihood,
    Mixed,
    Multiplicative,
    Poisson,
)
from deap_kst.objectives.residuals import has_smooth_residuals, is_spatially_correlated
from deap_kst.trees import KSTTree

# The quantiles of abs(y) at which a mixed model may turn from additive to multiplicative noise.
_OFFSET_QUANTILES = (0.05, 0.3, 0.6, 0.9)
# At least this fraction of the rows are inliers. It lies within 1.28 Gaussian deviations.
_MIN_INLIER_FRACTION, _INLIER_DEVIATIONS = 0.8, 1.28
# The deviations beyond which a row may be an outlier, and beyond which it is a gross one.
_OUTLIER_DEVIATIONS, _GROSS_DEVIATIONS = 4.0, 20.0
# Beyond this standard deviation of log(y / prediction), a multiplicative model describes how the
# targets' magnitudes are distributed and not their noise, and would favour a useless formula.
_MAX_LOG_NOISE = 2.0
# A formula with more constants than this is taken for an approximation.
MAX_LAW_PARAMETER_COUNT = 6
# Cancellation can cost a small target half of its digits.
_MAX_EXACT_RELATIVE_LOSS = 1e-12


@np.errstate(all="ignore")
def estimate_noise_model(
    family: Likelihood, data: Dataset, predictions: np.ndarray, parameter_count: int
) -> Dataset:
    """Return ``data`` under the member of ``family`` that gives the residuals the shortest code.

    :param family: ``Automatic`` compares all noise models. ``Mixed`` and ``HeavyTailed`` have
        their unset parameters estimated. Any other likelihood is its only member.
    """

    def measure(candidate: Dataset) -> float:
        loss = correct_loss(candidate, candidate.compute_loss(predictions), parameter_count)
        if isinstance(family, Automatic) and _is_implausible(candidate.likelihood, loss):
            return math.inf
        length = compute_residual_length(candidate, loss)
        return length if length < math.inf else math.inf

    members = list(_generate_members(family, data, predictions, parameter_count))
    return min(members, key=measure) if len(members) > 1 else members[0]


def is_exact_fit(data: Dataset, tree: KSTTree, loss: float) -> bool:
    """Whether a loss is rounding error, and the tree also reproduces the smallest targets."""
    if loss > data.resolution or isinstance(data.likelihood, Bernoulli):
        return loss <= data.resolution
    relative = data.get_variant(data.get_shared(_list_mixed_models, data.likelihood.unit)[0])
    return relative.compute_loss(tree.predict(data.X)) < _MAX_EXACT_RELATIVE_LOSS


def calibrate_mean(data: Dataset, predictions: np.ndarray) -> Dataset:
    """Return ``data`` under a noise model whose optimum is the mean, given fitted medians."""
    likelihood = data.likelihood
    if not isinstance(likelihood, Multiplicative):
        return data
    profile = likelihood.compute_noise_profile(predictions)
    medians, targets = predictions * likelihood.median_ratio / profile, data.y / profile
    ratio = float(data.weights @ medians**2) / (float(data.weights @ (medians * targets)) or 1.0)
    return data.with_loss(replace(likelihood, median_ratio=ratio)) if ratio > 0 else data


def _is_implausible(likelihood: Likelihood, loss: float) -> bool:
    if isinstance(likelihood, HeavyTailed):
        return bool(likelihood.offset) and likelihood.scale > _MAX_LOG_NOISE
    return isinstance(likelihood, Multiplicative) and loss > _MAX_LOG_NOISE**2


def _generate_members(
    family: Likelihood, data: Dataset, predictions: np.ndarray, parameter_count: int
) -> Iterator[Dataset]:
    unit = family.unit
    if isinstance(family, HeavyTailed) and not family.scale:
        additive = data.get_variant(Gaussian(unit=unit))
        yield _estimate_outlier_model(additive, predictions, parameter_count)[0]
    elif isinstance(family, Mixed) and not family.offset:
        yield from map(data.get_variant, data.get_shared(_list_mixed_models, unit))
    elif not isinstance(family, Automatic):
        yield data.get_variant(family)
    else:
        additive, *others = map(data.get_variant, data.get_shared(_list_basic_models, unit))
        yield from (additive, *others)
        if any(isinstance(each.likelihood, Mixed) for each in others):
            multiplicative = (e for e in others if type(e.likelihood) is Multiplicative)
            for inliers in (additive, *multiplicative):
                if _may_have_outliers(inliers, predictions):
                    model, has_any = _estimate_outlier_model(inliers, predictions, parameter_count)
                    yield from [model] * has_any


def _list_basic_models(data: Dataset, unit: float) -> list[Likelihood]:
    """Return the noise models without outliers that the targets allow, the additive one first."""
    models: list[Likelihood] = [Gaussian(unit=unit)]
    counts = data.y * unit
    if counts.min() >= 0 and np.allclose(counts, counts.round(), rtol=1e-14, atol=0):
        models.append(Poisson(unit=unit))
    # A density is unbounded at a value that most rows share, and would win by that alone.
    if np.median(np.abs(data.y - np.median(data.y))) > 0:
        models += [Multiplicative(unit=unit)] * bool(data.y.all())
        models += data.get_shared(_list_mixed_models, unit)
    return models


def _may_have_outliers(inliers: Dataset, predictions: np.ndarray) -> bool:
    """Outliers that dominate the loss double its ratio to the median, 2.2 under Gaussian noise."""
    squares = inliers.likelihood.compute_row_losses(inliers.y, predictions)
    return bool(squares.mean() > 4 * np.partition(squares, len(squares) // 2)[len(squares) // 2])


def _list_mixed_models(data: Dataset, unit: float) -> list[Likelihood]:
    magnitudes = np.sort(np.abs(data.y[data.y != 0])) if data.y.any() else np.ones(1)
    offsets = (magnitudes[int(quantile * len(magnitudes))] for quantile in _OFFSET_QUANTILES)
    return [
        Mixed(float(max(offset, 1e-100 * magnitudes[-1]) * unit), unit=unit) for offset in offsets
    ]


def _estimate_outlier_model(
    inliers: Dataset, predictions: np.ndarray, parameter_count: int
) -> tuple[Dataset, bool]:
    """Add outliers to a noise model. Also return whether the residuals show any."""
    likelihood = inliers.likelihood
    squares = np.nan_to_num(likelihood.compute_row_losses(inliers.y, predictions), nan=np.inf)
    typical = np.quantile(
        squares, _MIN_INLIER_FRACTION, weights=inliers.weights, method="inverted_cdf"
    )
    is_inlier = squares <= typical * (_OUTLIER_DEVIATIONS / _INLIER_DEVIATIONS) ** 2
    loss = np.average(squares[is_inlier], weights=inliers.weights[is_inlier])
    variance = min(correct_loss(inliers, float(loss), parameter_count), inliers.null_loss)
    offset = likelihood.offset if isinstance(likelihood, Multiplicative) else 0.0
    model = HeavyTailed(math.sqrt(variance), offset=offset, unit=likelihood.unit)
    # An approximation also has some large residuals, and should still fit those rows. Outliers
    # dominate the loss, and beside an approximation they are scattered, far beyond the inliers.
    has_outliers = is_inlier.mean() > 0.5 and inliers.weights @ (squares * (0.5 - is_inlier)) > 0
    # Rounding errors are uneven, but they are not outliers.
    has_outliers &= inliers.weights @ squares > inliers.resolution
    is_gross = has_outliers and np.median(squares[~is_inlier]) > variance * _GROSS_DEVIATIONS**2
    if has_outliers and (not is_gross or is_spatially_correlated(inliers, is_inlier)):
        is_long = parameter_count > MAX_LAW_PARAMETER_COUNT
        has_outliers = not (is_long or has_smooth_residuals(inliers, predictions))
    return inliers.with_loss(model), bool(has_outliers)
