"""Many rows: bounded memory, work on a sample, and formulas that hold on every row."""

import tracemalloc

import numpy as np
import pytest

import deap_kst as kst
from deap_kst.preprocessing.sampling import FINAL_ROWS

SHORT = {"n_rounds": 1, "n_islands": 1, "max_complexity": 12}
MODELS = [
    kst.KSTRegressor(**SHORT),
    kst.KSTRegressor(**SHORT, loss="relative"),
    kst.SMPFRegressor(population_size=2, survivors=1, generations=1, steps=2),
]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 2, (1_000_000, 10))
    return X, X[:, 0] * X[:, 1] + rng.normal(0, 0.01, len(X))


@pytest.mark.parametrize("model", MODELS, ids=["squared", "relative", "smpf"])
def test_a_million_rows_are_neither_copied_nor_trained_on(model, table, monkeypatch):
    X, y = table
    model.set_params(random_state=0).fit(X[:20], y[:20])  # compiling has its own memory
    trained_on, train = set(), kst.LamarckianEvaluator.train

    def spy(evaluator, *arguments, **options):
        trained_on.add(len(evaluator.data))
        return train(evaluator, *arguments, **options)

    monkeypatch.setattr(kst.LamarckianEvaluator, "train", spy)
    tracemalloc.start()
    try:
        model.fit(X, y)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < X.nbytes + y.nbytes
    assert max(trained_on) == FINAL_ROWS
    assert np.isfinite(model.predict(X)).all()
