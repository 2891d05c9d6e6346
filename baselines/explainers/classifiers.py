"""``KSTClassifier`` beside the usual model for each of three problems."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, make_moons
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import deap_kst as kst
from baselines import markdown

_ROWS = 1000


def _generate_xor(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Opposite quadrants share a class, and noise blurs the borders."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(_ROWS, 2))
    return X + rng.normal(0, 0.2, X.shape), X[:, 0] * X[:, 1] > 0


def _build_logistic_regression(seed: int) -> Any:
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=5000))
    return GridSearchCV(model, {"logisticregression__C": np.logspace(-2, 2, 5)}, scoring="roc_auc")


def _build_mlp(seed: int) -> Any:
    network = MLPClassifier(hidden_layer_sizes=(64, 64), max_iter=2000, random_state=seed)
    return make_pipeline(StandardScaler(), network)


_PEERS = {"logistic regression": _build_logistic_regression, "MLP": _build_mlp}
PROBLEMS: dict[str, tuple[Callable[[int], Any], str]] = {
    "breast cancer": (lambda _: load_breast_cancer(return_X_y=True), "logistic regression"),
    "two moons": (lambda seed: make_moons(_ROWS, noise=0.25, random_state=seed), "MLP"),
    "XOR": (_generate_xor, "MLP"),
}


def compute_aucs(problem: str, seed: int) -> dict[str, float]:
    """Return the test AUC on a quarter of the rows."""
    draw, peer = PROBLEMS[problem]
    X, y = draw(seed)
    X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=seed)
    models = {"kst": kst.KSTClassifier(random_state=seed), "peer": _PEERS[peer](seed)}
    return {
        name: roc_auc_score(y_test, model.fit(X_train, y_train).predict_proba(X_test)[:, 1])
        for name, model in models.items()
    }


def format_auc_table(seeds: int) -> str:
    rows = []
    for problem, (_, peer) in PROBLEMS.items():
        runs = pd.DataFrame([compute_aucs(problem, seed) for seed in range(seeds)])
        kst_auc, peer_auc = (
            markdown.format_mean_and_deviation(runs[name], ".4f") for name in ("kst", "peer")
        )
        rows.append(
            [problem, kst_auc, peer, peer_auc, f"{(runs['kst'] - runs['peer']).mean():+.4f}"]
        )
    return markdown.format_table(
        ["problem", "KSTClassifier", "peer", "peer's AUC", "difference"], rows
    )
