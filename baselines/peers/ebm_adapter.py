"""InterpretML's Explainable Boosting Machine: an additive model of binned shape functions."""

import math
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from deap_kst.extras import require


class EBMRegressor(RegressorMixin, BaseEstimator):
    """interpret's ``ExplainableBoostingRegressor``, which has no formula.

    With ``max_time`` it trains one bag on each core, in place of 14 bags. It still trains to
    convergence, since stopping early would skip its pairs. ``options`` overrides any setting.
    ``n_parameters_`` counts the intercept and the scores of all bins.
    """

    def __init__(
        self,
        max_time: float | None = None,
        random_state: int | None = None,
        n_jobs: int = 1,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.max_time = max_time
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.options = options

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        glassbox = require("interpret.glassbox", "ebm")
        core_count = effective_n_jobs(self.n_jobs)
        settings = {"random_state": self.random_state, "n_jobs": core_count}
        if self.max_time is not None:
            settings["outer_bags"] = core_count
        settings |= self.options or {}
        self.model_ = glassbox.ExplainableBoostingRegressor(**settings).fit(X, y)
        # Each axis has two more bins, for missing and for unseen values.
        sizes = [math.prod(n - 2 for n in scores.shape) for scores in self.model_.term_scores_]
        self.n_parameters_ = 1 + sum(sizes)
        self.version_ = version("interpret-core")
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict(X)
