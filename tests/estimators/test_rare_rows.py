"""A few rows of a long table decide the formula. ``DEAP_KST_SEEDS=10`` tries ten seeds."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, mean_squared_error
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.class_weight import compute_sample_weight

import deap_kst as kst

ROW_COUNT = 200_000
QUICK = {"n_rounds": 2, "n_islands": 2, "max_complexity": 20}
SMPF = {"population_size": 3, "survivors": 2, "generations": 2, "primitives": ["linear"]}


@pytest.fixture(params=range(int(os.environ.get("DEAP_KST_SEEDS", 1))))
def seed(request):
    return request.param + 1


def get_chosen_loss(model):
    candidates, chosen, *_ = model.fronts_[0]
    return candidates[chosen].loss


def generate_rare_indicator(seed, coefficient, row_count=ROW_COUNT, rare_count=50):
    X = np.column_stack([np.random.default_rng(seed).normal(size=row_count), np.zeros(row_count)])
    X[:rare_count, 1] = 1
    return X, 2 * X[:, 0] + coefficient * X[:, 1]


@pytest.mark.parametrize(("coefficient", "rare_count"), [(1000, 50), (0.5, 5)])
def test_a_rare_feature_enters_the_formula(seed, coefficient, rare_count):
    # With the small coefficient the rare targets look ordinary: only residuals reveal them.
    X, y = generate_rare_indicator(seed, coefficient, rare_count=rare_count)
    model = kst.KSTRegressor(random_state=seed).fit(X, y)
    assert_allclose(model.predict(X), y, atol=1e-8)


def test_a_rare_feature_is_found_under_noise(seed):
    X, y = generate_rare_indicator(seed, 2)
    noise = np.random.default_rng(0).normal(0, 0.1, len(y))
    model = kst.KSTRegressor(**QUICK, random_state=seed).fit(X, y + noise)
    assert_allclose(model.predict(X), y, atol=0.1)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_rare_class_has_the_recall_of_logistic_regression(seed, class_weight):
    X, y = np.random.default_rng(seed).normal(size=(ROW_COUNT, 2)), np.arange(ROW_COUNT) < 100
    X[y, 0] += 7
    weights = compute_sample_weight(class_weight, y)
    model = kst.KSTClassifier(**QUICK, random_state=seed).fit(X, y, weights)
    reference = LogisticRegression().fit(X, y, weights)
    assert model.predict(X[y]).mean() >= max(0.95, reference.predict(X[y]).mean() - 0.02)
    assert model.predict(X[~y]).mean() < 0.005
    expected = 2 * log_loss(y, model.predict_proba(X), sample_weight=weights)
    assert get_chosen_loss(model) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("cls", [kst.KSTRegressor, kst.SMPFRegressor])
def test_a_few_rows_hold_all_the_weight(seed, cls):
    X = np.random.default_rng(seed).uniform(size=(ROW_COUNT, 2))
    is_heavy = np.arange(ROW_COUNT) < 30
    y, weights = np.where(is_heavy, 3 * X[:, 1], X[:, 0]), np.where(is_heavy, 1, 1e-12)
    is_smpf = cls is kst.SMPFRegressor
    model = cls(**SMPF | {"steps": 60} if is_smpf else QUICK, random_state=seed).fit(X, y, weights)
    assert model.score(X, y, weights) > (0.9 if is_smpf else 0.9999)
    expected = mean_squared_error(y, model.predict(X), sample_weight=weights)
    assert get_chosen_loss(model) == pytest.approx(expected, rel=1e-6)


def test_smpf_trains_on_rare_rows_and_reports_the_loss_on_all_rows(seed):
    X, y = generate_rare_indicator(seed, 1000)
    reports = []
    model = kst.SMPFRegressor(**SMPF, steps=2, callback=reports.append, random_state=seed).fit(X, y)
    losses = [candidate.loss for candidate in model.fronts_[0].candidates]
    for row, loss in enumerate(losses):
        assert loss == pytest.approx(mean_squared_error(y, model.select(row).predict(X)))
    assert losses[-1] / y.var() == pytest.approx(min(reports[-1].error, 1), rel=0.01)


def test_a_metamodel_reproduces_a_rare_class(seed):
    X = np.random.default_rng(seed).normal(size=(100_000, 2))
    y = X[:, 0] > np.sort(X[:, 0])[-101]
    tree = DecisionTreeClassifier().fit(X, y)
    predicted = kst.metamodel(tree, X, **QUICK, random_state=seed).predict(X)
    assert predicted[y].mean() >= 0.9 and y[predicted].mean() >= 0.9


def test_a_saved_search_continues_on_the_same_sample(tmp_path):
    X, y = generate_rare_indicator(0, 2, row_count=30_000, rare_count=5)
    y += np.random.default_rng(1).normal(0, 0.1, len(y))
    settings = {"n_islands": 1, "max_complexity": 12, "random_state": 0}
    kst.KSTRegressor(**settings, n_rounds=1).fit(X, y).save(tmp_path / "model.json")
    resumed = kst.load(tmp_path / "model.json").set_params(warm_start=True)
    assert resumed.runs_[0].sampling_trees
    uninterrupted = kst.KSTRegressor(**settings, n_rounds=2).fit(X, y)
    assert resumed.fit(X, y).front_.equals(uninterrupted.front_)
