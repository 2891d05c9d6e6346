import json
from datetime import date, time
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from deap_kst.preprocessing.encoding import TableEncoder, find_representative_rows, fit_encoder
from deap_kst.preprocessing.frames import build_rows, compute_typical_row, take_rows, to_pandas

nan = np.nan
DAYS = pd.Series(pd.to_datetime(["2024-01-01", "2024-01-11", "2024-01-03"]))


def fit(frame, y=None):
    y = np.zeros(len(frame)) if y is None else np.asarray(y)
    return fit_encoder(frame, list(frame), y[:, None], np.ones(len(frame)))


def encode(frame):
    encoder, X = fit(frame)
    restored = TableEncoder.from_records(json.loads(json.dumps(encoder.to_records())))
    assert_array_equal(restored.transform(frame), X)
    return dict(zip(encoder.feature_names, X.T.tolist(), strict=True))


@pytest.mark.parametrize(
    ("cells", "features"),
    [
        ([True, False, True], {"c": [1, 0, 1]}),
        ([1.0, nan, 3.0, 9.0], {"c": [1, 3, 3, 9], "c_missing": [0, 1, 0, 0]}),
        (pd.array([True, None, True], "boolean"), {"c": [1, 1, 1], "c_missing": [0, 1, 0]}),
        ([Decimal("1.5"), Decimal(2)], {"c": [1.5, 2]}),
        (["1.5", "?", "1.5"], {"c": [1.5, 1.5, 1.5], "c_missing": [0, 1, 0]}),
        (["b", "a", "b"], {"c_b": [1, 0, 1]}),
        (["b", None, "a"], {"c_b": [1, 0, 0], "c_missing": [0, 1, 0]}),
        (["07", "11", "07"], {"c_11": [0, 1, 0]}),
        (pd.Categorical([7, 9, 7], [5, 7, 9]), {"c_9": [0, 1, 0]}),
        (DAYS, {"c_days": [0, 10, 2]}),
        (DAYS.dt.date, {"c_days": [0, 10, 2]}),
        (DAYS.astype(str), {"c_days": [0, 10, 2]}),
        (DAYS.dt.to_period("D"), {"c_days": [0, 10, 2]}),
        (DAYS.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"), {"c_days": [0, 10, 2]}),
        (DAYS.where([True, False, True]), {"c_days": [0, 0, 2], "c_missing": [0, 1, 0]}),
        (pd.to_timedelta(["1s", "2min"]), {"c_seconds": [1, 120]}),
        ([time(0, 1), time(1, 0)], {"c_seconds": [60, 3600]}),
        (["Ann", "Bob", "Cy"], {}),
        ([None, None], {}),
    ],
)
def test_each_kind_of_column_has_its_features(cells, features):
    assert encode(pd.DataFrame({"c": cells})) == features


def test_feature_names_are_unique():
    frame = pd.DataFrame({"c": ["missing", "a", None], "c_missing": [1.0, 2.0, 3.0]})
    assert list(encode(frame)) == ["c_missing_2", "c_missing_3", "c_missing"]


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_dates_encode_alike_in_any_unit(unit):
    encoder, X = fit(DAYS.dt.as_unit("us").to_frame("c"))
    assert_array_equal(encoder.transform(DAYS.dt.as_unit(unit).to_frame("c")), X)


@pytest.mark.parametrize(
    ("cells", "message"), [([1.0], "must hold dates"), (DAYS.dt.tz_localize("UTC"), "time zone")]
)
def test_a_column_of_another_kind_is_rejected(cells, message):
    with pytest.raises(ValueError, match=message):
        fit(DAYS.to_frame("c"))[0].transform(pd.DataFrame({"c": cells}))


def test_effects_are_adjusted_for_correlated_features_and_for_each_other():
    rng = np.random.default_rng(0)
    city, shop = rng.integers(60, size=(2, 3000))
    effects, x = rng.normal(size=(2, 60)), rng.uniform(size=3000) + city / 60
    frame = pd.DataFrame({"city": pd.Categorical(city), "shop": pd.Categorical(shop), "x": x})
    y = 5 * x**2 + effects[0, city] + effects[1, shop] + rng.normal(0, 0.01, 3000)
    encoder, _ = fit(frame, y)
    errors = encoder.transform(frame)[:, :2] - np.c_[effects[0, city], effects[1, shop]]
    assert encoder.feature_names == ["city_effect", "shop_effect", "x"]
    assert_allclose(errors - errors.mean(axis=0), 0, atol=0.01)


def test_effects_that_multiply_are_proportional_to_their_factors():
    rng = np.random.default_rng(0)
    city, x, factors = np.arange(1000) % 50, rng.uniform(1, 5, 1000), rng.uniform(1, 3, 50)
    frame = pd.DataFrame({"city": pd.Categorical(city), "x": x})
    effects = fit(frame, factors[city] * x)[0].transform(frame)[:, 0]
    assert 1 - np.corrcoef(effects, factors[city])[0, 1] < 3e-4  # additive effects give 3e-3


def test_training_effects_do_not_leak_the_target():
    rng, correlations = np.random.default_rng(0), []
    for _ in range(10):
        y = rng.normal(size=600)
        _, X = fit(pd.DataFrame({"c": pd.Categorical(np.arange(600) % 200)}), y)
        correlations.append(np.corrcoef(X[:, 0], y)[0, 1] if X.any() else 0)
    assert max(correlations) < 0.15  # in-sample means would give 0.58


def test_representative_rows_suffice_to_encode_the_others():
    frame = pd.DataFrame({"c": ["a"] * 50 + ["b", None], "x": [1.0] * 9 + [nan] + [2.0] * 42})
    rows = find_representative_rows(frame, np.arange(52))
    assert rows.tolist() == [0, 9, 50, 51]
    assert np.isfinite(fit(frame.iloc[rows])[0].transform(frame)).all()


COLUMNS = {
    "x": [1.5, None, 3.0],
    "n": [1, 2, None],
    "flag": [True, None, False],
    "site": ["a", "b", None],
    "day": [date(2024, 1, 1), None, date(2024, 1, 3)],
    "price": [Decimal("1.5"), Decimal("2.5"), None],
}
TABLES = {
    "pandas": pd.DataFrame(COLUMNS, index=[5, 5, 7]).assign(
        shop=pd.Categorical([7, 9, 7]), at=DAYS.dt.tz_localize("Asia/Tokyo").array
    ),
    "polars": pl.DataFrame(COLUMNS).with_columns(
        shop=pl.Series(["7", "9", "7"], dtype=pl.Enum(["7", "9"])),
        at=pl.Series(DAYS.to_numpy()).dt.replace_time_zone("Asia/Tokyo"),
    ),
    "pyarrow": pa.table(
        COLUMNS
        | {"shop": pa.array([7, 9, 7]).dictionary_encode(), "at": DAYS.dt.tz_localize("Asia/Tokyo")}
    ),
}


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_other_libraries_encode_as_pandas_does(library):
    assert encode(to_pandas(TABLES[library])) == encode(TABLES["pandas"])


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_built_rows_keep_the_library_and_dtypes(table):
    source_rows = np.repeat([[2], [1], [0]], 8, axis=1)
    built = build_rows(table, source_rows, {0: np.array([2.25, nan, nan])})
    assert type(built) is type(table)
    assert (
        built.schema == table.schema
        if hasattr(table, "schema")
        else built.dtypes.equals(table.dtypes)
    )
    expected = to_pandas(take_rows(table, np.array([2, 1, 0]))).reset_index(drop=True)
    pd.testing.assert_frame_equal(to_pandas(built), expected.assign(x=[2.25, nan, 1.5]))


def test_a_typical_row_holds_medians_and_modes():
    frame = pd.DataFrame({"x": [1, 2, 9], "c": pd.Categorical([3, 8, 8]), "day": DAYS})
    assert compute_typical_row(frame).iloc[0].tolist() == [2, 8, pd.Timestamp("2024-01-03")]
