"""Conversion of the ``X`` given to an estimator into the features of its formulas."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, check_X_y
from sklearn.utils.validation import validate_data

from deap_kst.estimators.validation import check_column_order, check_columns, get_array_if_valid
from deap_kst.preprocessing.encoding import TableEncoder, fit_encoder
from deap_kst.preprocessing.encoding.columns import CategoricalColumn
from deap_kst.preprocessing.frames import is_frame, to_pandas
from deap_kst.text.messages import format_count, format_list

_ARRAY_OPTIONS: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


def validate_training_data(
    model: Any, X: Any, y: Any, **options: Any
) -> tuple[np.ndarray | pd.DataFrame, np.ndarray]:
    """Check the data and record its columns. ``X`` stays a frame if it is not all numeric."""
    X = _convert_table(X)
    check_columns(X)
    options["ensure_min_samples"] = 2
    encoder = model._encoder if model._is_warm else None
    if encoder is not None and holds_features(X, encoder):
        return check_X_y(X, y, dtype=np.float64, **options)
    if encoder is None and not _has_non_numeric_columns(X):
        return validate_data(model, X, y, reset=not model._is_warm, **_ARRAY_OPTIONS, **options)
    validate_data(model, X, y, reset=not model._is_warm, skip_check_array=True)
    frame = to_pandas(X)
    return frame, check_X_y(np.zeros((len(frame), 1)), y, estimator=model, **options)[1]


def encode_training_data(
    model: Any, X: np.ndarray | pd.DataFrame, Y: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Fit the encoder of ``model``, and return the features to train on."""
    previous = model.encoder_ if model._is_warm else None
    encoder = previous
    if isinstance(X, pd.DataFrame) or np.isnan(X.min()):
        encoder, X = fit_encoder(to_pandas(X), model._get_column_names(), Y, weights, previous)
        if not encoder.feature_names:
            raise ValueError("X has no usable column: each is empty, constant text or identifiers")
        if ignored := [column.name for column in encoder.columns if not column.feature_names]:
            message = "cannot be features, as they are empty, constant text or identifiers"
            warnings.warn(f"The columns {format_list(ignored)} {message}.", stacklevel=5)
    model._encoder = None if encoder is None or encoder.is_identity else encoder
    return X


def validate_rows(model: Any, X: Any) -> np.ndarray:
    """Return the features of a fitted model for a table of its columns, or of its features."""
    names, encoder = getattr(model, "feature_names_in_", ()), model._encoder
    if encoder is None and (rows := get_array_if_valid(X, model.n_features_in_, names)) is not None:
        return rows
    X = _convert_table(X)
    if encoder is not None and holds_features(X, encoder):
        return check_array(X, input_name="X", **_ARRAY_OPTIONS)
    check_column_order(X, names)
    if encoder is None and not _has_non_numeric_columns(X):
        rows = validate_data(model, X, reset=False, **_ARRAY_OPTIONS)
        if np.isnan(rows.min()):
            _warn_of_unseen_cells(model, to_pandas(rows))
        return rows
    if np.ndim(X) != 2 or not len(X):
        raise ValueError(f"X must be a table with at least one row, but its shape is {np.shape(X)}")
    validate_data(model, X, reset=False, skip_check_array=True)
    frame = to_pandas(X)
    rows = model.encoder_.transform(frame)
    _warn_of_unseen_cells(model, frame)
    return rows


def _convert_table(X: Any) -> Any:
    """Return another library's table as a pandas frame, and nested lists as an array."""
    if is_frame(X):
        return to_pandas(X)
    if not isinstance(X, list | tuple):
        return X
    array = np.asarray(X)
    return np.asarray(X, dtype=object) if array.dtype.kind == "U" else array


def _has_non_numeric_columns(X: Any) -> bool:
    if isinstance(X, pd.DataFrame):
        return any(dtype.kind not in "biufc" for dtype in X.dtypes)
    if not isinstance(X, np.ndarray) or X.ndim != 2 or X.dtype.kind in "biufc":
        return False
    try:
        X.astype(np.float64)
    except (TypeError, ValueError):
        return True
    return X.dtype.kind in "Mm"


def holds_features(X: Any, encoder: TableEncoder) -> bool:
    """Return whether ``X`` is already encoded."""
    if isinstance(X, pd.DataFrame):
        names = X.columns.tolist()
        return names != encoder.column_names and encoder.matches_features(names)
    if np.shape(X)[1:] != (len(encoder.feature_names),) or _has_non_numeric_columns(X):
        return False
    # An array of numbers as wide as the table holds its columns, unless one of those has none.
    return len(encoder.feature_names) != len(encoder.columns) or any(
        pd.to_numeric(pd.Series(column.categories), errors="coerce").isna().all()
        if isinstance(column, CategoricalColumn)
        else column.kind == "time"
        for column in encoder.columns
    )


def _warn_of_unseen_cells(model: Any, frame: pd.DataFrame) -> None:
    encoder = model.encoder_
    for j in encoder.get_column_indices(i for tree in model.trees_ for i in tree.features):
        column, cells = encoder.columns[j], frame.iloc[:, j]
        if len(rows := np.flatnonzero(column.find_unseen_rows(cells))):
            (first,) = cells.iloc[rows[:1]].tolist()
            result = "the average effect" if column.kind == "effects" else "NaN"
            warnings.warn(
                f"Column {column.name!r} has a category or a missing value unseen in training in "
                f"{format_count(len(rows), 'row')}, first {first!r:.60}. Such rows get {result}.",
                stacklevel=5,
            )
