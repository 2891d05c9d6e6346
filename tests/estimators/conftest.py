import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier

import deap_kst as kst

TINY = {
    kst.KSTRegressor: {"n_rounds": 1, "n_islands": 2, "max_complexity": 25},
    kst.KSTClassifier: {"n_rounds": 1, "n_islands": 2, "max_complexity": 25},
    kst.SMPFRegressor: {"generations": 1, "population_size": 4, "survivors": 2, "steps": 3},
}


class EstimatorKind:
    """One estimator class with settings for tiny fits, behind a regressor's interface."""

    def __init__(self, cls):
        self.cls = cls
        self.is_classifier = is_classifier(cls())
        self.round_parameter = "generations" if cls is kst.SMPFRegressor else "n_rounds"
        self.single_island = {} if cls is kst.SMPFRegressor else {"n_islands": 1}

    def __call__(self, rounds=1, **parameters):
        return self.cls(
            **TINY[self.cls] | {"random_state": 0, self.round_parameter: rounds} | parameters
        )

    def make_target(self, y):
        return 1 * (y > np.median(y)) if self.is_classifier else y

    def fit(self, X, y, rounds=1, **parameters):
        return self(rounds, **parameters).fit(X, self.make_target(y))

    def fit_longer(self, X, y, **parameters):
        """Fit long enough to improve on a constant, which the shortest fits may not."""
        is_smpf = self.cls is kst.SMPFRegressor
        settings = {"steps": 25, "primitives": ["linear"]} if is_smpf else {"n_islands": None}
        return self.fit(X, y, **settings | parameters)

    def compute_outputs(self, model, X):
        return model.decision_function(X) if self.is_classifier else model.predict(X)


@pytest.fixture(scope="session")
def kinds():
    return [EstimatorKind(cls) for cls in TINY]


@pytest.fixture(scope="session", params=TINY, ids=lambda cls: cls.__name__)
def kind(request):
    return EstimatorKind(request.param)


@pytest.fixture(scope="session")
def noisy():
    """A table that no formula fits exactly, so that a search never ends early."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(0.5, 3, (60, 2)), columns=["a", "b"])
    return X, X.a**2 - 2 * X.b + rng.normal(0, 1, len(X))


@pytest.fixture(scope="session")
def fitted(kind, noisy):
    return kind.fit(*noisy)
