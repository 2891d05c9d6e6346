"""The contribution factor: fractions C ≥ 0, with ΣC = 1, that best solve μ·C = 1 over the runs."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.optimize import minimize, nnls
from scipy.special import logsumexp, softmax

from vtf.loss_curves import LossCurves
from vtf.scores import bootstrap_standard_error

# A sampled removal loss must exceed this many standard errors to serve as μ's denominator.
_MIN_Z_SCORE = 2


class ContributionSystem(NamedTuple):
    """The system's matrix μ, its rank with the row of ones, and the solution's RMS residual."""

    mu: np.ndarray
    rank: int
    n_unknowns: int
    residual: float


class Contributions(NamedTuple):
    fractions: np.ndarray
    standard_error: np.ndarray
    removal_losses: np.ndarray
    removal_errors: np.ndarray
    system: ContributionSystem


def compute_contributions(
    loss_curves: LossCurves,
    masks: np.ndarray,
    n_knots: int,
    negligible: float,
    shrinkage: float,
    rng: np.random.Generator,
) -> Contributions:
    """Solve for the fractions, with μ = |Lᵢ(1 − w) − L₀| / |Lᵢ(0) − L₀|.

    A spline through `n_knots` points replaces a pass over the data for every run and feature, and
    is exact for linear regression. Where removing a feature raises the loss by no more than
    `negligible` or than its sampling error allows, μ is a ratio of noise: its curve is not
    evaluated, and its fraction is 0. Where a curve deviates more from L₀ than at s = 0, that
    extreme is the denominator, which bounds μ.
    """
    removal_losses, removal_errors = loss_curves.estimate_removal_losses()
    removal = np.nan_to_num(removal_losses, posinf=0, neginf=0)
    is_relevant = removal > np.fmax(negligible, _MIN_Z_SCORE * removal_errors)
    if not is_relevant.any():
        is_relevant = removal == removal.max()
    knots = np.linspace(0, 1, n_knots)
    interior = [loss_curves.estimate_losses(scale, is_relevant) for scale in knots[1:-1].tolist()]
    curves = np.column_stack([removal, *interior, np.zeros_like(removal)])
    mu = np.zeros_like(masks)
    for feature in np.flatnonzero(is_relevant & (removal != 0)):
        is_finite = np.isfinite(curves[feature])
        points = curves[feature, is_finite]
        curve = CubicSpline(knots[is_finite], points / np.abs(points).max())
        mu[:, feature] = np.abs(curve(1 - masks[:, feature]))

    matrix = mu[:, is_relevant]
    prior = np.maximum(removal[is_relevant], np.finfo(float).tiny)
    solve = (
        partial(solve_with_prior, prior=prior, shrinkage=shrinkage)
        if shrinkage
        else solve_on_simplex
    )

    def solve_resamples(runs: np.ndarray, weights: np.ndarray) -> np.ndarray:
        counts = np.rint(weights * len(runs)).astype(int)
        return np.array([solve(runs.repeat(resample, axis=0)) for resample in counts])

    fractions, errors = np.zeros((2, len(curves)))
    fractions[is_relevant] = solve(matrix)
    errors[is_relevant] = bootstrap_standard_error(solve_resamples, matrix, rng)
    # A removal loss that is negative beyond its error gives a fraction of 0 in any sample of rows.
    sampling_errors = np.where(removal > -_MIN_Z_SCORE * removal_errors, removal_errors, 0)
    errors = np.hypot(errors, sampling_errors / (np.abs(removal).sum() or 1))
    rank = int(np.linalg.matrix_rank(np.vstack([np.ones(matrix.shape[1]), matrix])))
    residual = float(np.sqrt(np.mean((mu @ fractions - 1) ** 2)))
    system = ContributionSystem(mu, rank, matrix.shape[1], residual)
    return Contributions(fractions, errors, removal_losses, removal_errors, system)


def solve_on_simplex(mu: np.ndarray) -> np.ndarray:
    """Minimise ‖μC − 1‖ subject to C ≥ 0 and ΣC = 1.

    There μC − 1 = (μ − 1)C, which is homogeneous in C. Appending the row ΣC = 1 therefore only
    scales the non-negative least-squares solution, and normalising it gives the exact answer.
    """
    matrix = np.vstack([mu - 1, np.ones(mu.shape[1])])
    target = np.append(np.zeros(len(mu)), 1)
    scaled, _ = nnls(matrix, target, maxiter=30 * mu.shape[1])
    return scaled / scaled.sum()


def solve_with_prior(mu: np.ndarray, prior: np.ndarray, shrinkage: float) -> np.ndarray:
    """Minimise mean((μC − 1)²) + shrinkage·KL(C ‖ prior) on the simplex.

    Every needed feature has μ near 1, so the plain system is nearly singular and often gives one
    of them, at random, a contribution of 1. The dual problem is smooth, with one unknown a run.
    """
    system = (mu - 1) / np.sqrt(len(mu))

    def compute_log_fractions(multipliers: np.ndarray) -> np.ndarray:
        return np.log(prior) - multipliers @ system / shrinkage

    def dual(multipliers: np.ndarray) -> tuple[float, np.ndarray]:
        logs = compute_log_fractions(multipliers)
        value = multipliers @ multipliers / 4 + shrinkage * logsumexp(logs)
        return value, multipliers / 2 - system @ softmax(logs)

    solution = minimize(dual, np.zeros(len(mu)), jac=True, method="L-BFGS-B")
    return softmax(compute_log_fractions(solution.x))
