"""Validation of the data that `fit` receives."""

from typing import Any

import numpy as np
import pandas as pd
from array_api_compat import is_torch_array
from sklearn.base import BaseEstimator
from sklearn.utils import check_X_y
from sklearn.utils.validation import validate_data

from vtf.arrays import to_numpy


def validate_inputs(
    estimator: BaseEstimator, X: Any, y: Any
) -> tuple[np.ndarray | pd.DataFrame, np.ndarray]:
    """Record X's columns on `estimator`. A DataFrame keeps its dtypes; others become numeric."""
    X, y = (to_numpy(data) if is_torch_array(data) else data for data in (X, y))
    options = {"multi_output": True, "ensure_min_samples": 2}
    if isinstance(X, pd.DataFrame):
        validate_data(estimator, X, y, skip_check_array=True)
        return X, check_X_y(np.zeros(X.shape, dtype=bool), y, **options)[1]
    X, y = validate_data(estimator, X, y, allow_nd=True, ensure_all_finite="allow-nan", **options)
    columns = getattr(estimator, "feature_names_in_", None)
    return X if columns is None else pd.DataFrame(X, columns=columns), y
