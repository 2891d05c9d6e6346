"""Levenberg-Marquardt on the compiled Jacobian.

Data comes in blocks of rows, ``X[block, feature, row]``, so that the tape stays in the cache and
memory does not grow with the rows. The row weights ``w`` sum to 1. Last come the loss and
the value of it at which training may stop.
"""

import math

import numpy as np

from deap_kst.kernel.jit import helper, kernel
from deap_kst.kernel.loss_codes import LOGISTIC, TRANSFORMED
from deap_kst.kernel.losses import LOSS, weigh_rows
from deap_kst.kernel.sweeps import (
    aligned_rows,
    backward,
    forward,
    new_tape,
)
from deap_kst.trees.program import FIRST_NUMBER, PARENT, SOURCE

_INITIAL_DAMPING = 1e-3
_MIN_DAMPING = 1e-12
_MAX_REJECTIONS = 4
# A trial that is up to this many times worse still gets a second step.
_MAX_OVERSHOOT = 1e4


@helper
def add_gram(J: np.ndarray, gram: np.ndarray) -> None:
    """Add the lower triangle of ``J @ J.T``, in tiles of 4 by 4 that stay in registers.

    At these sizes a BLAS call is slower, and its threads would compete with worker processes.
    """
    for a in range(0, len(J), 4):
        a0, a1, a2, a3 = J[a], J[a + 1], J[a + 2], J[a + 3]
        for b in range(0, a + 4, 4):
            b0, b1, b2, b3 = J[b], J[b + 1], J[b + 2], J[b + 3]
            s0 = s1 = s2 = s3 = (0.0, 0.0, 0.0, 0.0)
            for i in range(J.shape[1]):
                column = b0[i], b1[i], b2[i], b3[i]
                s0, s1 = _add_scaled(s0, a0[i], column), _add_scaled(s1, a1[i], column)
                s2, s3 = _add_scaled(s2, a2[i], column), _add_scaled(s3, a3[i], column)
            for k in range(4):
                gram[a, b + k] += s0[k]
                gram[a + 1, b + k] += s1[k]
                gram[a + 2, b + k] += s2[k]
                gram[a + 3, b + k] += s3[k]


@helper
def _add_scaled(s: tuple, factor: float, v: tuple) -> tuple:
    return s[0] + factor * v[0], s[1] + factor * v[1], s[2] + factor * v[2], s[3] + factor * v[3]


@helper
def _linearise(
    tree: tuple, numbers: np.ndarray, data: tuple, buffers: tuple, gram: np.ndarray, max_loss: float
) -> float:
    """Return the loss. If it is below ``max_loss``, also fill ``gram`` from the rows of [J; r]."""
    (routines, links, free), (X, y, w, loss, _), (tape, J) = tree, data, buffers
    for a in range(len(gram)):
        for b in range(a + 1):
            gram[a, b] = 0.0
    total = 0.0
    for block in range(len(X)):
        forward(routines, links, numbers, X[block], tape)
        total += weigh_rows(loss, y[block], w[block], tape, J[len(free)])
        if not total < max_loss:
            return math.inf
        backward(links, numbers, free, tape, J)
        add_gram(J, gram)
    return total


@helper
def factorise(gram: np.ndarray, damping: np.ndarray, L: np.ndarray) -> None:
    """Cholesky-factorise the damped ``gram``. Its last row becomes ``L⁻¹ Jr``.

    A column that is zero, infinitely damped or dependent on earlier ones gets a zero step.
    The diagonal holds reciprocals.
    """
    for a in range(len(damping) + 1):
        for b in range(min(a + 1, len(damping))):
            remainder = gram[a, b]
            for k in range(b):
                remainder -= L[a, k] * L[b, k]
            if b < a:
                L[a, b] = remainder * L[b, b] if L[b, b] else 0.0
            else:
                remainder += damping[a]
                L[a, a] = 1 / math.sqrt(remainder) if remainder > 1e-14 * gram[a, a] else 0.0


@helper
def take_step(L: np.ndarray, free: np.ndarray, numbers: np.ndarray, trial: np.ndarray) -> float:
    """Write the numbers after the damped Gauss-Newton step, and return its predicted gain."""
    step, predicted_gain = L[len(free)], 0.0
    for k in range(len(numbers)):
        trial[k] = numbers[k]
    for a in range(len(free)):
        predicted_gain += step[a] ** 2
    for a in range(len(free) - 1, -1, -1):
        step[a] = step[a] * L[a, a] if L[a, a] else 0.0
        trial[free[a]] += step[a]
        for b in range(a):
            step[b] -= L[a, b] * step[a]
    return predicted_gain


@helper
def _compute_optimism(
    tree: tuple, numbers: np.ndarray, data: tuple, buffers: tuple, L: np.ndarray
) -> float:
    """Return how much higher the leave-one-out loss is, by each row's leverage in the fit."""
    (routines, links, free), (X, y, w, loss, _), (tape, J) = tree, data, buffers
    residual, leverage, extra = J[len(free)], tape[0], 0.0
    for block in range(len(X)):
        forward(routines, links, numbers, X[block], tape)
        weigh_rows(loss, y[block], w[block], tape, residual)
        backward(links, numbers, free, tape, J)
        for i in range(len(leverage)):
            leverage[i] = 0.0
        for a in range(len(free)):
            row = J[a]
            for b in range(a):
                earlier, factor = J[b], L[a, b]
                for i in range(len(row)):
                    row[i] -= factor * earlier[i]
            for i in range(len(row)):
                row[i] *= L[a, a]
                leverage[i] += row[i] ** 2
        for i in range(len(leverage)):
            complement = max(1 - leverage[i], 1e-3)
            if loss[0] <= TRANSFORMED and not loss[5]:
                extra += w[block, i] * tape[LOSS, i] * (1 / complement**2 - 1)
            else:
                # Other losses grow at most linearly, so keep the first order.
                bound = 20.0 if loss[0] == LOGISTIC else 2 * tape[LOSS, i]
                extra += 2 * min(residual[i] ** 2, w[block, i] * bound) * leverage[i] / complement
    return extra


@helper
def _read_logarithms(
    routines: np.ndarray, links: np.ndarray, X: np.ndarray, powers: tuple[int, int]
) -> None:
    """Make powers of positive features start from the logarithms that follow the features."""
    for e in range(len(links)):
        logarithm = links[e, SOURCE] + X.shape[1] // 2
        if routines[e] == powers[0] and links[e, SOURCE] >= 0 and X[0, logarithm, 0] < math.inf:
            routines[e], links[e, SOURCE] = powers[1], logarithm


@kernel
def levenberg_marquardt(
    routines: np.ndarray,
    links: np.ndarray,
    free: np.ndarray,
    numbers: np.ndarray,
    data: tuple,
    powers: tuple[int, int],
    iterations: int,
    tolerance: float,
    null_loss: float,
    cross_validate: bool,
) -> tuple[float, float, int]:
    """Train ``numbers`` in place. Return the loss, its leave-one-out estimate, and the step count.

    Training stops once a step gains less than ``tolerance`` times the loss. A tree that starts
    worse than ``null_loss`` first gets its root's weights in closed form. Only steps that lower
    the loss are taken, so the numbers stay finite.
    """
    routines, links = routines.copy(), links.copy()
    _read_logarithms(routines, links, data[0], powers)
    tree, n, size = (routines, links, free), data[1].shape[1], len(free) // 4 * 4 + 4
    buffers = new_tape(links, numbers, n), aligned_rows(size, n)
    buffers[1][len(free) :] = 0.0
    gram, trial_gram, L = np.empty((size, size)), np.empty((size, size)), np.empty((size, size))
    trial, damping, is_linear = numbers.copy(), np.empty(len(free)), np.zeros(len(numbers))
    for e in range(len(links)):
        is_linear[links[e, FIRST_NUMBER]] = links[e, PARENT] == 0

    loss = _linearise(tree, numbers, data, buffers, gram, math.inf)
    if loss == math.inf:
        return loss, loss, 0
    damping_factor, rejections, step_count, linear_only = _INITIAL_DAMPING, 0, 0, loss > null_loss
    while step_count < iterations and rejections < _MAX_REJECTIONS and loss > data[4]:
        for a in range(len(free)):
            # The second term bounds the step of a parameter whose gradient is still near zero.
            damping[a] = damping_factor * (gram[a, a] + loss / (1 + numbers[free[a]] ** 2))
            if linear_only:
                damping[a] = 0.0 if is_linear[free[a]] else math.inf
        factorise(gram, damping, L)
        predicted_gain = take_step(L, free, numbers, trial)
        if predicted_gain < 0.1 * tolerance * loss and damping_factor < 1e-5:
            break
        step_count += 1
        trial_loss = _linearise(tree, trial, data, buffers, trial_gram, _MAX_OVERSHOOT * loss)
        if loss <= trial_loss < math.inf and not linear_only:
            # A long step overshoots a curved valley of the loss; a second step corrects that.
            factorise(trial_gram, damping, L)
            if trial_loss - take_step(L, free, trial, trial) < loss:
                step_count += 1
                trial_loss = _linearise(tree, trial, data, buffers, trial_gram, loss)
        gain = loss - trial_loss
        if gain > 0:
            loss, gram, trial_gram = trial_loss, trial_gram, gram
            for k in range(len(numbers)):
                numbers[k] = trial[k]
        if linear_only:
            linear_only = False
        elif gain > 0:
            is_as_predicted = gain > 0.5 * predicted_gain
            if gain < tolerance * loss and (damping_factor < 1e-5 or not is_as_predicted):
                break
            damping_factor, rejections = (
                max(damping_factor * (0.05 if is_as_predicted else 0.7), _MIN_DAMPING),
                0,
            )
        else:
            rejections += 1
            damping_factor *= 3.0 ** (rejections + 1)

    if not cross_validate:
        return loss, loss, step_count
    for a in range(len(free)):
        damping[a] = 1e-10 * gram[a, a]
    factorise(gram, damping, L)
    return loss, loss + _compute_optimism(tree, numbers, data, buffers, L), step_count
