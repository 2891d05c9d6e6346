"""``predict``, ``show`` and ``export``."""

import io
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from numpy.testing import assert_allclose

import deap_kst as kst


@pytest.fixture
def predict(run):
    def predict(text, options=""):
        Path("new.csv").write_text(text)
        result = run(f"predict model.json new.csv {options}")
        return pd.read_csv(io.StringIO(result.stdout)), result.stderr

    return predict


def test_columns_are_matched_by_name_and_row_order_is_kept(fit, table, predict):
    fit(table)
    lines, notes = predict("note;B;a\nx;1,5;5\ny;;2\n;;\nz;1;NA\nw;4;1\n")
    assert_allclose(lines.prediction, [3.5, np.nan, np.nan, np.nan, -3])
    assert "No prediction for 3 of 5 rows, first data row 2" in notes


def test_categories_are_encoded_as_in_training(fit, table, predict):
    fit(pd.DataFrame({"site": ["n", "s"] * 20, "a": table.a, "y": table.a + [0, 5] * 20}))
    lines, notes = predict("a,site\n1,s\n1,n\n1,w\n")
    assert_allclose(lines.prediction, [6, 1, np.nan])
    assert "category unseen in training" in notes


def test_rows_outside_the_formulas_domain_are_named(fit, table, predict):
    fit(table[["a"]].assign(y=np.log(table.a)))
    lines, notes = predict("a\n4\n-4\n0\n")
    assert_allclose(lines.prediction, [np.log(4), np.nan, np.nan])
    assert "undefined in 2 rows, first data row 2" in notes


def test_a_model_of_arrays_takes_columns_in_order(run, table, predict):
    X = table[["a", "b"]].to_numpy()
    kst.KSTRegressor(random_state=0).fit(X, table[["y", "a"]]).save("model.json")
    lines, _ = predict("5,1\n2,3\n")
    assert_allclose(lines[["prediction_0", "prediction_1"]], [[4, 5], [-1, 2]])


def test_a_classifier_gives_labels_and_probabilities(run, table, predict):
    X, labels = table[["a"]], np.where(table.a + table.b / 4 > 2.5, "high", "low")
    model = kst.KSTClassifier(n_rounds=1, random_state=0).fit(X, labels)
    model.save("model.json")
    lines, _ = predict("a\n1.1\n?\n2.9\n")
    assert lines.prediction.fillna("").tolist() == ["low", "", "high"]
    expected = model.predict_proba(pd.DataFrame({"a": [1.1, 2.9]}))
    assert_allclose(lines[["probability_high", "probability_low"]].dropna(), expected)


def test_show_lists_the_front_and_row_selects_from_it(run, fit, table, predict):
    fit(table)
    _, *lines = run("show model.json").stdout.splitlines()
    (chosen,) = (line for line in lines if line.startswith("*"))
    assert chosen.endswith("a - b")
    assert len(lines) == len(kst.load("model.json").front_) > 1
    assert predict("a,b\n1,2\n9,2\n", "--row 0")[0].prediction.nunique() == 1


def test_exports(run, fit, table):
    fit(table.assign(y=1.23456 * table.a))
    assert run("export model.json --to latex --digits 3").stdout == "1.2346 \\cdot a\n"
    formula = sympy.sympify(run("export model.json --to sympy").stdout)
    assert float(formula.subs("a", 2)) == pytest.approx(2.46912)
    assert run("export model.json --to c").stdout == kst.load("model.json").c_code()
    run("export model.json --to numpy -o formula.py")
    assert_allclose(runpy.run_path("formula.py")["predict"](table), 1.23456 * table.a)
