"""Models with no gradient, whose masks scale the features' effects."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression


def test_linear_black_box_scores_like_the_linear_model(planted, explain):
    model = LinearRegression().fit(*planted)
    exact, black_box = (
        explain(each, *planted, n_masks=64).scores_
        for each in (model, SimpleNamespace(predict=model.predict))
    )
    pd.testing.assert_frame_equal(
        exact[["rank", "gain", "removal_loss", "selected"]],
        black_box[["rank", "gain", "removal_loss", "selected"]],
    )
    for score in ("vtf", "rvtw", "contribution"):
        errors = np.hypot(exact[f"{score}_se"], black_box[f"{score}_se"])
        assert (abs(exact[score] - black_box[score]) <= 4 * errors).all()


def test_run_losses_are_those_of_the_scaled_effects_of_step_functions(planted, explain):
    def compute_terms(X):
        return np.floor(np.asarray(X)) * [3, 2, 1, 0, 0, 0, 0, 0]

    X, y = planted[0], compute_terms(planted[0]).sum(axis=1)
    result = explain(lambda X: compute_terms(X).sum(axis=1), X, y, n_masks=8)
    effects = compute_terms(X) - compute_terms(X.mean(axis=0))
    expected = np.square((result.masks_ - 1) @ effects.T).mean(axis=1)
    np.testing.assert_allclose(result.runs_["loss"], expected)
    assert (expected <= result.tolerance_).all()


def test_forest_on_its_training_rows(planted, explain):
    result = explain(RandomForestRegressor(10, random_state=0).fit(*planted), *planted, n_masks=8)
    assert result.runs_["arrived"].all()
    assert list(result.table_.index[:3]) == ["x0", "x1", "x2"]
    assert result.rvtw_[:3].min() > 3 * result.rvtw_[3:].max()


def test_probabilities_of_a_multiclass_booster(planted, explain):
    lightgbm = pytest.importorskip("lightgbm")
    X, y = planted[0], np.digitize(planted[1], [-2, 2])
    parameters = {"objective": "multiclass", "num_class": 3, "verbose": -1, "num_threads": 1}
    result = explain(lightgbm.train(parameters, lightgbm.Dataset(X, y), 10), X, y, n_masks=8)
    assert result.loss_ == "log_loss"
    assert set(np.argsort(result.vtf_)[:3]) == {0, 1, 2}


@pytest.mark.filterwarnings("ignore:invalid value")
def test_mixed_rows_outside_the_domain(planted, explain):
    X = planted[0][:, :3].copy()
    X[:, 1] += X[:, 0] + 4

    def predict(rows):
        return np.sqrt(np.asarray(rows)[:, 1] - np.asarray(rows)[:, 0])

    result = explain(predict, X, predict(X), n_masks=8)
    assert result.selected_.tolist() == [True, True, False]
    assert result.contributions_[:2].min() > 0.1
