"""DataFrames with text, categorical, boolean and date columns and missing values."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from vtf import VarianceTolerance

ROW_COUNT = 600


@pytest.fixture
def table(rng):
    """The target depends on `floor area`, `district` and `furnished`, in that order."""
    district = rng.integers(60, size=ROW_COUNT)
    area = rng.normal(80, 20, ROW_COUNT)
    X = pd.DataFrame(
        {
            "agent": pd.Categorical(rng.choice(["b", "a", None], ROW_COUNT), ["b", "a", "unused"]),
            "floor area": np.where(rng.random(ROW_COUNT) < 0.05, np.nan, area),
            "district": pd.Categorical([f"d{index}" for index in district]),
            "furnished": rng.random(ROW_COUNT) < 0.5,
            "rooms": rng.integers(1, 6, ROW_COUNT, dtype=np.int8),
        },
        index=rng.integers(50, size=ROW_COUNT),
    )
    y = 0.2 * np.nan_to_num(X["floor area"], nan=80) + 3 * np.sin(district) + 2 * X["furnished"]
    return X, y + 0.1 * rng.normal(size=ROW_COUNT)


def build_one_hot_pipeline():
    encoder = make_column_transformer(
        (OneHotEncoder(), ["agent", "district", "rooms"]),
        (SimpleImputer(), ["floor area"]),
        ("passthrough", ["furnished"]),
    )
    return make_pipeline(encoder, Ridge(0.1))


def fit_model(kind, X, y):
    if kind == "one-hot":
        return build_one_hot_pipeline().fit(X, y)
    if kind.startswith("lightgbm"):
        lightgbm = pytest.importorskip("lightgbm")
        model = lightgbm.LGBMRegressor(
            n_estimators=25,
            num_leaves=6,
            learning_rate=0.3,
            min_data_per_group=5,
            verbose=-1,
            n_jobs=1,
        ).fit(X, y)
        return model.booster_ if kind.endswith("booster") else model
    xgboost = pytest.importorskip("xgboost")
    model = xgboost.XGBRegressor(n_estimators=15, enable_categorical=True, n_jobs=1).fit(X, y)
    return model.get_booster() if kind.endswith("booster") else model


@pytest.mark.parametrize(
    "kind", ["one-hot", "lightgbm", "lightgbm booster", "xgboost", "xgboost booster"]
)
def test_scores_are_per_original_column(kind, table, explain):
    X, y = table
    model = fit_model(kind, X, y)
    result = explain(model, X, y, n_masks=8)
    expected = ["floor area", "district", "furnished"]
    assert list(result.table_.index[:3]) == expected
    assert list(result.table_["contribution"].nlargest(3).index) == expected
    assert result.rvtw_.max() < 5000
    pd.testing.assert_frame_equal(result.transform(X), X[expected])
    with pytest.raises(ValueError, match="fitted on the columns"):
        explain(model, X.iloc[:, ::-1], y)


def test_selector_fits_its_model_inside_a_pipeline(table):
    lightgbm = pytest.importorskip("lightgbm")
    model = lightgbm.LGBMClassifier(n_estimators=10, learning_rate=0.5, verbose=-1, n_jobs=1)
    X, y = table[0], np.where(table[1] > table[1].median(), "high", "low")
    pipeline = make_pipeline(VarianceTolerance(model, n_masks=8, random_state=0), model).fit(X, y)
    assert pipeline[0].table_.index[0] == "floor area"
    assert pipeline.score(X, y) > 0.8


def test_black_box_receives_its_own_dtypes_and_observed_levels(rng, explain):
    def draw(values, dtype):
        return pd.Series(
            np.array(values, dtype=object)[rng.integers(len(values), size=200)], dtype=dtype
        )

    X = pd.DataFrame(
        {
            "date": pd.date_range("2020-01-01", periods=200, tz="Europe/Paris"),
            "text": draw(["x", "y", None], "string"),
            "object": draw(["x", 1, None], object),
            "ordered": draw(["low", "high"], pd.CategoricalDtype(["low", "high"], ordered=True)),
            "count": draw([1, 10, None], "Int64"),
            "flag": draw([True, False, None], "boolean"),
            "single": rng.normal(size=200).astype(np.float32),
            "duration": pd.to_timedelta(draw([1, 2, None], float), unit="h"),
            "empty": np.nan,
        }
    )

    def predict(rows):
        pd.testing.assert_series_equal(rows.dtypes, X.dtypes)
        assert rows["count"].dropna().isin([1, 10]).all()
        return rows["date"].dt.month + 3 * rows["text"].isna() + 2 * (rows["ordered"] > "low")

    result = explain(predict, X, predict(X), n_masks=8)
    assert list(result.names_[result.selected_]) == ["date", "text", "ordered"]
    assert list(result.table_.index[:3]) == ["date", "text", "ordered"]
    assert result.scores_.loc["empty", "rvtw"] == 0


def test_origin_of_a_category_is_its_most_neutral_level(explain):
    X = pd.DataFrame({"level": ["low"] * 40 + ["middle"] * 20 + ["high"] * 40})

    def predict(rows):
        return rows["level"].map({"low": -1.0, "middle": 0.0, "high": 1.0})

    default, given = (
        explain(predict, X, predict(X), n_masks=4, origin=origin).scores_["removal_loss"].item()
        for origin in ("mean", ["low"])
    )
    assert (default, given) == pytest.approx((0.8, 1.8))


def test_missingness_in_an_array_is_a_signal(planted, explain):
    X = planted[0].copy()
    X[X[:, 5] > 0.5, 4] = np.nan

    def predict(rows):
        return rows[:, 0] + 4 * np.isnan(rows[:, 4])

    result = explain(predict, X, predict(X), n_masks=8)
    assert list(result.table_.index[:2]) == ["x4", "x0"]
    np.testing.assert_array_equal(result.transform(X), X[:, [0, 4]])


@pytest.mark.parametrize("predict", [lambda rows: rows["b"], lambda rows: rows[:, 1]])
def test_function_of_a_numeric_table_may_index_either_way(predict, planted, explain):
    X = pd.DataFrame(planted[0][:, :3], columns=list("abc"))
    assert explain(predict, X, X["b"], n_masks=4).selected_.tolist() == [False, True, False]


def test_invalid_tables_name_the_column(table, explain):
    X, y = table
    with pytest.raises(ValueError, match="origin 'd99' is not valid in column 'district'"):
        explain(fit_model("one-hot", X, y), X, y, origin=["a", 80, "d99", True, 2])
    with pytest.raises(ValueError, match="column 'agent' has dtype category"):
        explain(LinearRegression().fit(np.eye(5), np.arange(5)), X, y)
