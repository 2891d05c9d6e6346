"""Solve an outer form for one of its inputs on each row, to get that input's target."""

import numpy as np

from deap_kst.trees import KSTTree
from deap_kst.trees.derivatives import compute_gradient

_MAX_ITERATIONS = 100
# A row stops once its step has been cut to this fraction of Newton's.
_MIN_STEP_FRACTION = 1e-12
# A row is solved at this relative residual, although Newton's method continues to full precision.
_TOLERANCE = 1e-9
# A pole or an undefined interval may lie between a row's first value and its solution.
_RESTART_VALUES = [sign * 10.0**power for power in (0, 1, 2, 4, 8, -2, -6) for sign in (1, -1)]


@np.errstate(all="ignore")
def invert_tree(
    tree: KSTTree, X: np.ndarray, y: np.ndarray, feature: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the values of ``feature`` at which the tree is nearest to ``y``, and its derivatives.

    Where there are several solutions, that next to the value in ``X`` is preferred.
    """
    X, residuals = _run_newton(tree, X, y, feature)
    if len(rows := np.flatnonzero(residuals > _TOLERANCE * np.abs(y))):
        starts = np.repeat(X[rows], len(_RESTART_VALUES), axis=0)
        starts[:, feature] = np.tile(_RESTART_VALUES, len(rows))
        ends, others = _run_newton(tree, starts, y[rows].repeat(len(_RESTART_VALUES)), feature)
        best = others.reshape(len(rows), -1).argmin(axis=1)
        best += np.arange(len(rows)) * len(_RESTART_VALUES)
        is_better = others[best] < residuals[rows] / 2
        X[rows[is_better]] = ends[best[is_better]]
    return X[:, feature], compute_gradient(tree, X)[:, feature]


def _run_newton(
    tree: KSTTree, X: np.ndarray, y: np.ndarray, feature: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows after damped Newton steps, and their absolute residuals; inf if undefined."""
    X, residuals, fractions = X.copy(), y - tree.predict(X), np.ones(len(y))
    active = np.flatnonzero(np.isfinite(residuals))
    for _ in range(_MAX_ITERATIONS):
        if not len(active):
            break
        trials = X[active]
        steps = residuals[active] / compute_gradient(tree, trials)[:, feature]
        trials[:, feature] += fractions[active] * steps
        trial_residuals = y[active] - tree.predict(trials)
        is_better = np.abs(trial_residuals) < np.abs(residuals[active])
        accepted = active[is_better]
        X[accepted], residuals[accepted] = trials[is_better], trial_residuals[is_better]
        fractions[active] = np.minimum(fractions[active] * np.where(is_better, 4, 0.25), 1)
        is_done = ~is_better & (np.abs(residuals[active]) <= _TOLERANCE * np.abs(y[active]))
        active = active[~is_done & (fractions[active] > _MIN_STEP_FRACTION)]
    return X, np.fmin(np.abs(residuals), np.inf)
