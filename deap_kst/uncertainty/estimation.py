"""Estimate a formula's covariance and leave-one-out residuals from its training rows."""

import math

import numpy as np

from deap_kst.objectives.dataset import Dataset
from deap_kst.objectives.description_length import differentiate_tree
from deap_kst.objectives.likelihoods import (
    Absolute,
    Bernoulli,
    CustomLoss,
    Gaussian,
    HeavyTailed,
    KnownErrors,
    Multiplicative,
)
from deap_kst.objectives.noise_estimation import MAX_LAW_PARAMETER_COUNT
from deap_kst.trees import KSTTree
from deap_kst.trees.ties import Ties, build_tie_matrix, group_free_numbers
from deap_kst.uncertainty.summary import QUANTILE_LEVELS, NoiseScale, Uncertainty

# With unit columns, a singular value of the Jacobian below this is rounding error.
_MIN_SINGULAR_VALUE = 1e-11
_MAX_LEVERAGE = 0.999
# A constant whose standard error exceeds this multiple of its value may have diverged.
_MAX_RELATIVE_ERROR = 100.0
# A Gaussian's standard deviation over its median absolute deviation.
_STD_PER_MAD = 1.4826


@np.errstate(all="ignore")
def estimate_uncertainty(
    tree: KSTTree,
    data: Dataset,
    training_size: float,
    ties: Ties = (),
    is_searched: bool = False,
    is_noise_selected: bool = False,
) -> Uncertainty | None:
    """Return the uncertainty of a trained tree, or ``None`` if no row is left to estimate it.

    :param data: the training rows or a sample of them, in the user's units.
    :param training_size: the effective number of rows on which the tree was trained.
    :param is_searched: whether its terms were selected on the same rows.
    :param is_noise_selected: whether the noise model was selected on them too.
    """
    likelihood, weights, scale = data.likelihood, data.weights, NoiseScale(data.likelihood)
    predictions, jacobian = differentiate_tree(tree, data)
    if not np.isfinite(predictions).all():
        return None
    residuals = scale.standardise(data.y, predictions)
    tie_matrix = build_tie_matrix(tree, group_free_numbers(tree, ties))
    row_scales = _compute_row_scales(data, scale, predictions) * np.sqrt(weights)
    design = np.nan_to_num((tie_matrix.T @ jacobian * row_scales).T, posinf=0.0, neginf=0.0)
    inverse_root, null_directions = _invert_information(design)

    degrees = training_size - inverse_root.shape[1]
    dispersion, degrees = _estimate_dispersion(data, predictions, residuals, training_size, degrees)
    if not (degrees > 0 and 0 < dispersion < math.inf):
        return None
    basis = design @ inverse_root
    leverages = np.square(basis).sum(axis=1)
    leverages *= min(data.effective_sample_size / training_size, 1.0)
    leverages = np.minimum(leverages, _MAX_LEVERAGE)
    # Known errors weight the fit, but each row is still one draw from the distribution of rows.
    has_known_errors = isinstance(likelihood, KnownErrors)
    frequencies = np.full(len(data), 1 / len(data)) if has_known_errors else weights
    scores = np.abs(residuals) / np.sqrt(1 - leverages)
    if is_noise_selected and isinstance(likelihood, Gaussian | Multiplicative) and basis.size:
        variances = _average_noise_models(data, scale, predictions, scores**2 / dispersion)
        triangle = np.linalg.qr(basis * np.sqrt(variances)[:, None], mode="r")
        inverse_root = inverse_root @ np.transpose(triangle)
    if is_searched:
        scores *= _compute_selection_factor(inverse_root.shape[1], training_size)
    root = tie_matrix @ inverse_root * math.sqrt(dispersion / training_size)
    if not np.isfinite(root).all():
        return None
    sensitivities = row_scales * math.sqrt(training_size / dispersion)
    diverged = _find_diverged_constants(tree, data, tie_matrix, root, jacobian, sensitivities)
    return Uncertainty(
        covariance_root=root,
        null_directions=np.hstack([tie_matrix @ null_directions, tie_matrix[:, diverged]]),
        degrees_of_freedom=degrees,
        noise_std=math.sqrt(dispersion * (frequencies**2 / weights).sum()),
        residual_quantiles=_compute_quantiles(scores, frequencies),
        row_count=float(data.effective_sample_size),
        leave_one_out_loss=_compute_leave_one_out_loss(data, scale, predictions, leverages),
    )


def _compute_row_scales(data: Dataset, scale: NoiseScale, predictions: np.ndarray) -> np.ndarray:
    """Return the root of each row's Fisher information about its prediction, at dispersion 1."""
    likelihood = data.likelihood
    if isinstance(likelihood, Bernoulli):
        return 0.5 / np.cosh(predictions / 2)
    slopes = scale.compute_slopes(predictions)
    if isinstance(likelihood, HeavyTailed):
        return slopes * ~likelihood.find_outliers(data.y, predictions)
    return slopes


def _invert_information(design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a root of the pseudo-inverse of ``design.T @ design``, and its null space's basis."""
    count = design.shape[1]
    if not count:
        return np.zeros((0, 0)), np.zeros((0, 0))
    scales = np.abs(design).max(axis=0)
    scales[scales == 0] = 1.0
    scales *= np.maximum(np.linalg.norm(design / scales, axis=0), 1.0)
    _, singular_values, rows = np.linalg.svd(np.linalg.qr(design / scales, mode="r"))
    rank = int((singular_values > _MIN_SINGULAR_VALUE).sum())
    # Rounding leaves small components on the constants that a null direction does not involve.
    null_rows = np.where(np.abs(rows[rank:]) > math.sqrt(_MIN_SINGULAR_VALUE), rows[rank:], 0.0)
    return (rows[:rank] / scales).T / singular_values[:rank], (null_rows / scales).T


def _average_noise_models(
    data: Dataset, scale: NoiseScale, predictions: np.ndarray, squares: np.ndarray
) -> np.ndarray:
    """Return each row's variance as a multiple of the selected model's, averaged with its rival's.

    A few rows cannot tell additive from multiplicative noise. The wrong choice gives most weight
    to the noisiest rows, and its own covariance would be far too small.

    :param squares: the squared residuals, corrected for leverage, in units of their variance.
    """
    rival = scale.compute_slopes(predictions) ** 2 if scale.offset else predictions**2
    rival_scale = data.weights @ (squares / rival)
    log_ratio = np.log(rival_scale / (data.weights @ squares)) + data.weights @ np.log(rival)
    probability = 1 / (1 + np.exp(data.effective_sample_size / 2 * log_ratio))
    variances = 1 - probability + probability * rival_scale * rival
    return variances if np.isfinite(variances).all() else np.ones(len(data))


def _find_diverged_constants(
    tree: KSTTree,
    data: Dataset,
    tie_matrix: np.ndarray,
    root: np.ndarray,
    jacobian: np.ndarray,
    sensitivities: np.ndarray,
) -> list[int]:
    """Return the constants whose optimum is at infinity, like ``w`` in ``exp(-x/w)`` on flat data.

    Such a constant has an error far above its value. So has an intercept near 0, but a step of
    that size then changes the predictions as the Jacobian says.

    :param sensitivities: each row's factor from a change of prediction to standard errors.
    """
    free, diverged = tree.program.free, []
    is_suspect = np.abs(root).sum(axis=1) > _MAX_RELATIVE_ERROR * np.abs(tree.numbers[free])
    for index in np.flatnonzero(is_suspect @ tie_matrix).tolist():
        slopes = tie_matrix[:, index] @ jacobian * sensitivities
        step, shifted, numbers = 1 / np.hypot.reduce(slopes), KSTTree(tree), tree.numbers.copy()
        numbers[free] += step * tie_matrix[:, index]
        shifted.numbers = numbers
        changes = (shifted.predict(data.X) - tree.predict(data.X)) * sensitivities
        if not np.linalg.norm(changes - step * slopes) < 0.5:
            diverged.append(index)
    return diverged


def _estimate_dispersion(
    data: Dataset, predictions: np.ndarray, residuals: np.ndarray, size: float, degrees: float
) -> tuple[float, float]:
    """Return the variance of a standardised residual, and that estimate's degrees of freedom."""
    likelihood = data.likelihood
    if likelihood.has_known_scale(data.y):
        return 1.0, math.inf
    correction = size / degrees if degrees > 0 else 0.0
    loss = max(data.compute_loss(predictions), data.resolution) * correction
    if isinstance(likelihood, KnownErrors) and loss <= likelihood.variance:
        return likelihood.variance, math.inf
    if isinstance(likelihood, Absolute):
        # The variance of a median, which outliers do not inflate. Their loss would.
        deviation = _STD_PER_MAD * np.median(np.abs(residuals)) or np.abs(residuals).mean()
        return float(math.pi / 2 * deviation**2 * correction), degrees
    if isinstance(likelihood, CustomLoss):
        return float(data.weights @ residuals**2) * correction, degrees
    return float(likelihood.estimate_dispersion(loss)), degrees


def _compute_selection_factor(constant_count: int, size: float) -> float:
    """Return by how much the selection of terms shrinks the residuals, beyond their leverage.

    A short formula is one of few that fit. Each further constant of an approximation belongs to a
    term that was chosen among many, which costs about one more degree of freedom.
    """
    extra = max(constant_count - MAX_LAW_PARAMETER_COUNT, 0)
    return math.sqrt((size + extra) / max(size - extra, 1.0))


def _compute_quantiles(scores: np.ndarray, frequencies: np.ndarray) -> tuple[float, ...]:
    """Return quantiles that a new score stays below with the probabilities ``QUANTILE_LEVELS``."""
    order = np.argsort(scores)
    probabilities = np.cumsum(frequencies[order]) * len(scores) / (len(scores) + 1)
    quantiles = np.interp(QUANTILE_LEVELS, np.r_[0, probabilities], np.r_[0, scores[order]])
    return tuple(float(f"{quantile:.4g}") for quantile in np.nan_to_num(quantiles, posinf=1e300))


def _compute_leave_one_out_loss(
    data: Dataset, scale: NoiseScale, predictions: np.ndarray, leverages: np.ndarray
) -> float:
    if isinstance(data.likelihood, Bernoulli):
        probabilities = 1 / (1 + np.exp(-predictions))
        variances = np.maximum(probabilities * (1 - probabilities), 1e-6)
        working_residuals = (data.y - probabilities) / variances
        moved = predictions - working_residuals * leverages / (1 - leverages)
    else:
        shifts = -scale.standardise(data.y, predictions) * leverages / (1 - leverages)
        moved = scale.restore(shifts, predictions) / scale.median_ratio
    loss = data.compute_loss(moved)
    return loss if loss < math.inf else math.inf
