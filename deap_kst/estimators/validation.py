"""Checks on the data given to ``fit`` and ``predict``, beyond scikit-learn's own."""

from collections import Counter
from collections.abc import Iterable
from numbers import Real

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from deap_kst.objectives.likelihoods import KnownErrors
from deap_kst.preprocessing.encoding.encoder import MAX_FEATURE_COUNT

# Losses are squares of the target, and must stay well within the range of float64.
_MIN_TARGET_MAGNITUDE, _MAX_TARGET_MAGNITUDE = 1e-70, 1e70


def check_columns(X: ArrayLike) -> None:
    """Reject too many columns, before they are copied, and duplicate column names."""
    shape: tuple[int, ...] = getattr(X, "shape", ())
    if len(shape) == 2 and shape[1] > MAX_FEATURE_COUNT:
        raise ValueError(f"X has {shape[1]:,} features, and the limit is {MAX_FEATURE_COUNT:,}")
    for name, count in Counter(getattr(X, "columns", ())).most_common(1):
        if count > 1:
            raise ValueError(f"X has {count} columns named {name!r}: give each its own name")


def check_column_order(X: ArrayLike, names: Iterable[str]) -> None:
    """Reject a permutation of the fitted columns. scikit-learn's message would name none."""
    given, names = list(getattr(X, "columns", ())), list(names)
    if given != names and Counter(given) == Counter(names) and names:
        moved = [j for j, name in enumerate(names) if given[j] != name][:5]
        raise ValueError(
            "The feature names should match those that were passed during fit.\n"
            "Feature names must be in the same order as they were in fit.\n"
            f"Where fit had {[names[j] for j in moved]}, X has {[given[j] for j in moved]}. "
            "Pass X[model.feature_names_in_]."
        )


def get_array_if_valid(X: ArrayLike, feature_count: int, names: Iterable[str]) -> np.ndarray | None:
    """Return ``X`` as an array if it is finite float64 in the fitted columns, else ``None``.

    scikit-learn's checks would pass such input, and take far longer than predicting a few rows.
    """
    columns = []
    if isinstance(X, pd.DataFrame):
        columns, X = X.columns.tolist(), X.to_numpy()
    if type(X) is not np.ndarray or X.dtype != np.float64 or X.shape[1:] != (feature_count,):
        return None
    with np.errstate(all="ignore"):
        return X if len(X) and columns == list(names) and np.isfinite(X.sum()) else None


def check_sample_weight(sample_weight: ArrayLike | None, row_count: int) -> np.ndarray:
    """Return one finite, non-negative weight a row. ``None`` means 1, and a scalar is repeated."""
    if sample_weight is None:
        return np.ones(row_count)
    if isinstance(sample_weight, Real):
        sample_weight = np.full(row_count, sample_weight)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, order="C", input_name="sample_weight"
    )
    if weights.shape != (row_count,):
        raise ValueError(f"sample_weight.shape is {weights.shape}, expected {(row_count,)}")
    if weights.min() < 0:
        raise ValueError(f"Negative values are not allowed in sample_weight: {weights.min()}")
    if not weights.any():
        raise ValueError("sample_weight is zero in every row")
    return weights


def drop_zero_weight_rows(
    X: np.ndarray | pd.DataFrame, Y: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray | pd.DataFrame, np.ndarray, np.ndarray]:
    """Return the rows whose weight is positive, and those weights."""
    if weights.all():
        return X, Y, weights
    is_kept = weights > 0
    return X[is_kept], Y[is_kept], weights[is_kept]


def check_targets(Y: np.ndarray) -> None:
    """Reject targets that are not finite, or whose squares would overflow or underflow."""
    if not np.isfinite(Y).all():
        raise ValueError("y contains NaN or infinity")
    for magnitude in np.abs(Y).max(axis=0):
        if magnitude and not _MIN_TARGET_MAGNITUDE <= magnitude <= _MAX_TARGET_MAGNITUDE:
            raise ValueError(f"y reaches {magnitude:.3g}: rescale it to between 1e-70 and 1e70")


def apply_known_errors(sigma: ArrayLike, weights: np.ndarray) -> tuple[np.ndarray, KnownErrors]:
    """Return the weights divided by ``sigma**2``, up to a factor, and their noise model."""
    sigma = np.asarray(sigma, dtype=np.float64)
    if sigma.shape not in ((), weights.shape, (*weights.shape, 1)):
        raise ValueError(f"sigma needs one value or {len(weights)}, but has shape {sigma.shape}")
    sigma, is_used = np.broadcast_to(sigma.ravel(), weights.shape), weights > 0
    if len(invalid := np.flatnonzero(is_used & ~((sigma > 0) & (sigma < np.inf)))):
        row = invalid[0]
        raise ValueError(f"sigma must be positive and finite, but row {row} has {sigma[row]:g}")
    if not is_used.any():
        raise ValueError("sample_weight is zero in every row")
    smallest = sigma[is_used].min()
    precisions = weights * (smallest / np.where(is_used, sigma, smallest)) ** 2
    variance = smallest**2 * weights.sum() / precisions.sum()
    return precisions, KnownErrors(float(variance), int(is_used.sum()))
