"""Functions, and objects with scikit-learn's prediction methods, with or without a `gradient`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from vtf.networks.base import Network, Pullback, to_output_matrix

# Forests give probabilities of exactly 0, where the log loss is infinite; hence the Brier score.
_LOSS_BY_METHOD = {
    "decision_function": "cross_entropy",
    "predict_proba": "brier",
    "predict": "squared_error",
}


def is_predictor(model: Any) -> bool:
    return any(hasattr(model, method) for method in _LOSS_BY_METHOD)


def is_booster(model: Any) -> bool:
    library = type(model).__module__.partition(".")[0]
    return library in ("lightgbm", "xgboost") and type(model).__name__ == "Booster"


def find_predictor(model: Any) -> tuple[Callable, str | None]:
    """Return the function that gives the model's outputs, and their loss if it is known."""
    if is_booster(model):
        # Boosters return values or probabilities, by their objective.
        # XGBoost's `predict` takes only a DMatrix.
        return getattr(model, "inplace_predict", model.predict), None
    for method, loss in _LOSS_BY_METHOD.items():
        if hasattr(model, method):
            return getattr(model, method), loss
    return model, None


class BlackBoxNetwork(Network):
    """A model with no gradient."""

    has_gradient = False

    def __init__(self, predict: Callable, loss: str | None, takes_tables: bool = False) -> None:
        self._predict, self.loss, self.takes_tables = predict, loss, takes_tables

    def forward(self, inputs: np.ndarray | pd.DataFrame) -> np.ndarray:
        return to_output_matrix(self._predict(inputs), len(inputs))


class GradientNetwork(Network):
    """A model whose `gradient(X)` has shape (rows, features) or (rows, outputs, features)."""

    def __init__(
        self, predict: Callable, gradient: Callable, loss: str | None, columns: pd.Index | None
    ) -> None:
        self._predict, self._gradient, self.loss, self._columns = predict, gradient, loss, columns

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        return to_output_matrix(self._predict(self._label(inputs)), len(inputs))

    def linearise(self, inputs: np.ndarray) -> tuple[np.ndarray, Pullback]:
        outputs = self.forward(inputs)
        jacobian = np.asarray(self._gradient(self._label(inputs)), dtype=float)
        if self.loss == _LOSS_BY_METHOD["predict_proba"] and outputs.shape[1] == 2:
            # A binary classifier's one gradient is that of its second class.
            jacobian = jacobian if jacobian.ndim == 3 else np.stack([-jacobian, jacobian], axis=1)
        if jacobian.size != outputs.shape[1] * inputs.size:
            raise ValueError(
                f"gradient returned shape {jacobian.shape} for inputs of shape {inputs.shape} "
                f"and {outputs.shape[1]} outputs."
            )
        jacobian = jacobian.reshape(*outputs.shape, -1)
        return outputs, lambda gradients: np.einsum("no,nov->nv", gradients, jacobian)

    def _label(self, inputs: np.ndarray) -> np.ndarray | pd.DataFrame:
        if self._columns is None:
            return inputs
        return pd.DataFrame(inputs, columns=self._columns, copy=False)
