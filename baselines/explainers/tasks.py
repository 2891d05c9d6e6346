"""The paper's second experiment: a network whose data has known relevant features."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import rankdata
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

N_FEATURES = 10
TRAINING_ROWS = 1000

# Rows, their log-odds, and which features are relevant in each.
Sample = tuple[np.ndarray, np.ndarray, np.ndarray]


def _compute_orange_skin(X: np.ndarray) -> np.ndarray:
    return (X[:, :4] ** 2).sum(axis=1) - 4


def _compute_additive(X: np.ndarray) -> np.ndarray:
    return -100 * np.sin(0.2 * X[:, 0]) + np.abs(X[:, 1]) + X[:, 2] + np.exp(-X[:, 3]) - 2.4


def _build_mask(*features: int) -> np.ndarray:
    return np.isin(range(N_FEATURES), features)


def _sample_switch(X: np.ndarray) -> Sample:
    is_first_regime = np.arange(len(X)) % 2 == 0
    X = X + np.outer(np.where(is_first_regime, 3, -3), _build_mask(9))
    relevant = np.where(
        is_first_regime[:, None], _build_mask(0, 1, 2, 3, 9), _build_mask(4, 5, 6, 7, 9)
    )
    return (
        X,
        np.where(is_first_regime, _compute_orange_skin(X), _compute_additive(X[:, 4:])),
        relevant,
    )


# From Chen, Song, Wainwright and Jordan, "Learning to explain" (2018). Each takes N(0, I) rows.
TASKS: dict[str, Callable[[np.ndarray], Sample]] = {
    "xor": lambda X: (X, X[:, 0] * X[:, 1], _build_mask(0, 1)),
    "orange-skin": lambda X: (X, _compute_orange_skin(X), _build_mask(0, 1, 2, 3)),
    "additive": lambda X: (X, _compute_additive(X), _build_mask(0, 1, 2, 3)),
    "switch": _sample_switch,
}


@dataclass(frozen=True)
class Case:
    """One task and seed: what an explainer may learn from, and the rows that it explains.

    A row's label is its more probable class.
    """

    seed: int
    X_train: np.ndarray
    labels: np.ndarray
    X_test: np.ndarray
    relevant: np.ndarray

    @classmethod
    def draw(cls, task: str, seed: int, test_row_count: int) -> "Case":
        normal = np.random.default_rng(seed).normal(
            size=(TRAINING_ROWS + test_row_count, N_FEATURES)
        )
        X, log_odds, relevant = TASKS[task](normal)
        train, test = slice(TRAINING_ROWS), slice(TRAINING_ROWS, None)
        relevant = np.broadcast_to(relevant, X.shape)
        return cls(seed, X[train], log_odds[train] > 0, X[test], relevant[test])

    @property
    def n_relevant(self) -> int:
        return int(self.relevant[0].sum())

    @cached_property
    def network(self) -> MLPClassifier:
        network = MLPClassifier(hidden_layer_sizes=(200, 200), random_state=self.seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return network.fit(self.X_train, self.labels)

    def predict_probability(self, X: np.ndarray) -> np.ndarray:
        return self.network.predict_proba(X)[:, 1]

    def predict_log_odds(self, X: np.ndarray) -> np.ndarray:
        """Return the network's last layer before its sigmoid, which does not saturate."""
        *hidden, (weights, bias) = zip(self.network.coefs_, self.network.intercepts_, strict=True)
        for layer, shift in hidden:
            X = np.maximum(X @ layer + shift, 0)
        return (X @ weights + bias)[:, 0]

    def compute_median_ranks(self, scores: np.ndarray) -> np.ndarray:
        """Return each test row's median rank of its relevant features; rank 1 is the top score."""
        # Ties are broken at random, since the relevant features are the first columns.
        shuffle = np.random.default_rng(self.seed).random(scores.shape).argsort(axis=1)
        shuffled = np.take_along_axis(np.nan_to_num(scores), shuffle, axis=1)
        ranks = rankdata(-shuffled, "ordinal", axis=1)
        relevant = np.take_along_axis(self.relevant, shuffle, axis=1)
        return np.median(ranks[relevant].reshape(len(ranks), -1), axis=1)
