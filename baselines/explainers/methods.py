"""Explainers: each scores every feature of every test row, a larger score for more importance."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import deap_kst as kst
from baselines.benchmark.methods import parse_method
from baselines.explainers.tasks import N_FEATURES, Case
from deap_kst.extras import require

# The paper's appendix E.2.
_SMPF = "smpf(survivors=2, steps=10, generations=10, learning_rate=0.01, connect_pb=0.7)"
_STEP = 1e-5
_BACKGROUND_ROWS = 10


def _explain_with_kst(case: Case) -> np.ndarray:
    # Like the other formulas, it sees the network's log-odds on the training rows alone.
    model = kst.metamodel(case.predict_log_odds, case.X_train, nearby=False, random_state=case.seed)
    return np.abs(model.gradient(case.X_test))


def _explain_with_formula(method: str, case: Case) -> np.ndarray:
    model = parse_method(method).build(random_state=case.seed)
    model.fit(case.X_train, case.predict_log_odds(case.X_train))
    if hasattr(model, "gradient"):
        return np.abs(model.gradient(case.X_test))
    steps = _STEP * np.eye(N_FEATURES)
    differences = [model.predict(case.X_test + h) - model.predict(case.X_test - h) for h in steps]
    return np.abs(np.transpose(differences)) / (2 * _STEP)


def compute_kernel_shap(function: Callable[..., Any], background: Any, X: np.ndarray) -> np.ndarray:
    """Return KernelSHAP's values, with no feature dropped."""
    explainer = require("shap", "explainers").KernelExplainer(function, background)
    return explainer.shap_values(X, l1_reg=False, silent=True)


def _explain_with_shap(case: Case) -> np.ndarray:
    background = require("shap", "explainers").kmeans(case.X_train, _BACKGROUND_ROWS)
    return np.abs(compute_kernel_shap(case.predict_log_odds, background, case.X_test))


def _explain_with_lime(case: Case) -> np.ndarray:
    explainer = require("lime.lime_tabular", "explainers").LimeTabularExplainer(
        case.X_train,
        mode="regression",
        discretize_continuous=False,
        sample_around_instance=True,
        random_state=case.seed,
    )
    scores = np.zeros(case.X_test.shape)
    for index, row in enumerate(case.X_test):
        explanation = explainer.explain_instance(
            row, case.predict_log_odds, num_features=N_FEATURES
        )
        for feature, weight in explanation.local_exp[1]:
            scores[index, feature] = abs(weight)
    return scores


def _explain_with_deeplift(case: Case) -> np.ndarray:
    torch, layers = require("torch", "explainers"), []
    for weights, bias in zip(case.network.coefs_, case.network.intercepts_, strict=True):
        linear = torch.nn.Linear(*weights.shape, dtype=torch.float64)
        linear.load_state_dict({"weight": torch.tensor(weights.T), "bias": torch.tensor(bias)})
        layers += [linear, torch.nn.ReLU()]
    explainer = require("captum.attr", "explainers").DeepLift(torch.nn.Sequential(*layers[:-1]))
    rows = torch.tensor(case.X_test, requires_grad=True)
    baseline = torch.tensor(case.X_train.mean(axis=0, keepdims=True))
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # it warns about its hooks
        return explainer.attribute(rows, baseline, target=0).abs().detach().numpy()


def _explain_with_l2x(case: Case) -> np.ndarray:
    require("torch", "explainers")
    from baselines.explainers.l2x import compute_l2x_scores

    probabilities = case.predict_probability(case.X_train)
    return compute_l2x_scores(case.X_train, probabilities, case.X_test, case.n_relevant, case.seed)


EXPLAINERS: dict[str, Callable[[Case], np.ndarray]] = {
    "kst": _explain_with_kst,
    "smpf": partial(_explain_with_formula, _SMPF),
    "sm": partial(_explain_with_formula, "sm"),
    "sp": partial(_explain_with_formula, "sp"),
    "gplearn": partial(_explain_with_formula, "gplearn"),
    "shap": _explain_with_shap,
    "lime": _explain_with_lime,
    "deeplift": _explain_with_deeplift,
    "l2x": _explain_with_l2x,
}
