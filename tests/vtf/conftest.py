import os
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression

from vtf import VarianceTolerance

os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def planted(rng):
    """Eight columns, of which the first three carry the signal."""
    X = rng.normal(size=(400, 8))
    return X, X[:, :3] @ [3, -2, 1.5] + 0.3 * rng.normal(size=400)


@pytest.fixture
def explain():
    def fit(model, X, y, **options):
        return VarianceTolerance(model, **{"random_state": 0} | options).fit(X, y)

    return fit


@pytest.fixture
def explain_linear(explain):
    return lambda X, y, **options: explain(LinearRegression().fit(X, y), X, y, **options)


@pytest.fixture
def data_directory():
    if "DEAP_KST_DATA" not in os.environ:
        pytest.skip("DEAP_KST_DATA is not set")
    return Path(os.environ["DEAP_KST_DATA"])
