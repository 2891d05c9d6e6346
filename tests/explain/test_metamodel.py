import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

import deap_kst as kst

FAST_PARAMETERS = {"n_rounds": 1, "n_islands": 2, "max_queries": 200, "random_state": 0}


class RecordingBlackBox:
    """A black box that records its input batches."""

    def __init__(self, function):
        self.function, self.batches = function, []

    def __call__(self, rows):
        self.batches.append(rows)
        return self.function(rows)

    @property
    def rows(self):
        return pd.concat(self.batches, ignore_index=True)


@pytest.fixture
def mixed_frame():
    rng = np.random.default_rng(0)
    red = rng.random(60) < 0.5
    return pd.DataFrame(
        {
            "size": rng.lognormal(size=60),
            "rooms": rng.choice([1, 2, 5, 9], 60),
            "red": red,
            "blue": ~red,
        }
    )


def test_a_pipeline_that_selects_columns_by_name(X):
    columns = make_column_transformer((StandardScaler(), ["c", "a"]))
    pipeline = make_pipeline(columns, LinearRegression()).fit(X, 3 * X["a"] - X["c"] + 10)
    model = kst.metamodel(pipeline, X, **FAST_PARAMETERS)
    assert {symbol.name for symbol in model.sympy().free_symbols} == {"a", "c"}
    np.testing.assert_allclose(model.predict(5 * X), pipeline.predict(5 * X), atol=1e-6)


def test_queries_respect_max_queries_batch_size_and_dtypes(mixed_frame):
    box = RecordingBlackBox(lambda rows: rows["size"] + rows["rooms"])
    kst.metamodel(box, mixed_frame, batch_size=64, **FAST_PARAMETERS)
    queried = box.rows
    assert [len(batch) for batch in box.batches] == [60, 64, 64, 12]
    assert queried.dtypes.equals(mixed_frame.dtypes)
    assert set(queried["rooms"]) == {1, 2, 5, 9}
    assert (queried["red"] != queried["blue"]).all()
    assert queried["size"].between(mixed_frame["size"].min(), mixed_frame["size"].max()).all()
    assert queried["size"].nunique() > 190


def test_without_nearby_points_only_given_rows_are_queried(X):
    box = RecordingBlackBox(lambda rows: rows["a"])
    kst.metamodel(box, X, nearby=False, **FAST_PARAMETERS)
    assert sorted(box.rows["a"]) == sorted(X["a"])


def test_bounds_alone():
    box = RecordingBlackBox(lambda rows: rows["dose"] * rows["days"])
    bounds = {"dose": (0.5, 2), "days": range(1, 8), "arm": {0, 3}}
    model = kst.metamodel(box, bounds=bounds, **FAST_PARAMETERS)
    assert box.rows["dose"].between(0.5, 2).all()
    assert (set(box.rows["days"]), set(box.rows["arm"])) == (set(range(1, 8)), {0, 3})
    assert model.gradient(box.rows[:1])[0] == pytest.approx([*box.rows.loc[0, ["days", "dose"]], 0])


def test_fidelity_is_measured_on_rows_that_were_not_fitted(X):
    class RecordingRegressor(kst.KSTRegressor):
        def fit(self, X, y):
            self.training_rows_ = X
            return super().fit(X, y)

    booster = HistGradientBoostingRegressor(max_iter=10).fit(X, X["a"] * X["b"])
    box = RecordingBlackBox(booster.predict)
    model = kst.metamodel(box, X, estimator=RecordingRegressor(), **FAST_PARAMETERS)
    held_out = box.rows[~box.rows["a"].isin(model.training_rows_["a"])]
    assert model.fidelity_["rows"] == len(held_out) == 16
    assert held_out["a"].isin(X["a"]).all()
    expected = r2_score(booster.predict(held_out), model.predict(held_out))
    assert model.fidelity_["r2"] == pytest.approx(expected)
    assert kst.fidelity(model, booster, held_out) == pytest.approx(model.fidelity_)


def test_a_seed_is_reproducible_and_the_input_is_not_modified(X):
    def scale_in_place(rows):
        rows *= 2
        return np.abs(rows).max(axis=1)

    rows = X.to_numpy().copy()
    first, second = (kst.metamodel(scale_in_place, rows, **FAST_PARAMETERS) for _ in "12")
    assert first.sympy() == second.sympy()
    assert (rows == X.to_numpy()).all()


def test_each_output_gets_a_formula(X):
    model = kst.metamodel(lambda rows: rows[:, :2] * [2, -3], X.to_numpy(), **FAST_PARAMETERS)
    assert [str(formula) for formula in model.sympy()] == ["2*x0", "-3*x1"]


def test_a_classifier_is_fitted_in_log_odds(X):
    labels = np.where(X["a"] + np.sin(9 * X["c"]) > X["b"], "yes", "no")
    logistic = LogisticRegression().fit(X, labels)
    model = kst.metamodel(logistic, X, **FAST_PARAMETERS)
    assert list(model.classes_) == ["no", "yes"]
    np.testing.assert_allclose(model.predict_proba(X), logistic.predict_proba(X), atol=0.03)
    assert model.fidelity_["accuracy"] == 1


def test_saturated_probabilities(X):
    def predict_steep(rows):
        return expit(400 * (rows["a"] - rows["b"]))

    assert np.isin(predict_steep(X), [0, 1]).mean() > 0.5
    model = kst.metamodel(predict_steep, X, estimator=kst.KSTClassifier(), **FAST_PARAMETERS)
    assert np.isfinite(model.decision_function(X)).all()
    assert np.mean(np.abs(model.predict_proba(X)[:, 1] - predict_steep(X))) < 0.03


def test_a_classifier_without_probabilities(X):
    classifier = LinearSVC().fit(X, X["a"] > 0)
    assert kst.metamodel(classifier, X, **FAST_PARAMETERS).score(X, classifier.predict(X)) > 0.95


def test_a_torch_module_runs_in_evaluation_mode_and_keeps_its_training_flag(X):
    torch = pytest.importorskip("torch")
    linear = torch.nn.Linear(3, 1)
    linear.load_state_dict({"weight": torch.tensor([[1.0, -2, 0]]), "bias": torch.ones(1)})
    module = torch.nn.Sequential(torch.nn.Dropout(0.5), linear)
    model = kst.metamodel(module, X, **FAST_PARAMETERS)
    np.testing.assert_allclose(model.predict(X), X["a"] - 2 * X["b"] + 1, atol=1e-4)
    assert module.training


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_boosting_libraries(X, library):
    package = pytest.importorskip(library)
    if library == "xgboost":
        booster = package.train({"nthread": 1}, package.DMatrix(X, X["b"]), 20)
    else:
        settings = {"verbose": -1, "num_threads": 1, "min_data_in_leaf": 2}
        booster = package.train(settings, package.Dataset(X, X["b"]), 40)
    model = kst.metamodel(booster, X, **FAST_PARAMETERS)
    assert r2_score(X["b"], model.predict(X)) > 0.98


@pytest.mark.parametrize(
    ("box", "message"),
    [
        (lambda rows: rows["missing"], "raised KeyError: 'missing'"),
        (
            lambda rows: rows["a"].where(rows["a"] > 0),
            r"NaN or infinity for \d+ of 80 rows.*'a': -",
        ),
        (lambda rows: rows["a"][1:], r"shape \(79,\) for 80 rows"),
        (lambda rows: 1.0, r"shape \(\) for 80 rows"),
        (lambda rows: ["yes"] * len(rows), "real numbers"),
        (lambda rows: rows["a"] * 1j, "real numbers"),
        (lambda rows: None, "real numbers"),
    ],
)
def test_an_invalid_black_box_raises_a_specific_error(X, box, message):
    with pytest.raises(kst.BlackBoxError, match=message):
        kst.metamodel(box, X, **FAST_PARAMETERS)


def test_raw_scores_are_rejected_as_probabilities(X):
    with pytest.raises(kst.BlackBoxError, match="sigmoid or a softmax"):
        kst.metamodel(lambda rows: rows["a"], X, estimator=kst.KSTClassifier())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda X: {}, "either X or bounds"),
        (lambda X: {"X": X, "bounds": [(0, 1)]}, "either X or bounds"),
        (lambda X: {"bounds": {"a": (2, 1)}}, "bounds of feature 'a'"),
        (lambda X: {"bounds": [(0, np.inf)]}, "bounds of feature 0"),
        (lambda X: {"X": X.assign(c=np.inf)}, "'c' contains infinity"),
        (lambda X: {"X": X, "max_queries": 3}, "max_queries"),
        (lambda X: {"X": X, "max_time": -1}, "max_time"),
        (lambda X: {"X": X, "max_tim": 1}, "max_tim"),
    ],
)
def test_invalid_arguments_raise_before_any_query(X, arguments, message):
    box = RecordingBlackBox(np.sum)
    with pytest.raises(ValueError, match=message):
        kst.metamodel(box, **arguments(X))
    assert not box.batches
