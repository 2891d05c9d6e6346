"""SciPy's nonlinear least squares, with a deadline and models that may be undefined."""

import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from scipy.optimize import least_squares

Residuals = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

_MIN_RELATIVE_DECREASE = 1e-4


class _StopSolver(Exception):
    """Ends `least_squares`, which has no callback before SciPy 1.16."""


@np.errstate(all="ignore")
def minimize_squares(
    compute_residuals: Residuals, initial: np.ndarray, max_iterations: int, deadline: float
) -> tuple[np.ndarray, float]:
    """Return the best parameters and their sum of squares, infinite if ``initial`` is undefined.

    ``compute_residuals`` returns the residuals and their Jacobian, with a row for each parameter.
    """
    best = initial, np.inf
    jacobian = np.empty(0)

    def evaluate_step(step: np.ndarray) -> np.ndarray:
        nonlocal best, jacobian
        residuals, jacobian = compute_residuals(initial + step)
        loss = float(residuals @ residuals)
        if not np.isfinite(loss + np.vdot(jacobian, jacobian)):
            residuals = np.full_like(residuals, np.nan)  # the solver then shrinks its trust region
        elif loss < best[1]:
            best = initial + step, loss
        if best[1] == np.inf or time.perf_counter() > deadline:
            raise _StopSolver
        return residuals

    with suppress(_StopSolver):
        # Starting at a step of zero gives a trust radius of 1. The solver requests the Jacobian
        # only at the point that it last evaluated.
        least_squares(
            evaluate_step,
            np.zeros_like(initial),
            lambda _: jacobian.T,
            ftol=_MIN_RELATIVE_DECREASE,
            max_nfev=max_iterations + 1,
        )
    return best
