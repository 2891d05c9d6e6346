"""Tables with categories, dates and missing values."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sympy
from numpy.testing import assert_allclose, assert_array_equal

import deap_kst as kst

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "x": RNG.uniform(1, 3, 60),
        "unit": ["mW", "kW"] * 30,
        "shop": pd.Categorical([3, 1, 2] * 20),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.permutation(60), "D"),
    }
)
DAYS = (FRAME.day - FRAME.day.min()).dt.days
Y = 2 * FRAME.x + 5 * (FRAME.unit == "mW") + 3 * (FRAME.shop == 2) + DAYS / 10


def fit(X, y, **arguments):
    return kst.KSTRegressor(n_rounds=1, random_state=0).fit(X, y, **arguments)


@pytest.fixture(scope="module")
def model():
    return fit(FRAME, Y)


def test_columns_are_encoded_and_the_law_is_found(model):
    assert model.feature_names_in_.tolist() == list(FRAME)
    assert model.names_ == ["x", "unit_mW", "shop_1", "shop_2", "shop_3", "day_days"]
    assert_allclose(model.predict(FRAME), Y)
    assert_allclose(model.gradient(FRAME)[:, [0, 1, 5]], [[2, 5, 0.1]] * 60)
    assert model.hessian(FRAME).shape == (60, 6, 6)


def test_exports_compute_the_predictions_from_the_encoded_features(model):
    features, namespace = model.encode(FRAME), {}
    exec(model.numpy_code(), namespace)
    assert_allclose(namespace["predict"](features), Y)
    assert namespace["DEFINITIONS"]["unit_mW"] == "1 if 'unit' is 'mW', else 0"
    assert "day_days: days from 2024-01-01 to 'day'" in model.c_code()
    assert str(model).endswith("where day_days is days from 2024-01-01 to 'day'")
    function = sympy.lambdify([*map(sympy.Symbol, model.names_)], model.sympy())
    assert_allclose(function(*features.to_numpy().T), Y)
    assert_allclose(model.predict(features), Y)


def test_dates_predict_alike_in_any_unit(model):
    assert_allclose(model.predict(FRAME.astype({"day": "datetime64[s]"})), Y)
    days = FRAME[["day"]].to_numpy("datetime64[us]")
    assert_allclose(fit(days, DAYS).predict(days.astype("datetime64[s]")), DAYS, atol=1e-9)


@pytest.mark.parametrize(("column", "value"), [("unit", "MW"), ("x", np.nan)])
def test_a_value_unseen_in_training_gives_nan_and_a_warning(model, column, value):
    X = FRAME[:2].copy()
    X.loc[0, column] = value
    with pytest.warns(UserWarning, match=f"'{column}' .* unseen in training in 1 row"):
        assert_allclose(model.predict(X), [np.nan, Y[1]])


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table])
def test_polars_and_pyarrow_tables_fit_as_pandas_does(model, convert):
    table = convert(FRAME.assign(shop=FRAME.shop.cat.rename_categories(str)))
    assert fit(table, Y).text() == model.text()
    assert_allclose(model.predict(table), Y)


def test_missing_values_are_modelled():
    x = FRAME.x.mask(FRAME.index % 4 == 0)
    y = (2 * x).fillna(20)
    assert_allclose(fit(x.to_numpy()[:, None], y).predict([[np.nan], [2.5]]), [20, 5])


def test_rows_of_zero_weight_do_not_affect_the_encoding(model):
    X = pd.concat([FRAME, FRAME[:1].assign(unit="GW", x=np.nan)])
    assert fit(X, [*Y, 1e9], sample_weight=[1] * 60 + [0]).text() == model.text()


def test_many_categories_give_one_term_that_survives_saving(tmp_path):
    rng = np.random.default_rng(1)
    city, x = np.arange(600) % 100, rng.uniform(1, 3, 600)
    X = pd.DataFrame({"city": [f"city {code}" for code in city], "x": x})
    y = 2 * x + rng.normal(size=100)[city]
    fit(X, y).save(tmp_path / "model.json")
    model = kst.load(tmp_path / "model.json")
    assert {symbol.name for symbol in model.sympy().free_symbols} == {"city_effect", "x"}
    assert len(model.sympy().args) <= 3
    assert_allclose(model.predict(X), y, atol=1e-6)
    with pytest.warns(UserWarning, match="average effect"):
        assert model.predict(X[:1].assign(city="new", x=x.mean())) == pytest.approx(y.mean())


def test_a_file_holds_no_labels_of_unused_columns_and_resumes(tmp_path):
    X, path = FRAME[["x"]].assign(operator=["Alice", "Bob", "Carol"] * 20), tmp_path / "model.json"
    model = fit(X, 2 * X.x)
    model.save(path)
    assert not any(name in path.read_text() for name in ("Alice", "Bob", "Carol"))
    loaded = kst.load(path)
    assert_array_equal(loaded.predict(X), model.predict(X))
    assert_array_equal(loaded.predict(model.encode(X)), model.predict(X))
    assert loaded.set_params(warm_start=True).fit(X, 2 * X.x).names_ == model.names_


def test_warm_start_rejects_a_new_category_and_keeps_the_model(model):
    warm = model.select(-1).set_params(warm_start=True)
    with pytest.raises(ValueError, match="warm_start .* column 'unit'"):
        warm.fit(FRAME.assign(unit=["mW", "MW"] * 30), Y)
    assert_allclose(warm.predict(FRAME), Y)


def test_initial_formulas_are_written_in_features():
    X, y = FRAME[["unit", "x"]], FRAME.x ** (1 + (FRAME.unit == "mW"))
    model = kst.KSTRegressor(n_rounds=1, initial_formulas=["x + unit_mW*(x**2 - x)"])
    assert_allclose(model.set_params(random_state=0).fit(X, y).predict(X), y)
    with pytest.raises(ValueError, match="'unit' is not numeric. The features are 'unit_mW', 'x'"):
        model.set_params(initial_formulas=["unit*x"]).fit(X, y)


def test_a_classifier_takes_categories():
    labels = np.where(FRAME.shop == 2, "yes", "no")
    model = kst.KSTClassifier(n_rounds=1, random_state=0).fit(FRAME[["shop"]], labels)
    assert model.names_ == ["shop_1", "shop_2", "shop_3"]
    assert_array_equal(model.predict(FRAME[["shop"]]), labels)


def test_identifiers_are_left_out_with_a_warning():
    X = FRAME[["x"]].assign(name=[f"person {i}" for i in range(60)])
    with pytest.warns(UserWarning, match="'name' cannot be features"):
        assert fit(X, X.x).names_ == ["x"]
