"""The island search, for the log-odds of classes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from deap_kst.estimators.fitting import fit_outputs, rollback_on_error
from deap_kst.estimators.formulas import compute_probabilities, expand_log_odds
from deap_kst.estimators.islands import IslandEstimator
from deap_kst.objectives.likelihoods import Loss


@dataclass(kw_only=True, eq=False, repr=False)
class KSTClassifier(ClassifierMixin, IslandEstimator):
    """Finds a formula for the log-odds. Its parameters are ``KSTRegressor``'s, less ``loss``.

    Two classes have one formula, for the second class. More have one each, against all the
    others, and their probabilities are scaled to add up to 1.
    """

    @rollback_on_error
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Search for formulas from labels."""
        X, y = self._validate_training_data(X, y)
        check_classification_targets(y)
        classes = np.unique(y)
        return self._fit_classes(X, y[:, None] == classes, classes, sample_weight)

    @rollback_on_error
    def fit_probabilities(
        self,
        X: ArrayLike,
        probabilities: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Search for formulas from each class's probability at each row. 0 and 1 are allowed.

        :param classes: the label of each column; by default 0, 1, ...
        """
        X, targets = self._validate_training_data(
            X, probabilities, multi_output=True, y_numeric=True
        )
        if targets.ndim != 2 or targets.min() < 0 or not np.allclose(targets.sum(axis=1), 1):
            raise ValueError("probabilities needs one column a class, and rows that sum to 1")
        labels = np.arange(targets.shape[1]) if classes is None else np.asarray(classes)
        if labels.shape != targets.shape[1:]:
            raise ValueError(f"there are {labels.size} classes for {targets.shape[1]} columns")
        return self._fit_classes(X, targets.clip(max=1), labels, sample_weight)

    def _fit_classes(
        self,
        X: np.ndarray | pd.DataFrame,
        targets: np.ndarray,
        classes: np.ndarray,
        weights: ArrayLike | None,
    ) -> Self:
        if len(classes) < 2:
            raise ValueError(f"y holds one class, {classes[0]}: a classifier needs at least two")
        self.classes_ = classes
        fit_outputs(self, X, targets[:, 1:] if len(classes) == 2 else targets, weights)
        return self

    def _get_loss(self) -> Loss:
        return "logistic"

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return the formulas' values: the log-odds."""
        return self._evaluate_formulas(self._validate_rows(X))

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return each class's probability at each row."""
        return compute_probabilities(self.decision_function(X))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the most probable class at each row."""
        scores = expand_log_odds(self.decision_function(X))
        if len(undefined := np.flatnonzero(np.isnan(scores).any(axis=1))):
            raise ValueError(
                f"the formula is undefined at row {undefined[0]} of X, or the row has a category "
                "or a missing value unseen in training"
            )
        return self.classes_[scores.argmax(axis=1)]
