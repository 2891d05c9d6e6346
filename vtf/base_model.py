"""Make sure that there is a fitted model to explain, and that it suits the data."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import train_test_split
from sklearn.utils.validation import check_is_fitted

from vtf.columns import get_column_names
from vtf.networks.predictors import is_booster


def needs_fitting(model: Any) -> bool:
    if not (isinstance(model, BaseEstimator) and hasattr(model, "fit")):
        return False
    try:
        check_is_fitted(model)
    except NotFittedError:
        return True
    return False


def fit_clone(
    model: Any, X: Any, y: np.ndarray, validation_fraction: float, seed: int
) -> tuple[Any, Any, np.ndarray]:
    """Fit a clone, and return it with the rows held out from it (all if the fraction is 0)."""
    model = clone(model)
    unseeded = [
        name
        for name, value in model.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    model.set_params(**dict.fromkeys(unseeded, seed))
    X_fit, X_validation, y_fit, y_validation = X, X, y, y
    if validation_fraction:
        X_fit, X_validation, y_fit, y_validation = train_test_split(
            X,
            y,
            test_size=validation_fraction,
            random_state=seed,
            stratify=y if is_classifier(model) else None,
        )
    model.fit(X_fit, y_fit)
    return model, X_validation, y_validation


def align_columns(model: Any, X: np.ndarray | pd.DataFrame) -> np.ndarray | pd.DataFrame:
    """Reject X if its columns differ from the model's, and give an array the model's names."""
    expected = _get_fitted_names(model)
    actual = get_column_names(X)
    if expected and actual and _normalise_names(expected) != _normalise_names(actual):
        raise ValueError(f"The model was fitted on the columns {expected}, but X has {actual}.")
    n_expected = len(expected) or getattr(model, "n_features_in_", X.shape[1])
    if n_expected != X.shape[1]:
        raise ValueError(f"The model takes {n_expected} features, but X has {X.shape[1]}.")
    return pd.DataFrame(X).set_axis(expected, axis=1) if expected and not actual else X


def _get_fitted_names(model: Any) -> list[str]:
    """Return the names of the columns that the model was fitted on; empty if it has none."""
    if is_booster(model):
        names = model.feature_name() if hasattr(model, "feature_name") else model.feature_names
    else:
        names = getattr(model, "feature_names_in_", None)
    names = [] if names is None else [str(name) for name in names]
    # LightGBM generates these names for an array.
    return [] if names == [f"Column_{i}" for i in range(len(names))] else names


def _normalise_names(names: list[str]) -> list[str]:
    # LightGBM stores names with underscores for spaces.
    return [name.replace(" ", "_") for name in names]
