"""The losses, each as the weighted least-squares problem that approximates it at a prediction."""

import math

import numpy as np

from deap_kst.kernel import vecmath
from deap_kst.kernel.jit import helper, kernel
from deap_kst.kernel.loss_codes import (
    ABSOLUTE,
    HUBER,
    LOGISTIC,
    MIN_POISSON_MEAN,
    POISSON,
    RELATIVE,
    SQUARED,
    TRANSFORMED,
)
from deap_kst.kernel.sweeps import BY_NODE, NODE, call_routine

# Rows of the tape that the root leaves unused, and the row at which the backward sweep starts.
LOSS, RESIDUAL, SCALE = BY_NODE - 2, BY_NODE - 1, BY_NODE


@helper
def _approximate_transformed(loss: tuple, y: np.ndarray, tape: np.ndarray) -> None:
    """Approximate the squared difference of ``asinh(value / offset)``.

    The curvature comes from the chord to the target, so a step towards a distant target does not
    overshoot it and change the prediction's sign.
    """
    stretch, median_ratio = loss[1] / loss[2], loss[3]
    for i in range(len(y)):
        u, v = stretch * y[i], stretch * median_ratio * tape[NODE, i]
        u_root, v_root = math.sqrt(u * u + 1), math.sqrt(v * v + 1)
        u_exp, v_exp = abs(u) + u_root, abs(v) + v_root
        log_ratio = vecmath.log(u_exp / v_exp if (u < 0) == (v < 0) else u_exp * v_exp)
        difference = -log_ratio if u < 0 else log_ratio
        chord = difference / (u - v) if abs(difference) > 1e-6 else 1 / v_root
        tape[LOSS, i] = difference * difference
        tape[RESIDUAL, i] = y[i] / median_ratio - tape[NODE, i]
        tape[SCALE, i] = stretch * median_ratio * math.sqrt(abs(chord) / v_root)


@helper
def _approximate_logistic(y: np.ndarray, tape: np.ndarray) -> None:
    """Approximate the deviance, which is 0 for a perfect fit to probabilities too."""
    for i in range(len(y)):
        log_odds = tape[NODE, i]
        tail = vecmath.exp(-abs(log_odds))
        probability = (1.0 if log_odds > 0 else tail) / (1 + tail)
        entropy = -vecmath.finite(y[i] * vecmath.log(y[i]))
        entropy -= vecmath.finite((1 - y[i]) * vecmath.log(1 - y[i]))
        cross_entropy = max(log_odds, 0.0) + vecmath.log(1 + tail) - y[i] * log_odds
        curvature = max(probability * (1 - probability), 1e-6)
        tape[LOSS, i] = 2 * abs(cross_entropy - entropy)
        tape[RESIDUAL, i] = (y[i] - probability) / curvature
        tape[SCALE, i] = math.sqrt(curvature)


@helper
def _approximate_reweighted(loss: tuple, y: np.ndarray, tape: np.ndarray) -> None:
    """Approximate a loss whose gradient is the residual times a weight."""
    kind, unit, parameter = loss[0], loss[1], loss[2]
    for i in range(len(y)):
        target, prediction = unit * y[i], unit * tape[NODE, i]
        distance = abs(target - prediction)
        if kind == RELATIVE:
            larger, smaller = max(abs(target), parameter), min(abs(target), parameter)
            scale = 1 / (larger * math.sqrt(1 + (smaller / larger) ** 2))
            value = (scale * distance) ** 2
        elif kind == HUBER:
            clipped = min(distance, parameter)
            value = clipped * (2 * distance - clipped)
            scale = math.sqrt(parameter / max(distance, parameter))
        elif kind == ABSOLUTE:
            value, scale = distance, math.sqrt(0.5 / max(distance, parameter))
        else:
            mean = max(prediction, MIN_POISSON_MEAN)
            value = 2 * (vecmath.finite(target * vecmath.log(target / mean)) - target + mean)
            value = abs(value + (distance**2 - (target - mean) ** 2) / mean)
            scale = 1 / math.sqrt(mean)
        tape[LOSS, i], tape[RESIDUAL, i] = value, y[i] - tape[NODE, i]
        tape[SCALE, i] = unit * scale


@helper
def _approximate(loss: tuple, y: np.ndarray, tape: np.ndarray) -> None:
    """Write each row's loss, working residual and scale, for the predictions ``tape[NODE]``."""
    kind, unit, _, _, inlier_scale, outlier_odds = loss
    if kind == SQUARED:
        for i in range(len(y)):
            tape[RESIDUAL, i], tape[SCALE, i] = y[i] - tape[NODE, i], unit
            tape[LOSS, i] = (unit * tape[RESIDUAL, i]) ** 2
    elif kind == TRANSFORMED:
        _approximate_transformed(loss, y, tape)
    elif kind == LOGISTIC:
        _approximate_logistic(y, tape)
    elif kind <= POISSON:
        _approximate_reweighted(loss, y, tape)
    else:
        for i in range(len(y)):
            tape[LOSS, i], tape[RESIDUAL, i] = unit * y[i], unit * tape[NODE, i]
        call_routine(kind, y.ctypes.data, y.ctypes.data, tape[LOSS].ctypes.data, len(y))
        for i in range(len(y)):
            tape[RESIDUAL, i] = y[i] - tape[NODE, i]
            tape[SCALE, i] *= unit
    if outlier_odds > 0:
        spread = 2 * inlier_scale**2
        for i in range(len(y)):
            density = vecmath.exp(-tape[LOSS, i] / spread)
            bounded = spread * abs(vecmath.log((1 + outlier_odds) / (density + outlier_odds)))
            # An undefined or infinite prediction is not an outlier.
            tape[LOSS, i] = bounded if tape[LOSS, i] < math.inf else math.inf
            tape[SCALE, i] *= math.sqrt(density / (density + outlier_odds))


@helper
def weigh_rows(
    loss: tuple, y: np.ndarray, weights: np.ndarray, tape: np.ndarray, residual: np.ndarray
) -> float:
    """Return a block's loss, and write the least-squares problem that approximates it.

    That is a scale for each row of the Jacobian, in the tape, and the scaled residuals.
    """
    _approximate(loss, y, tape)
    total = 0.0
    for i in range(len(y)):
        tape[SCALE, i] *= math.sqrt(weights[i])
        residual[i] = tape[SCALE, i] * tape[RESIDUAL, i]
        total += weights[i] * tape[LOSS, i]
    return total


@kernel
def compute_row_losses(loss: tuple, y: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Return each row's loss."""
    tape = np.empty((SCALE + 1, len(y)))
    for i in range(len(y)):
        tape[NODE, i] = predictions[i]
    _approximate(loss, y, tape)
    return tape[LOSS].copy()
