"""Problems whose true features are known, and how well `vtf` recovers them."""

from collections.abc import Callable, Iterable
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from rich.progress import track
from sklearn.linear_model import LinearRegression
from sklearn.neural_network import MLPRegressor

from deap_kst.extras import require
from vtf import VarianceTolerance

N_TRUE = 5
SIGNALS: dict[str, Callable[..., np.ndarray]] = {
    "linear": lambda a, b, c, d, e: 3 * a - 2.5 * b + 2 * c - 1.5 * d + e,
    "additive": lambda a, b, c, d, e: 2 * np.sin(a) + b**2 + 2 * abs(c) + 2 * np.tanh(d) + e,
    "interacting": lambda a, b, c, d, e: 2 * a * b + 1.5 * c * np.tanh(2 * d) + e,
}
_NOISE = 0.2
_COPY_CORRELATION = 0.9
_TRAINING_ROWS, _HELD_OUT_ROWS = 3000, 1000


def generate_planted_problem(
    signal: str, n_rows: int, n_features: int, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return standard normal X, y of about unit variance, and which columns are true."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_features))
    true = rng.permutation(n_features)[:N_TRUE]
    y = SIGNALS[signal](*X[:, true].T)
    y = (y - y.mean()) / y.std() + _NOISE * rng.normal(size=n_rows)
    return X, y, np.isin(np.arange(n_features), true)


def build_mlp(seed: int) -> MLPRegressor:
    return MLPRegressor(
        hidden_layer_sizes=(48,), alpha=0.3, learning_rate_init=0.01, random_state=seed
    )


def _build_lightgbm(seed: int) -> Any:
    lightgbm = require("lightgbm", "selection")
    return lightgbm.LGBMRegressor(n_jobs=1, verbose=-1, random_state=seed)


MODELS: dict[str, Callable[[int], Any]] = {
    "linear": lambda seed: LinearRegression(),
    "MLP": build_mlp,
    "LightGBM": _build_lightgbm,
}


def measure_recovery(
    seeds: Iterable[int],
    sizes: Iterable[int] = (10, 25, 50),
    models: Iterable[str] = tuple(MODELS),
    copy_options: Iterable[bool] = (False, True),
) -> pd.DataFrame:
    """Explain every problem with default settings, on its training rows and on held-out ones."""
    cases = [(s, name) for name in models for s in SIGNALS if name != "linear" or s == "linear"]
    problems = list(product(copy_options, cases, sizes, seeds))
    records = []
    for has_copies, (signal, name), size, seed in track(problems, "Explaining", transient=True):
        X, y, is_true = generate_planted_problem(
            signal, _TRAINING_ROWS + _HELD_OUT_ROWS, size, seed
        )
        carriers = np.flatnonzero(is_true)[None]
        if has_copies:
            X = np.c_[X, _generate_copies(X[:, is_true], seed)]
            carriers = np.vstack([carriers, size + np.arange(N_TRUE)])
        training, held_out = np.split(np.arange(len(y)), [_TRAINING_ROWS])
        model = MODELS[name](seed).fit(X[training], y[training])
        case = {"copies": has_copies, "signal": signal, "model": name, "features": size}
        case |= {"seed": seed, "test R²": model.score(X[held_out], y[held_out])}
        for split, rows in {"training": training, "held-out": held_out}.items():
            result = VarianceTolerance(model, random_state=seed, progress=False)
            result.fit(X[rows], y[rows])
            records.append(case | {"rows": split} | _score_recovery(result, carriers))
    return pd.DataFrame(records)


def _generate_copies(columns: np.ndarray, seed: int) -> np.ndarray:
    noise = np.random.default_rng([seed, 1]).normal(size=columns.shape)
    return _COPY_CORRELATION * columns + np.sqrt(1 - _COPY_CORRELATION**2) * noise


def _score_recovery(result: VarianceTolerance, carriers: np.ndarray) -> dict[str, Any]:
    """Score one result. A column of `carriers` indexes a true feature and its copy, if any."""
    is_noise = ~np.isin(np.arange(len(result.names_)), carriers)
    return {
        "ranking right": result.ranking_[carriers].min(axis=0).max() == N_TRUE,
        "RVTW right": result.rvtw_[carriers].max(axis=0).min() > result.rvtw_[is_noise].max(),
        "true kept": result.selected_[carriers].any(axis=0).mean(),
        "noise dropped": 1 - result.selected_[is_noise].mean(),
    }
