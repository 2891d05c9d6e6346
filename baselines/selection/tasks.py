"""The data sets and base models of the comparison."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale

from baselines.benchmark.suites import resolve_data_path
from baselines.selection.planted import build_mlp, generate_planted_problem

# Each seed refits an MLP some 200 times, so training stops sooner than scikit-learn's default.
_TRAINING_TOLERANCE = 1e-3


class Task(NamedTuple):
    """An unfitted model and its data. `train_size` is the count or fraction of training rows."""

    model: Any
    X: np.ndarray
    y: np.ndarray
    train_size: int | float = 0.8


def load_boston(data: Path | None, seed: int) -> Task:
    table = pd.read_csv(resolve_data_path(data, "regression/boston.csv"))
    return Task(LinearRegression(), table.iloc[:, :-1].to_numpy(), scale(table.iloc[:, -1]))


def load_breast_cancer(data: Path | None, seed: int) -> Task:
    return Task(LogisticRegression(), *datasets.load_breast_cancer(return_X_y=True))


def load_interacting(data: Path | None, seed: int) -> Task:
    X, y, _ = generate_planted_problem("interacting", 2000, 20, seed)
    return Task(build_mlp(seed).set_params(tol=_TRAINING_TOLERANCE), X, y, 1000)


def load_mnist(data: Path | None, seed: int) -> Task:
    """3 against 8 at half the resolution, where KernelSHAP and ReliefF take seconds."""
    with np.load(resolve_data_path(data, "vtf/mnist_3_8.npz")) as digits:
        images, labels = digits["x_train"], digits["y_train"]
    pixels = images.reshape(-1, 14, 2, 14, 2).mean(axis=(2, 4)).reshape(len(images), -1)
    model = MLPClassifier(
        hidden_layer_sizes=(32,),
        alpha=1.0,
        learning_rate_init=0.01,
        tol=_TRAINING_TOLERANCE,
        random_state=seed,
    )
    is_often_nonzero = (pixels > 0).mean(axis=0) > 0.02
    return Task(model, pixels[:, is_often_nonzero], (labels == 8).astype(int), 500)


TASKS: dict[str, Callable[[Path | None, int], Task]] = {
    "boston": load_boston,
    "breast_cancer": load_breast_cancer,
    "interacting": load_interacting,
    "mnist": load_mnist,
}
