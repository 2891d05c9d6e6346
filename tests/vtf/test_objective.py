"""Losses against scikit-learn's metrics, and gradients against finite differences."""

import tracemalloc

import autograd.numpy as anp
import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from vtf.layout import build_value_layout
from vtf.objective import Objective

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

SMALL = {"hidden_layer_sizes": (6, 5), "max_iter": 5, "random_state": 0}
TARGETS = {
    "real": lambda y: y,
    "two columns": lambda y: np.c_[y, y**2],
    "binary": lambda y: np.where(y > 0, "yes", "no"),
    "three classes": lambda y: np.digitize(y, [-2, 2]) + 5,
}


def build_objective(model, X, y, groups=None, **options):
    layout = build_value_layout(model, X, groups)
    classes = getattr(model, "classes_", None)
    return Objective(layout.network, layout.masking, y, classes=classes, **options)


def assert_matches(objective, oracle, rng):
    mask = rng.uniform(0.2, 1.2, objective.n_features)
    assert objective.base_loss + objective.compute_excess(mask[None])[0] == pytest.approx(
        oracle(mask)
    )
    rows = objective.all_rows[None]
    weights = np.full(rows.shape, 1 / rows.size)
    excess, gradient, _ = objective.compute_gradient(mask[None], rows, weights)
    assert objective.base_loss + excess[0] == pytest.approx(oracle(mask))
    np.testing.assert_allclose(gradient[0], approx_fprime(mask, oracle), rtol=1e-3, atol=1e-4)


def apply_mask(X, mask):
    return X.mean(axis=0) + mask * (X - X.mean(axis=0))


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (LinearRegression(), "real"),
        (LinearRegression(fit_intercept=False), "two columns"),
        (make_pipeline(MinMaxScaler(), RobustScaler(), Ridge()), "real"),
        (make_pipeline(StandardScaler(with_mean=False), "passthrough", Ridge()), "real"),
        (make_pipeline(StandardScaler(with_std=False), MaxAbsScaler(), Ridge()), "real"),
        (make_pipeline(StandardScaler(), LogisticRegression()), "binary"),
        (LogisticRegression(), "three classes"),
        (MLPRegressor(**SMALL), "two columns"),
        (make_pipeline(StandardScaler(), MLPRegressor(activation="tanh", **SMALL)), "real"),
        (MLPClassifier(activation="logistic", **SMALL), "binary"),
        (MLPClassifier(activation="identity", **SMALL), "three classes"),
    ],
)
def test_sklearn_models(model, target, planted, rng):
    X, y = planted[0] * np.arange(1, 9) / 4 + 1, TARGETS[target](planted[1])
    model.fit(X, y)

    def oracle(mask):
        if hasattr(model, "classes_"):
            return log_loss(y, model.predict_proba(apply_mask(X, mask)))
        return mean_squared_error(y, model.predict(apply_mask(X, mask)))

    assert_matches(build_objective(model, X, y), oracle, rng)


@pytest.mark.parametrize(
    "model", [PoissonRegressor(), make_pipeline(MinMaxScaler(clip=True), Ridge())]
)
def test_nonlinear_models_with_coefficients_use_predict(model, planted):
    X, y = planted[0], np.exp(planted[1] / 4)
    objective = build_objective(model.fit(X, y), X, y)
    assert not objective.network.has_gradient
    expected = mean_squared_error(y, model.predict(apply_mask(X, np.arange(8) % 2)))
    assert objective.base_loss + objective.compute_excess(np.arange(8)[None] % 2) == pytest.approx(
        expected
    )


def softmax(X):
    return anp.exp(X[:, :3]) / anp.exp(X[:, :3]).sum(axis=1, keepdims=True)


@pytest.mark.parametrize(
    ("function", "probabilities", "target", "loss"),
    [
        (
            lambda X: X[:, 0] * X[:, 1],
            lambda X: expit(X[:, 0] * X[:, 1]),
            "binary",
            "cross_entropy",
        ),
        (lambda X: 1 / (1 + anp.exp(-X[:, 0])), lambda X: expit(X[:, 0]), "binary", "log_loss"),
        (lambda X: X[:, :3], softmax, "three classes", "cross_entropy"),
        (softmax, softmax, "three classes", "log_loss"),
    ],
)
def test_autograd_classifiers(function, probabilities, target, loss, planted, rng):
    X, y = planted[0], TARGETS[target](planted[1])
    objective = build_objective(function, X, y)
    assert objective.loss_name == loss
    assert_matches(objective, lambda mask: log_loss(y, probabilities(apply_mask(X, mask))), rng)


class Product:
    def predict(self, X):
        return X[:, 0] * X[:, 1]

    def gradient(self, X):
        return np.c_[X[:, 1], X[:, 0], np.zeros_like(X[:, 2:])]


class CallableProduct:
    __call__, gradient = Product.predict, Product.gradient


@pytest.mark.parametrize("model", [Product(), CallableProduct()])
def test_gradient_method_with_groups(model, planted, rng):
    X, y = planted
    groups = np.array([0, 1, 1, 2, 0, 2, 2, 1])

    def oracle(mask):
        return mean_squared_error(y, Product().predict(apply_mask(X, mask[groups])))

    assert_matches(build_objective(model, X, y, groups), oracle, rng)


def test_memory_bound_holds_and_changes_no_result(planted, rng):
    X, y = planted
    model = MLPRegressor(hidden_layer_sizes=(200,), max_iter=3, random_state=0).fit(X, y)
    masks, rows = rng.random((40, 8)), rng.integers(400, size=(40, 400))
    weights = np.ones(rows.shape)
    small_blocks, large_blocks = (
        build_objective(model, X, y, max_bytes=size) for size in (2**20, 2**30)
    )
    tracemalloc.start()
    results = (
        *small_blocks.compute_gradient(masks, rows, weights),
        small_blocks.compute_excess(masks),
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20
    for result, expected in zip(
        results,
        (*large_blocks.compute_gradient(masks, rows, weights), large_blocks.compute_excess(masks)),
        strict=True,
    ):
        np.testing.assert_allclose(result, expected)
