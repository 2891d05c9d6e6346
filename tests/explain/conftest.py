import numpy as np
import pandas as pd
import pytest

import deap_kst as kst
from deap_kst.model_selection.front import Candidate, Front
from deap_kst.primitives.library import SIN
from deap_kst.trees.edges import apply, constant, plain, power, product_of


@pytest.fixture(scope="session")
def make_model():
    """Return a model that has the given tree for each output, after a constant on its front."""

    def make_model(*trees, names=("a", "b", "c"), classes=None):
        model = kst.KSTRegressor() if classes is None else kst.KSTClassifier()
        constant_candidate = Candidate(kst.KSTTree([constant(0.5)]), 1.0)
        model.fronts_ = [
            Front([constant_candidate, Candidate(kst.KSTTree(tree), 0.0)], 1) for tree in trees
        ]
        model.n_features_in_, model.runs_ = len(names), []
        model.feature_names_in_ = np.array(names, dtype=object)
        if classes is not None:
            model.classes_ = np.array(classes)
        return model

    return make_model


@pytest.fixture(scope="session")
def ishigami():
    """sin(a) + 7 sin(b)² + 0.1 c⁴ sin(a), whose Sobol indices are known."""
    sin_a, sin_b = (apply(SIN, plain(j)) for j in (0, 1))
    return [sin_a, power(sin_b, 2.0).scaled(7), product_of(power(plain(2), 4.0), sin_a).scaled(0.1)]


@pytest.fixture
def X():
    rows = np.random.default_rng(0).uniform(-np.pi, np.pi, (80, 3))
    return pd.DataFrame(rows, index=range(100, 180), columns=["a", "b", "c"])


@pytest.fixture
def positive_frame(positive_rows):
    return pd.DataFrame(positive_rows[:6], columns=["a", "b", "c"])
