"""Target encoding: the effect of each category on the target, given the other features.

The model is ``y = f(X) + effect[category] * (1 + slope * f(X)) + noise``, with a centred polynomial
``f``. The slope, Tukey's one degree of freedom for non-additivity, covers effects that multiply.
Effects are normally distributed, and each is its best linear unbiased prediction, so that of a rare
category is shrunk towards 0.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

_FOLD_COUNT = 10
_BACKFITTING_ITERATIONS = 10
# Bounds on the regression that estimates f, so that its cost does not grow with the table.
_MAX_ROW_COUNT = 20_000
_MAX_TERM_COUNT = 120
_MIN_ROWS_PER_TERM = 5
_INTERACTING_FEATURE_COUNT = 3  # those most correlated with y multiply each of the others
# In standard deviations. Unclipped, a cubic would turn an outlying feature into a huge residual.
_CURVATURE_RANGE = 3.0


class Effects(NamedTuple):
    """``by_row`` is cross-fitted: no row's value depends on the residuals of its own fold."""

    by_category: np.ndarray
    by_row: np.ndarray


def estimate_effects(
    codes_by_column: Sequence[np.ndarray], X: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> list[Effects]:
    """Return the effects of each categorical column, whose codes cover 0 to their maximum."""
    weights = weights / weights.mean()
    trend = _predict_from_features(codes_by_column, X, y, weights)
    trend -= np.average(trend, weights=weights)
    residuals = y - trend - np.average(y, weights=weights)
    fitted = np.zeros((len(codes_by_column), len(y)))
    for _ in range(_count_iterations(codes_by_column)):
        results = []
        for j, codes in enumerate(codes_by_column):
            partial_residuals = residuals - fitted.sum(axis=0) + fitted[j]
            gains = _estimate_gains(codes, partial_residuals, trend, weights)
            effects = _predict_random_effects(codes, partial_residuals / gains, weights * gains**2)
            fitted[j] = gains * effects.by_category[codes]
            results.append(effects)
    return results


def _count_iterations(codes_by_column: Sequence[np.ndarray]) -> int:
    return 1 if len(codes_by_column) == 1 else _BACKFITTING_ITERATIONS


def _estimate_gains(
    codes: np.ndarray, residuals: np.ndarray, trend: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return ``1 + slope * trend``, the factor by which each row's effect is multiplied."""
    effects = (np.bincount(codes, weights * residuals) / np.bincount(codes, weights))[codes]
    interaction = effects * trend
    if not (sum_of_squares := weights @ interaction**2):
        return np.ones(len(codes))
    gains = 1 + (weights * interaction) @ (residuals - effects) / sum_of_squares * trend
    return np.where(gains == 0, np.finfo(float).eps, gains)


def _predict_random_effects(codes: np.ndarray, values: np.ndarray, weights: np.ndarray) -> Effects:
    totals, sums = np.bincount(codes, weights), np.bincount(codes, weights * values)
    means, category_count = sums / totals, len(totals)

    # The variance components of a one-way analysis of variance, by the method of moments.
    noise_variance = weights @ (values - means[codes]) ** 2 / max(len(codes) - category_count, 1)
    excess = totals @ means**2 - (category_count - 1) * noise_variance
    effect_variance = excess / (totals.sum() - totals @ totals / totals.sum())
    if not effect_variance > 0:
        return Effects(np.zeros(category_count), np.zeros(len(codes)))
    prior_weight = max(noise_variance / effect_variance, np.finfo(float).tiny)

    # Consecutive rows of a category go to different folds.
    folds = np.empty(len(codes), dtype=int)
    folds[np.argsort(codes, kind="stable")] = np.arange(len(codes)) % _FOLD_COUNT
    by_row = np.empty(len(codes))
    for fold in range(_FOLD_COUNT):
        in_fold = folds == fold
        kept_weights = np.where(in_fold, 0, weights)
        kept_sums = np.bincount(codes, kept_weights * values)
        effects = kept_sums / (np.bincount(codes, kept_weights) + prior_weight)
        by_row[in_fold] = effects[codes[in_fold]]
    return Effects(sums / (totals + prior_weight), by_row)


def _predict_from_features(
    codes_by_column: Sequence[np.ndarray], X: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return f(X), estimated within categories so that it absorbs none of their effects."""
    rows = np.random.default_rng(0).permutation(len(y))[:_MAX_ROW_COUNT]
    sample_weights = weights[rows]
    groups = [np.unique(codes[rows], return_inverse=True)[1] for codes in codes_by_column]
    totals = [np.bincount(codes, sample_weights) for codes in groups]

    def remove_group_means(values: np.ndarray) -> np.ndarray:
        values = values[rows]
        for _ in range(_count_iterations(groups)):
            for codes, total in zip(groups, totals, strict=True):
                values = values - (np.bincount(codes, sample_weights * values) / total)[codes]
        return values * np.sqrt(sample_weights)

    target = remove_group_means(y)
    free_row_count = len(rows) - sum(map(len, totals))
    term_count = min(_MAX_TERM_COUNT, free_row_count // _MIN_ROWS_PER_TERM)
    varying = [j for j in range(X.shape[1]) if np.ptp(X[:, j])]
    varying.sort(key=lambda j: -abs(remove_group_means(_standardize(X[:, j])) @ target))

    def generate_terms() -> Iterator[np.ndarray]:
        yield from (_standardize(X[:, j]) for j in varying)
        for rank, j in enumerate(varying):
            clipped = _clip_standardized(X[:, j])
            if len(np.unique(X[rows, j])) > 2:
                yield from (clipped**2, clipped**3)
            for other in varying[: min(rank, _INTERACTING_FEATURE_COUNT)]:
                yield clipped * _clip_standardized(X[:, other])

    terms = zip(range(term_count), generate_terms(), strict=False)
    design = [remove_group_means(term) for _, term in terms]
    prediction = np.zeros(len(y))
    if design:
        matrix = np.column_stack(design)
        # The ridge zeroes terms that are constant within categories, whose columns are round-off.
        gram = matrix.T @ matrix + 1e-12 * len(rows) * np.eye(len(design))
        coefficients = np.linalg.solve(gram, matrix.T @ target)
        for coefficient, term in zip(coefficients, generate_terms(), strict=False):
            prediction += coefficient * term
    return prediction


def _clip_standardized(values: np.ndarray) -> np.ndarray:
    return _standardize(values).clip(-_CURVATURE_RANGE, _CURVATURE_RANGE)


def _standardize(values: np.ndarray) -> np.ndarray:
    scaled = (values - values.mean()) / np.ptp(values)  # the variance of raw values may overflow
    return scaled / scaled.std()
