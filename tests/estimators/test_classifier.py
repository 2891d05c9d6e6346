import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import deap_kst as kst
from deap_kst.model_selection.front import Candidate, Front
from deap_kst.primitives.library import LOG
from deap_kst.trees.edges import apply, plain

FAST_PARAMETERS = {"n_rounds": 1, "n_islands": 2, "random_state": 0}
FRAME = pd.DataFrame(np.random.default_rng(0).uniform(-3, 3, (80, 3)), columns=["a", "b", "c"])


def make_classifier(*trees, classes):
    model = kst.KSTClassifier()
    model.fronts_ = [Front([Candidate(kst.KSTTree(tree), 0.0)], 0) for tree in trees]
    model.n_features_in_, model.classes_ = 3, np.array(classes)
    model.feature_names_in_ = FRAME.columns.to_numpy()
    return model


def test_linear_log_odds_match_logistic_regression():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2))
    y = rng.random(600) < expit(2 * X[:, 0] - X[:, 1] + 0.7)
    model, oracle = (
        kst.KSTClassifier(**FAST_PARAMETERS).fit(X, y),
        LogisticRegression(C=1e9).fit(X, y),
    )
    assert np.abs(model.predict_proba(X) - oracle.predict_proba(X)).mean() < 0.04
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], expit(model.decision_function(X)))


def test_noisy_labels_are_not_overfitted():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2080, 8))
    y = rng.random(len(X)) < expit(3 * X[:, 0])
    model = kst.KSTClassifier(**FAST_PARAMETERS | {"n_rounds": 3}).fit(X[:80], y[:80])
    assert log_loss(y[80:], model.predict_proba(X[80:])) < np.log(2)


def test_xor_with_named_classes():
    X = np.random.default_rng(0).normal(size=(600, 2))
    y = np.where(X[:, 0] * X[:, 1] > 0, "same", "differ")
    model = kst.KSTClassifier(**FAST_PARAMETERS | {"n_rounds": 2}).fit(X[:300], y[:300])
    assert model.score(X[300:], y[300:]) > 0.95


def test_three_classes_have_a_formula_each():
    X, y = make_blobs(300, centers=[[0, 5], [-5, -3], [5, -3]], random_state=0)
    model = kst.KSTClassifier(**FAST_PARAMETERS).fit(X[:150], y[:150])
    assert len(model.sympy()) == 3
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.score(X[150:], y[150:]) > 0.95


def test_huge_log_odds_give_probabilities():
    model = make_classifier(*([plain(j).scaled(-1e4)] for j in range(3)), classes=[0, 1, 2])
    assert (model.predict(FRAME.abs()) == FRAME.abs().to_numpy().argmin(axis=1)).all()


def test_no_class_is_predicted_where_the_formula_is_undefined():
    with pytest.raises(ValueError, match="undefined at row 0"):
        make_classifier([apply(LOG, plain(0))], classes=[0, 1]).predict(-FRAME.abs())


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda model, X: model.fit(X, np.ones(len(X))), "one class"),
        (lambda model, X: model.fit(X, X["a"]), "continuous"),
        (lambda model, X: model.fit_probabilities(X, X.abs()), "sum to 1"),
        (lambda model, X: model.fit_probabilities(X, X * 0 + 1 / 3, ["a", "b"]), "2 classes for 3"),
    ],
)
def test_invalid_targets_raise_a_specific_error(fit, message):
    with pytest.raises(ValueError, match=message):
        fit(kst.KSTClassifier(), FRAME)
