"""Problems whose target is a black box's output, and `deap_kst.metamodel` as a method."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import deap_kst as kst
from baselines.benchmark.problems import Split, TableProblem

BLACK_BOX_KINDS = ("boosting", "mlp")


@dataclass(frozen=True)
class BlackBoxProblem(TableProblem):
    """The target is the output of a model that was fitted to the table's training rows."""

    kind: str = "boosting"

    def _draw(self, rng: np.random.Generator) -> Split:
        labelled = super()._draw(rng)
        X_train, X_test = labelled.X_train, labelled.X_test
        model = _build_black_box(self.kind, int(rng.integers(2**31)))
        with (
            threadpool_limits(1),
            warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
        ):
            model.fit(X_train, labelled.y_train)
            y_train, y_test = model.predict(X_train), model.predict(X_test)
        return Split(X_train, y_train, X_test, y_test, labels=labelled.y_test, black_box=model)


def _build_black_box(kind: str, seed: int) -> Any:
    if kind == "boosting":
        return HistGradientBoostingRegressor(random_state=seed)
    network = MLPRegressor(hidden_layer_sizes=(64, 64), random_state=seed)
    return TransformedTargetRegressor(
        make_pipeline(StandardScaler(), network), transformer=StandardScaler()
    )


class Metamodel:
    """Calls `deap_kst.metamodel`, which queries the problem's black box instead of reading y."""

    def __init__(
        self,
        black_box: Any = None,
        max_time: float | None = None,
        random_state: Any = None,
        n_jobs: int = 1,
        callback: Any = None,
        **options: Any,
    ) -> None:
        self.black_box = black_box
        self.options: dict[str, Any] = options | {
            "max_time": max_time,
            "random_state": random_state,
        }
        self.options |= {"n_jobs": n_jobs, "callback": callback}

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        if self.black_box is None:
            raise ValueError("The method metamodel needs a black box: use the suite black-boxes.")
        self.model_ = kst.metamodel(self.black_box, X, **self.options)
        self.predict, self.sympy = self.model_.predict, self.model_.sympy
        return self

    @property
    def front_(self) -> pd.DataFrame:
        return self.model_.front_
