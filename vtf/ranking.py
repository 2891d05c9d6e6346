"""Rank features by what each adds to the others, so that redundant ones do not crowd the top.

Let zᵢ be feature i's standardised value, and regress its removal effect on it: Eᵢ = βᵢzᵢ + rᵢ.
When only a subset S is known, the other features are imputed from it by linear regression, and
the model's output is then uncertain by

    U(S) = βᵀ Cov(z | S) β + Σᵢ Var(rᵢ) Var(zᵢ | S).

For a linear model, U(S) is the error of refitting its predictions on S. The second term accounts
for curvature and interactions. Adding a feature to S is one sweep of the covariance matrix.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dger
from scipy.sparse.linalg import lsmr

from vtf.effects import RemovalEffects
from vtf.maskings import Masking

# The sweeps take cubic time, so only the features with the largest effects take part.
_MAX_SWEPT_FEATURES = 512
# Correlations come from at most this many rows.
_MAX_ROW_COUNT = 10_000
# Keeps the correlation matrix positive definite when columns are collinear.
_SHRINKAGE = 1e-3
# A squared effect below this fraction of the largest may be rounding error in single precision.
_MIN_RELATIVE_MAGNITUDE = 1e-8


class Ranking(NamedTuple):
    """Each feature's rank, from 1, and the fraction of U(∅) that it removes after those above."""

    ranks: np.ndarray
    gains: np.ndarray


def rank_features(masking: Masking, effects: RemovalEffects, min_gain: float) -> Ranking:
    """Rank by forward selection while a feature gains `min_gain`, and the rest from the bottom.

    The remaining features add almost nothing to the leaders, so their order is built upwards
    from the last rank: each is the feature that adds least to those below it. A redundant copy of
    an important feature therefore ranks above noise.
    """
    n_features = masking.affected_rows.shape[0]
    values = np.nan_to_num(effects.values, posinf=0, neginf=0)
    values /= np.abs(values).max() or 1
    magnitudes = np.bincount(effects.features, np.square(values).sum(axis=1), n_features)
    varies = np.diff(masking.affected_rows.indptr) > 0
    order = np.lexsort([~varies, -magnitudes])
    swept = order[: min(varies.sum(), _MAX_SWEPT_FEATURES)]
    initial = _fit_uncertainty(masking, effects._replace(values=values), swept)

    # A feature that the model ignores cannot lead, however well it predicts the others.
    is_used = magnitudes[swept] > _MIN_RELATIVE_MAGNITUDE * magnitudes.max()
    leaders = _select_greedily(initial.copy(), np.flatnonzero(is_used), min_gain)
    others = np.setdiff1d(np.arange(len(swept)), leaders)
    sequence = [*leaders, *_select_greedily(initial.decouple(), others, None)[::-1]]
    gains = np.zeros(n_features)
    gains[swept[sequence]] = [initial.add_feature(index) for index in sequence]
    order[: len(swept)] = swept[sequence]
    return Ranking(np.argsort(order) + 1, gains)


class _Uncertainty:
    """U(S) for a growing subset S, as a fraction of U(∅)."""

    def __init__(self, covariance: np.ndarray, slopes: np.ndarray, variances: np.ndarray) -> None:
        total = np.sum(slopes * (covariance @ slopes)) + variances @ covariance.diagonal() or 1
        self._covariance = covariance
        self._slopes, self._variances = slopes / np.sqrt(total), variances / total

    def copy(self) -> "_Uncertainty":
        return _Uncertainty(self._covariance.copy(), self._slopes, self._variances)

    def decouple(self) -> "_Uncertainty":
        """Return a copy in which half of U treats the linear effects as residuals.

        Residuals cannot cancel. Without this, a set of features whose linear effects cancel would
        count as uninformative, although a nonlinear model can learn from it.
        """
        variances = self._variances + np.square(self._slopes).sum(axis=1)
        return _Uncertainty(
            self._covariance.copy(),
            self._slopes,
            self._variances + variances / (variances.sum() or 1),
        )

    def compute_gains(self, indices: np.ndarray) -> np.ndarray:
        """Return the decrease in U from adding each of `indices`, none of which is in S."""
        covariances = self._covariance[indices]
        explained = np.square(covariances @ self._slopes).sum(axis=1)
        explained += np.square(covariances) @ self._variances
        return explained / self._covariance[indices, indices]

    def add_feature(self, index: int) -> float:
        """Add a feature to S, and return its gain."""
        gain = self.compute_gains(np.array([index]))[0]
        column = self._covariance[index].copy()
        # BLAS updates the transpose in place, since that is in Fortran order.
        self._covariance = dger(
            -1 / column[index], column, column, a=self._covariance.T, overwrite_a=True
        ).T
        return gain


def _select_greedily(
    uncertainty: _Uncertainty, candidates: np.ndarray, min_gain: float | None
) -> list[int]:
    """Add the best candidate while it gains `min_gain`; if that is None, add all, worst first."""
    selected = []
    while len(candidates):
        gains = uncertainty.compute_gains(candidates)
        if min_gain is not None and gains.max() < min_gain:
            break
        index = gains.argmin() if min_gain is None else gains.argmax()
        uncertainty.add_feature(candidates[index])
        selected.append(candidates[index])
        candidates = np.delete(candidates, index)
    return selected


def _fit_uncertainty(
    masking: Masking, effects: RemovalEffects, features: np.ndarray
) -> _Uncertainty:
    n_rows, n_directions = masking.affected_rows.shape[1], len(effects.basis)
    rows = np.linspace(0, n_rows - 1, min(n_rows, _MAX_ROW_COUNT), dtype=int)
    scores = np.empty((len(features), len(rows)))
    slopes, variances = np.empty((len(features), n_directions)), np.empty(len(features))
    for index, feature in enumerate(features):
        pairs, effect = effects.find_pairs(feature), np.zeros((n_rows, n_directions))
        effect[effects.rows[pairs]] = effects.values[pairs]
        effect -= effect.mean(axis=0)
        score = _compute_standard_score(masking, feature, effect)
        scores[index], slopes[index] = score[rows], score @ effect / n_rows
        variances[index] = np.square(effect - np.outer(score, slopes[index])).sum() / n_rows
    correlations = (1 - _SHRINKAGE) * scores @ scores.T / len(rows)
    return _Uncertainty(correlations + _SHRINKAGE * np.eye(len(features)), slopes, variances)


def _compute_standard_score(masking: Masking, feature: int, effect: np.ndarray) -> np.ndarray:
    """Return z. Several columns, as of a group or a category, are combined to fit the effect."""
    design = masking.encode_feature(feature)
    weights = np.ones(1)
    if design.shape[1] > 1:
        norms = np.sqrt(design.power(2).sum(axis=0))
        design = design / np.where(norms > 0, norms, 1)
        weights = lsmr(design, effect[:, effect.var(axis=0).argmax()])[0]
    score = design @ weights
    score -= score.mean()
    return score / (score.std() or 1)
