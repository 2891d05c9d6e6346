"""Metamodels and explanations of tables with categories, dates and missing values."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import deap_kst as kst
from deap_kst.preprocessing.encoding import fit_encoder
from deap_kst.preprocessing.frames import to_pandas
from deap_kst.trees.edges import plain, product_of

QUICK = {"n_rounds": 1, "random_state": 0, "max_queries": 200}
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "x": pd.Series(RNG.uniform(1, 3, 300)).mask(RNG.random(300) < 0.1),
        "site": pd.Categorical(["rare", *RNG.choice(["n", "s", "w"], 299)]),
        "count": RNG.integers(1, 9, 300),
    }
)
Y = 2 * FRAME.x.fillna(9) + 4 * (FRAME.site == "s")


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
def test_the_black_box_gets_its_own_table_type_and_dtypes(convert):
    days = pd.date_range("2024-01-01", periods=300, tz="Asia/Tokyo")
    table = convert(FRAME.assign(day=days, wet=FRAME.index % 2 == 0, z=np.float32(FRAME.x)))

    def predict(rows):
        assert type(rows) is type(table)
        frame = to_pandas(rows)
        if isinstance(rows, pd.DataFrame):
            assert rows.dtypes.equals(table.dtypes)
        else:
            assert rows.schema == table.schema
        return frame["count"] + 4 * (frame.site == "s")

    model = kst.metamodel(predict, table, **QUICK)
    assert_allclose(model.predict(table), predict(table))
    assert set(kst.importances(model, table).index[:2]) == {"site", "count"}


def test_a_one_hot_pipeline_is_reproduced_on_every_row():
    steps = make_column_transformer(
        (OneHotEncoder(), ["site"]), (SimpleImputer(add_indicator=True), ["x"])
    )
    X = FRAME.astype({"site": str}).assign(name=[f"person {i}" for i in range(300)])
    pipeline = make_pipeline(steps, LinearRegression()).fit(X, Y)
    with pytest.warns(UserWarning, match="'name' cannot be features"):
        model = kst.metamodel(pipeline, X, **QUICK)
    assert_allclose(model.predict(X), Y)
    values = kst.attributions(model, X, baseline={"x": 1, "site": "n", "count": 1, "name": ""})
    assert_allclose(values[["x", "site"]], np.c_[2 * X.x.fillna(9) - 2, 4 * (X.site == "s")])


@pytest.mark.parametrize(
    ("library", "name", "options"),
    [
        ("lightgbm", "LGBMRegressor", {"verbose": -1}),
        ("xgboost", "XGBRegressor", {"enable_categorical": True}),
    ],
)
def test_boosters_get_their_category_column(library, name, options):
    booster = getattr(pytest.importorskip(library), name)(n_estimators=20, n_jobs=1, **options)
    model = kst.metamodel(booster.fit(FRAME, Y), FRAME, **QUICK)
    assert kst.fidelity(model, booster, FRAME)["r2"] > 0.97


def test_bounds_may_hold_a_set_of_labels():
    bounds = {"dose": (1, 2), "arm": {"placebo", "drug"}}
    model = kst.metamodel(lambda rows: rows.dose + (rows.arm == "drug"), bounds=bounds, **QUICK)
    assert model.predict(pd.DataFrame({"dose": [1.5], "arm": "drug"})) == pytest.approx(2.5)


def test_the_indicators_of_a_column_act_as_one_variable(make_model):
    X = pd.DataFrame({"site": ["a", "b", "c"] * 2, "x": np.repeat([-1.0, 1.0], 3)})
    # (1 if a, -1 if b, 0 if c) * x, whose variance is all interaction.
    model = make_model(
        [product_of(plain(0), plain(3)), product_of(plain(1), plain(3)).scaled(-1)], names=list(X)
    )
    model._encoder, _ = fit_encoder(X, list(X), np.zeros((6, 1)), np.ones(6))
    assert kst.importances(model, X).to_dict() == pytest.approx({"site": 1, "x": 1}, abs=0.03)
    assert kst.interactions(model, X).loc["site", "x"] == pytest.approx(1, abs=0.03)
    assert kst.usage(model).loc["site", "x"] == 1
    # From (b, 3) to (a, 1), the formula goes from -3 to 1 through 3 or -1.
    assert_allclose(kst.attributions(model, X.iloc[3], ["b", 3.0]), [[4, 0]], atol=1e-12)
    assert_allclose(kst.attributions(model, X).sum(axis=1), model.predict(X), atol=1e-12)
    assert list(kst.sensitivities(model, X)) == model.names_


@pytest.fixture
def mixed_model(make_model):
    """Return 2*x + 18*x_missing + 4*site_s + 0.01*day_days, and its table."""
    X = FRAME.assign(day=pd.date_range("2024-01-01", periods=300))
    encoder, _ = fit_encoder(X, list(X), np.zeros((300, 1)), np.ones(300))
    weights = {"x": 2, "x_missing": 18, "site_s": 4, "day_days": 0.01}
    edges = [plain(encoder.feature_names.index(name)).scaled(w) for name, w in weights.items()]
    model = make_model(edges, names=list(X))
    model._encoder = encoder
    return model, X


def test_effects_are_drawn_per_column(mixed_model):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    model, X = mixed_model
    site, x, day = kst.plot_effects(model, X, ["site", "x", "day"])
    assert [label.get_text() for label in site.get_xticklabels()] == ["n", "rare", "s", "w"]
    assert_allclose(
        site.lines[-1].get_ydata(),
        [model.predict(X.assign(site=s)).mean() for s in X.site.cat.categories],
    )
    assert_allclose(x.lines[-1].get_ydata(), model.predict(X.assign(x=np.nan)).mean())
    assert day.lines[-1].get_xdata()[-1] == X.day.max()
    labels = [panel.get_xlabel() for panel in kst.plot_effects(model, model.encode(X))]
    assert labels[:2] == ["x", "x_missing"]

    bars = kst.plot_attributions(model, X.iloc[0].to_dict() | {"x": np.nan}, X.iloc[[1]])
    labels = {label.get_text() for label in bars.get_yticklabels()}
    assert {"x = (missing)", "site = rare", "day = 2024-01-01"} <= labels
    pyplot.close("all")


def test_the_report_defines_encoded_features(mixed_model):
    pytest.importorskip("matplotlib")
    model, X = mixed_model
    page = kst.report(model, pl.from_pandas(X), Y)
    assert "<var>site_s</var></span> is 1 if &#39;site&#39; is &#39;s&#39;, else 0" in page
    assert "uses 3 of 4 inputs" in page
