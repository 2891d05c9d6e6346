"""Summary rows, categories, dates, missing values and weights, from file to prediction."""

import io
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import deap_kst as kst


@pytest.fixture
def predict(run):
    def predict(frame):
        frame.to_parquet("new.parquet")
        result = run("predict model.json new.parquet")
        return pd.read_csv(io.StringIO(result.stdout)).prediction, result.stderr

    return predict


def test_summary_rows_are_not_fitted(fit, table):
    sales = pd.DataFrame({"shop": ["n", "s"] * 20, "price": table.a, "qty": table.b})
    sales["revenue"] = sales.price * sales.qty
    footer = sales.iloc[:, 1:].agg(["sum", "mean", "std"])
    summary = fit(pd.concat([sales, footer.assign(shop=["Total (all shops)", "Mean", "SD"])]))
    assert (summary["rows"], summary["formula"]) == (40, "price*qty")
    assert summary["notes"][0].startswith("Skipped 3 rows below the data")


def test_categories_are_matched_exactly_and_na_is_one(fit, table, predict):
    unit = pd.Series(["mW", "kW", "NA", "NA"] * 10)
    frame = pd.DataFrame({"unit": unit, "y": unit.map({"mW": 1, "kW": 5, "NA": 9})})
    assert fit(frame)["rows"] == 40
    predictions, notes = predict(pd.DataFrame({"unit": ["mW", "MW", "NA"]}))
    assert_allclose(predictions, [1, np.nan, 9])
    assert "unseen in training in 1 row, first 'MW'" in notes


def test_dates_and_integer_categories_in_parquet(run, table, predict):
    days, shops = np.arange(40), np.resize([3, 1, 2], 40)
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    frame = pd.DataFrame({"day": day.as_unit("us"), "shop": pd.Categorical(shops), "a": table.a})
    y = days + 7 * (shops == 2) + table.a
    frame.assign(y=y).to_parquet("data.parquet")
    summary = json.loads(run("fit data.parquet --rounds 1 --json -o model.json").stdout)
    assert summary["definitions"]["day_days"] == "days from 2024-01-01 to 'day'"
    assert any(name.startswith("shop_") for name in summary["features"])
    assert_allclose(predict(frame.astype({"day": "datetime64[s]"}))[0], y)
    assert_allclose(kst.load("model.json").predict(frame), y)


def test_a_workbook_without_results_is_rejected(run):
    book = openpyxl.Workbook()
    for row in [["a", "y"], *([i, f"=2*A{i + 1}"] for i in range(1, 9))]:
        book.active.append(row)
    book.save("data.xlsx")
    assert "recalculate it and save it" in run("fit data.xlsx", status=1).stderr


def test_the_model_file_holds_no_labels_of_an_unused_column(fit, table, predict):
    fit(table.assign(operator=["Alice", "Bob"] * 20)[["operator", "a", "b", "y"]])
    assert not any(name in Path("model.json").read_text() for name in ("Alice", "Bob"))
    assert_allclose(predict(table)[0], table.y)


def test_rare_categories_stay_in_training_and_missing_values_are_predicted(fit, table, predict):
    a = table.a.mask(table.index % 4 == 0)
    site = [*"pqrstuvw", *"xy" * 16]
    frame = pd.DataFrame({"site": site, "a": a, "y": (2 * a).fillna(20)})
    summary = fit(frame, "--rounds 1 --test-size 0.5")
    assert (summary["rows"], summary["r2"]) == (40, pytest.approx(1))
    assert kst.load("model.json").encoder_.feature_groups[0] == range(10)
    assert_allclose(predict(pd.DataFrame({"a": [np.nan, 2.0]}))[0], [20, 4])


def test_a_model_from_python_reads_booleans_and_categories_from_text(run, table):
    X = pd.DataFrame({"wet": table.a > 2, "shop": pd.Categorical([7, 9] * 20)})
    kst.KSTRegressor(n_rounds=1, random_state=0).fit(X, X.wet + 5 * (X.shop == 9)).save("m.json")
    Path("new.csv").write_text("shop,wet\n9,TRUE\n7,FALSE\n7,NA\n")
    predictions = pd.read_csv(io.StringIO(run("predict m.json new.csv").stdout)).prediction
    assert_allclose(predictions, [6, 0, np.nan], atol=1e-9)


def test_weights_apply_to_the_fit_and_the_scores(fit, run, table):
    weights = np.resize([1, 1, 1e-14, 0], 40)
    frame = table.assign(y=table.y + 5 * (weights < 1), w=weights)
    summary = fit(frame, "--rounds 1 --weights w")
    assert (summary["rows"], summary["target"], summary["r2"]) == (30, "y", pytest.approx(1))
    assert_allclose(kst.load("model.json").predict(table[["a", "b", "c"]]), table.y, atol=1e-5)
    table.to_csv("data.csv", index=False)
    assert "non-negative" in run("fit data.csv --target a --weights y", status=1).stderr
