"""scikit-learn's linear models and MLPs, with the scalers before them, as stacks of layers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn import linear_model as linear
from sklearn.base import is_classifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from vtf.networks.base import Network, Pullback

_LINEAR_MODELS = (
    linear.ARDRegression,
    linear.BayesianRidge,
    linear.ElasticNet,
    linear.ElasticNetCV,
    linear.HuberRegressor,
    linear.Lasso,
    linear.LassoCV,
    linear.LinearRegression,
    linear.LogisticRegression,
    linear.LogisticRegressionCV,
    linear.Ridge,
    linear.RidgeCV,
    linear.SGDRegressor,
)
_SCALERS = (MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler)

# Each activation, and its derivative in terms of its own output.
_ACTIVATIONS: dict[str, tuple[Callable, Callable]] = {
    "identity": (lambda z: z, lambda a: 1.0),
    "logistic": (expit, lambda a: a * (1 - a)),
    "relu": (lambda z: np.maximum(z, 0, out=z), lambda a: a > 0),
    "tanh": (np.tanh, lambda a: 1 - a * a),
}


def is_dense(model: Any) -> bool:
    """Tell whether `DenseNetwork` computes exactly what this model does."""
    *scalers, last = _flatten_steps(model)
    # Exact types, because a subclass may predict something else from the same weights.
    if any(type(step) not in _SCALERS or getattr(step, "clip", False) for step in scalers):
        return False
    if type(last) is MLPRegressor:
        return last.out_activation_ == "identity"
    return type(last) in (MLPClassifier, *_LINEAR_MODELS)


class DenseNetwork(Network):
    """Predictions, or a classifier's logits, differentiated by backpropagation."""

    def __init__(self, model: Any) -> None:
        *scalers, last = _flatten_steps(model)
        if hasattr(last, "coefs_"):
            self._layers = list(zip(last.coefs_, last.intercepts_, strict=True))
        else:
            self._layers = [(np.atleast_2d(last.coef_).T, last.intercept_)]
        for scaler in reversed(scalers):
            weights, bias = self._layers[0]
            slope, shift = _get_affine_form(scaler)
            self._layers[0] = (slope[:, None] * weights, bias + shift @ weights)
        self._activation, self._derivative = _ACTIVATIONS[getattr(last, "activation", "identity")]
        self.loss = "cross_entropy" if is_classifier(last) else "squared_error"

    def forward(self, inputs: np.ndarray) -> np.ndarray:
        return self.linearise(inputs)[0]

    def linearise(self, inputs: np.ndarray) -> tuple[np.ndarray, Pullback]:
        hidden = []
        for weights, bias in self._layers[:-1]:
            inputs = inputs @ weights
            inputs += bias
            inputs = self._activation(inputs)
            hidden.append(inputs)
        weights, bias = self._layers[-1]

        def pullback(gradients: np.ndarray) -> np.ndarray:
            for (weights, _), activations in zip(self._layers[:0:-1], hidden[::-1], strict=True):
                gradients = np.dot(gradients, weights.T)
                gradients *= self._derivative(activations)
            return np.dot(gradients, self._layers[0][0].T)

        return inputs @ weights + bias, pullback

    def estimate_bytes_per_row(self, sample: np.ndarray) -> int:
        units = sum(weights.shape[1] for weights, _ in self._layers)
        return super().estimate_bytes_per_row(sample) + 4 * units * sample.itemsize


def _flatten_steps(model: Any) -> list[Any]:
    if type(model) is not Pipeline:
        return [model]
    stages = [stage for _, stage in model.steps if stage not in (None, "passthrough")]
    return [step for stage in stages for step in _flatten_steps(stage)]


def _get_affine_form(scaler: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the slope and shift for which the scaler computes slope·x + shift."""
    if isinstance(scaler, MinMaxScaler):
        return scaler.scale_, scaler.min_
    slope = np.ones(scaler.n_features_in_) if scaler.scale_ is None else 1 / scaler.scale_
    if isinstance(scaler, StandardScaler) and scaler.with_mean:
        return slope, -scaler.mean_ * slope
    if isinstance(scaler, RobustScaler) and scaler.with_centering:
        return slope, -scaler.center_ * slope
    return slope, np.zeros_like(slope)
