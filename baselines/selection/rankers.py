"""Each ranker maps (fitted model, X, y, seed) to scores; larger is more important."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_selection import RFE, f_classif
from sklearn.inspection import permutation_importance

from baselines.selection.afs import compute_attention_weights
from deap_kst.extras import require
from vtf import VarianceTolerance

Ranker = Callable[[Any, np.ndarray, np.ndarray, int], np.ndarray]

_SHAP_ROWS, _SHAP_BACKGROUND = 100, 5


def score_by_ranking(model: Any, X: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    return -_explain(model, X, y, seed, contribution_knots=None).ranking_


def score_by_vtf(model: Any, X: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    return -_explain(model, X, y, seed, contribution_knots=None).vtf_


def score_by_rvtw(model: Any, X: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    return _explain(model, X, y, seed, contribution_knots=None).rvtw_


def score_by_contribution(model: Any, X: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    return _explain(model, X, y, seed).contributions_


def score_by_permutation(model: Any, X: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    # Accuracy would tie most features at 0.
    scoring = "neg_log_loss" if is_classifier(model) else "r2"
    return permutation_importance(model, X, y, scoring=scoring, random_state=seed).importances_mean


def score_by_random_forest(model: Any, X: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    forest = RandomForestClassifier if is_classifier(model) else RandomForestRegressor
    return forest(random_state=seed).fit(X, y).feature_importances_


def score_by_kernel_shap(model: Any, X: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    shap = require("shap", "selection")
    rows = np.random.default_rng(seed).permutation(X)[:_SHAP_ROWS]
    predict = model.predict_proba if is_classifier(model) else model.predict
    explainer = shap.KernelExplainer(predict, shap.kmeans(X, _SHAP_BACKGROUND))
    # The default keeps ten features a row and reports 0 for the rest.
    values = explainer.shap_values(rows, l1_reg=False, silent=True)
    return np.abs(values).reshape(*rows.shape, -1).mean(axis=(0, 2))


def score_by_fisher_score(model: Any, X: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    """Between-class over within-class scatter; a real target is cut into five equal classes."""
    classes = y if is_classifier(model) else pd.qcut(y, 5, labels=False, duplicates="drop")
    n_classes = len(np.unique(classes))
    return f_classif(X, classes)[0] * (n_classes - 1) / (len(X) - n_classes)


def score_by_relieff(model: Any, X: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    relief = require("skrebate", "selection").ReliefF(n_neighbors=10, categorical_threshold=1)
    return relief.fit(X, y).feature_importances_


def score_by_connection_weights(model: Any, *_: Any) -> np.ndarray:
    """The size of the summed products of weights along all paths from each input (Olden)."""
    layers = model.coefs_ if hasattr(model, "coefs_") else [np.atleast_2d(model.coef_).T]
    return np.abs(reduce(np.matmul, layers)).sum(axis=1)


def score_by_afs(model: Any, X: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    return compute_attention_weights(X, y, is_classifier(model), seed)


def score_by_rfe(model: Any, X: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    step = max(1, X.shape[1] // 30)
    elimination = RFE(
        model, n_features_to_select=1, step=step, importance_getter=compute_input_weight_norms
    )
    return -elimination.fit(X, y).ranking_


def compute_input_weight_norms(model: Any) -> np.ndarray:
    """The norm of each input's weights, which unlike their signed sum also sees even terms."""
    first = model.coefs_[0] if hasattr(model, "coefs_") else np.atleast_2d(model.coef_).T
    return np.linalg.norm(first, axis=1)


def _explain(model: Any, X: np.ndarray, y: np.ndarray, seed: int, **options: Any) -> Any:
    return VarianceTolerance(model, random_state=seed, progress=False, **options).fit(X, y)


RANKERS: dict[str, Ranker] = {
    "ranking": score_by_ranking,
    "VTF": score_by_vtf,
    "RVTW": score_by_rvtw,
    "contribution": score_by_contribution,
    "permutation": score_by_permutation,
    "random forest": score_by_random_forest,
    "KernelSHAP": score_by_kernel_shap,
    "Fisher score": score_by_fisher_score,
    "ReliefF": score_by_relieff,
    "connection weights": score_by_connection_weights,
    "AFS": score_by_afs,
    "RFE": score_by_rfe,
}
