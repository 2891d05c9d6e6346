import pickle
import subprocess
import sys

import autograd.numpy as anp
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR
from sklearn.utils.estimator_checks import check_estimator

from vtf import MasksLostWarning, NoMaskArrivedError, VarianceTolerance

NAMES = list("abcdefgh")


def test_even_and_interacting_terms(planted, explain):
    def formula(X):
        return X[:, 0] * X[:, 1] + X[:, 2] ** 2 + 2 * anp.cos(X[:, 3])

    result = explain(formula, planted[0], formula(planted[0]))
    assert result.rvtw_[:4].min() > 10 * result.rvtw_[4:].max()
    assert result.get_support(indices=True).tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("model", "bins"),
    [
        (SVR(), None),
        (RandomForestRegressor(10), None),
        (RandomForestClassifier(10), [0]),
        (SVC(), [-2, 2]),
    ],
)
def test_models_with_no_gradient(model, bins, planted, explain):
    X, y = planted
    y = y if bins is None else np.digitize(y, bins)
    result = explain(model, X[:, :6], y, n_masks=8, validation_fraction=0.5)
    assert set(result.table_.index[:3]) == {"x0", "x1", "x2"}


@pytest.mark.parametrize(
    "function",
    [
        lambda X: np.interp(X[:, 0], [-9, 9], [-9, 9]) - X[:, 2],
        lambda X: np.asarray(X)[:, 0] - X[:, 2],
        lambda X: 1.0 * (X[:, 0] > 0.3) - (X[:, 2] > 0.8),
    ],
)
def test_functions_that_autograd_cannot_differentiate(function, planted, explain, rng):
    X = planted[0]
    result = explain(function, X, function(X) + 0.1 * rng.normal(size=400), n_masks=8)
    assert result.get_support(indices=True).tolist() == [0, 2]


def test_weak_feature_of_a_precise_model_is_selected(planted, explain_linear, rng):
    X = planted[0]
    result = explain_linear(X, 5 * X[:, 0] + 0.1 * X[:, 1] + 0.01 * rng.normal(size=400))
    assert result.get_support(indices=True).tolist() == [0, 1]


def test_weak_features_are_dropped_only_within_the_budget(explain_linear, rng):
    X = rng.normal(size=(600, 40))
    y = 15 * X[:, 0] + X[:, 1:].sum(axis=1) + rng.normal(size=600)
    result = explain_linear(X, y, selection_budget=1, n_masks=8)
    predictions = result.model_.predict(np.where(result.get_support(), X, X.mean(axis=0)))
    excess = np.mean((predictions - y) ** 2) - result.base_loss_
    assert result.selection_excess_ == pytest.approx(excess)
    assert 0.5 * result.tolerance_ < excess <= result.tolerance_


def test_selection_keeps_one_of_two_features_that_substitute_for_each_other(planted, explain):
    def predict(X):
        return X[:, 0] + np.where(abs(X[:, 1]) > abs(X[:, 2]), X[:, 1], X[:, 2])

    X = planted[0][:, [0, 1, 1]]
    result = explain(predict, X, predict(X), n_masks=4, origin=0, selection_budget=100)
    assert result.selected_[0]
    assert result.selected_[1:].sum() == 1


def test_selection_corrects_an_overestimate_from_interacting_weak_features(rng, explain):
    def predict(X):
        return 3 * X[:, 0] + 0.4 * X[:, 1:].prod(axis=1)

    # Every removal cancels the same product, so the sum of their effects is far too large.
    X = rng.choice([-1.0, 1.0], (256, 12))
    X = np.r_[X, -X]
    result = explain(predict, X, predict(X) + rng.normal(size=512), n_masks=4, tolerance=0.05)
    assert result.get_support(indices=True).tolist() == [0]


def test_the_papers_threshold_uses_signed_masks(planted, explain_linear):
    result = explain_linear(*planted, threshold=1)
    assert result.masks_.min() < 0
    np.testing.assert_array_equal(result.get_support(), result.vtf_ <= 1)


def test_l2_shrinks_an_irrelevant_feature(planted, explain):
    def predict(X):
        return X[:, 0] + 1e-3 * X[:, 1]

    X, y = planted[0], predict(planted[0])
    free, penalised = (explain(predict, X, y, l2=l2).masks_[:, 1].mean() for l2 in (0, 0.9))
    assert penalised < 0.5 * free


def test_names_groups_and_pandas_output(planted, explain_linear):
    X = pd.DataFrame(planted[0], columns=NAMES)
    assert list(explain_linear(X, planted[1]).table_.index[:3]) == ["a", "b", "c"]
    result = explain_linear(X, planted[1], groups=list("uvuwwwwu")).set_output(transform="pandas")
    assert list(result.names_) == ["u", "v", "w"]
    pd.testing.assert_frame_equal(result.transform(X), X[["a", "b", "c", "h"]])


def test_an_array_takes_its_names_from_the_model(planted, explain):
    model = LinearRegression().fit(pd.DataFrame(planted[0], columns=NAMES), planted[1])
    assert list(explain(model, *planted).names_) == NAMES


def test_refit_without_contributions_deletes_them(planted, explain_linear):
    result = explain_linear(*planted).set_params(contribution_knots=None).fit(*planted)
    assert not hasattr(result, "contributions_")


def test_selector_in_a_cross_validated_pipeline(planted):
    X, y = planted[0], planted[1] > 0
    pipeline = make_pipeline(
        VarianceTolerance(LogisticRegression(), random_state=0), LogisticRegression()
    )
    assert cross_val_score(pipeline, X, y, cv=3).mean() > 0.93
    assert pipeline.fit(X, y)[0].get_support()[:3].all()
    assert not hasattr(pipeline[0].model, "coef_")


@pytest.mark.filterwarnings("ignore")
def test_passes_check_estimator():
    check_estimator(VarianceTolerance(LinearRegression(), n_masks=4, validation_fraction=0))


def test_fit_is_reproducible_and_does_not_mutate_inputs(planted, explain):
    model = LinearRegression().fit(*planted)
    before = pickle.dumps((model, planted))
    first, second, other = (explain(model, *planted, random_state=seed) for seed in (1, 1, 2))
    assert pickle.dumps((model, planted)) == before
    pd.testing.assert_frame_equal(first.table_, second.table_)
    assert not np.array_equal(first.masks_, other.masks_)


def test_unconverged_masks_are_reported_and_excluded(planted, explain_linear):
    typical = int(explain_linear(*planted, n_masks=32).runs_["steps"].median())
    with pytest.warns(MasksLostWarning, match="of 32 masks"):
        result = explain_linear(*planted, n_masks=32, max_steps=typical - 3)
    assert len(result.masks_) == result.runs_["arrived"].sum() < 32


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"max_steps": 2}, "above half"), ({"l2": 1e3, "max_steps": 100}, "l2 of 1 or more")],
)
def test_convergence_failure_names_its_cause(options, reason, planted, explain_linear):
    with pytest.raises(NoMaskArrivedError, match=reason):
        explain_linear(*planted, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tolerance": 0}, "tolerance"),
        ({"l2": np.nan}, "l2 must be finite"),
        ({"origin": "median"}, "origin must be"),
        ({"groups": [1, 2]}, "groups has shape"),
        ({"groups": {"pair": [1, 2]}}, "a label for each column"),
        ({"origin": [0, 0]}, "origin has shape"),
        ({"feature_names": ["a"]}, "1 names for 8"),
        ({"loss": "log_loss"}, "400 labels"),
    ],
)
def test_bad_options(options, message, planted, explain_linear):
    with pytest.raises(ValueError, match=message):
        explain_linear(*planted, **options)


def test_bad_models_and_data(planted, explain):
    X, y = pd.DataFrame(planted[0], columns=NAMES), planted[1]
    model = LinearRegression().fit(X, y)
    with pytest.raises(ValueError, match="fitted on the columns"):
        explain(model, X[NAMES[::-1]], y)
    with pytest.raises(ValueError, match="no better with its features"):
        explain(model, X, -y)
    with pytest.raises(ValueError, match="outside the model's classes"):
        explain(LogisticRegression().fit(X, y > 0), X, np.digitize(y, [-1, 1]))
    with pytest.raises(TypeError, match="Cannot explain a str"):
        explain("model", X, y)
    with pytest.raises(TypeError, match="an instance of LinearRegression"):
        explain(LinearRegression, X, y)
    with pytest.raises(ValueError, match="needs numbers in y"):
        explain(model, X, np.where(y > 0, "yes", "no"))
    with pytest.raises(ValueError, match="needs scores or probabilities"):
        explain(lambda X: np.where(X[:, 0] > 0, "yes", "no"), X, y)
    with pytest.raises(ValueError, match="6 scores a row for 4 classes"):
        explain(SVC(decision_function_shape="ovo"), X, np.digitize(y, [-2, 0, 2]))


def test_progress_shows_in_a_terminal(planted, explain_linear, monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    explain_linear(*planted, n_masks=8)
    assert "8/8" in capsys.readouterr().err
    explain_linear(*planted, n_masks=8, progress=False)
    assert not capsys.readouterr().err


def test_import_loads_no_optional_or_sibling_package():
    others = "{'torch', 'matplotlib', 'deap_kst', 'baselines'}"
    code = f"import sys, vtf; print({others} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
