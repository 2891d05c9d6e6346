import numpy as np
import pytest

import deap_kst as kst


@pytest.fixture(scope="session")
def task():
    """A small problem that has no exact solution."""
    rng = np.random.default_rng(0)
    X = rng.uniform(0.5, 2, (40, 2))
    y = np.sin(3 * X[:, 0]) / X[:, 1] + rng.normal(0, 0.05, len(X))
    limits = kst.Limits(kst.default_primitives(2))
    return kst.Task(X, y, np.ones(len(y)), "squared", kst.Domain(X, y), limits)
