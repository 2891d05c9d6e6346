"""Every supported kind of model behind one interface, `Network`."""

import sys
from typing import Any

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator

from vtf.columns import has_only_numbers, is_numeric, to_float_array
from vtf.networks.base import Network
from vtf.networks.dense import DenseNetwork, is_dense
from vtf.networks.functions import AutogradNetwork, is_differentiable
from vtf.networks.predictors import BlackBoxNetwork, GradientNetwork, find_predictor, is_predictor

__all__ = ["Network", "is_torch_module", "wrap_model"]

_PROBE_ROW_COUNT = 8


def is_torch_module(model: Any) -> bool:
    # A module implies that torch is imported; other models avoid the slow import.
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


def wrap_model(model: Any, X: np.ndarray | pd.DataFrame) -> Network:
    """Wrap a fitted model in the most exact `Network` that is valid for X."""
    if isinstance(model, FrozenEstimator):
        model = model.estimator
    if is_torch_module(model):
        from vtf.networks.pytorch import TorchNetwork

        network = TorchNetwork(model)
        return network if _is_finite(X) else BlackBoxNetwork(network.predict, None)
    if is_dense(model) and _is_finite(X):
        return DenseNetwork(model)
    if isinstance(model, type):
        raise TypeError(f"Pass an instance of {model.__name__}, not the class.")
    if not (is_predictor(model) or callable(model)):
        raise TypeError(
            f"Cannot explain a {type(model).__name__}: the model must be a PyTorch module, a "
            "function, or an object with a predict method."
        )
    predict, loss = find_predictor(model)
    if isinstance(X, pd.DataFrame) and not has_only_numbers(X):
        return BlackBoxNetwork(predict, loss, takes_tables=True)

    sample = to_float_array(X)[:_PROBE_ROW_COUNT].copy()
    columns, is_continuous = None, _is_finite(X)
    if isinstance(X, pd.DataFrame) and (
        hasattr(model, "feature_names_in_") or not _accepts_array(predict, sample)
    ):
        columns = X.columns
        is_continuous &= all(is_numeric(column) for _, column in X.items())
    if is_continuous and hasattr(model, "gradient"):
        return GradientNetwork(predict, model.gradient, loss, columns)
    if is_continuous and not is_predictor(model) and is_differentiable(model, sample):
        return AutogradNetwork(model)
    return BlackBoxNetwork(predict, loss, takes_tables=columns is not None)


def _is_finite(X: np.ndarray | pd.DataFrame) -> bool:
    return bool(np.isfinite(to_float_array(X)).all())


def _accepts_array(predict: Any, sample: np.ndarray) -> bool:
    try:
        predict(sample)
    except Exception:  # An error unrelated to the input's type is raised again by the next call.
        return False
    return True
