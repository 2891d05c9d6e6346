"""``digits`` is a minimum: a rounded formula predicts as the model does."""

import re

import numpy as np
import pandas as pd
import pytest
import sympy
from click.testing import CliRunner
from hypothesis import example, given, settings
from hypothesis import strategies as st

import deap_kst as kst
from deap_kst.cli import main
from deap_kst.exports.numbers import format_float
from deap_kst.exports.text import format_parsable, readable
from deap_kst.primitives.library import LOG, SIN
from deap_kst.trees.edges import apply, constant, plain, power, product_of, sum_of

UNIFORM = np.random.default_rng(0).uniform(size=(300, 3))
A, B, C = map(plain, range(3))
START = 1.7e9 + 3e7 * UNIFORM[:, 0]
CASES = {
    "pressure": (
        [A.scaled(1.03073456), B.scaled(0.123456789), constant(-104_400.37)],
        UNIFORM + [101_300, 0, 0],
    ),
    "collinear timestamps": (
        [A.scaled(-1.234567891234567), B.scaled(1.234567912345678)],
        np.column_stack([START, START + 60 * UNIFORM[:, 1], UNIFORM[:, 2]]),
    ),
    "high frequency": ([apply(SIN, A.scaled(6.28312345))], 30 * UNIFORM + 1990),
    "edge of the domain": (
        [apply(LOG, sum_of(A, constant(-0.99996123)))],
        np.vstack([UNIFORM + 1, np.ones(3)]),
    ),
}


@pytest.mark.parametrize(("edges", "rows"), CASES.values(), ids=CASES)
def test_every_display_predicts_as_the_model(make_model, evaluate_text, tmp_path, edges, rows):
    path = tmp_path / "model.json"
    make_model(edges, rows=rows).save(path)
    model, expected = kst.load(path), kst.KSTTree(edges).predict(rows)
    exported = CliRunner().invoke(main, ["export", str(path), "--to", "sympy", "--digits", "2"])
    shown = CliRunner().invoke(main, ["show", str(path), "--digits", "2"])
    for text in (
        model.text(2),
        format_parsable(model.sympy(2)),
        f"({str(model).removeprefix('prediction = ')}\n)",
        exported.stdout,
        shown.stdout.splitlines()[1].split("  ")[-1],
    ):
        assert np.abs(evaluate_text(text, rows) - expected).max() < 1.1e-3 * expected.std()
    assert len(model.text(2)) < len(model.text())


def test_only_the_constants_that_need_digits_gain_them(make_model):
    model = make_model(CASES["pressure"][0], rows=CASES["pressure"][1])
    assert model.text(4) == "1.03073456*a + 0.1235*b - 104400.37"
    assert model.latex(4) == r"1.03073456 \cdot a + 0.1235 \cdot b - 104400.37"
    assert r"1.03073456 \cdot a" in model._repr_latex_()


def test_combinations_of_extremes_that_no_row_has_add_no_digits(make_model):
    rows = 10 ** (4 * UNIFORM[:, :1] + 0.01 * UNIFORM)
    model = make_model([product_of(power(A, 3.0), power(B, -2.0)).scaled(1.2340123)], rows=rows)
    assert model.text(4) == "1.234*a**3/b**2"


def test_random_trees_are_rounded_within_the_tolerance(make_model, evaluate_text, random_trees):
    rows, checked_count = UNIFORM + 0.1, 0
    for tree in random_trees[:25]:
        expected = tree.predict(rows)
        if np.abs(expected).max() < 1e3 and expected.std() > 1e-9:
            values = evaluate_text(make_model(tree, rows=rows).text(2), rows)
            assert np.abs(values - expected).max() < 1.5e-3 * expected.std()
            checked_count += 1
    assert checked_count > 8


def test_a_fitted_model_is_rounded_safely(evaluate_text):
    X = pd.DataFrame(UNIFORM[:60] + [101_300, 0, 0], columns=["a", "b", "c"])
    y = 1.0307 * (X["a"] - 101_300) + np.random.default_rng(0).normal(0, 0.005, len(X))
    model = kst.KSTRegressor(n_rounds=1, n_islands=1, random_state=0).fit(X, y)
    for member in model, model.select(-1):
        errors = evaluate_text(member.text(4), X.to_numpy()) - member.predict(X)
        assert np.abs(errors).max() < 1.1e-3 * y.std()
    assert not re.search(r"\d{14}", model.text(4))


def test_a_model_without_statistics_is_not_rounded(make_model):
    assert make_model([A.scaled(1.23456789)]).text(3) == "1.23456789*a"


def test_no_false_digits():
    formula = sympy.Float(104_437.3) + sympy.Float(2.0) * sympy.Symbol("x")
    assert readable(formula, 4) == "2*x + 104437"
    assert format_parsable(formula, 4) == "2.0*x + 104437."
    assert readable(10 * formula, 4) == "20*x + 1.044e6"


@pytest.mark.parametrize("digits", [0, 18, 2.5])
def test_invalid_digits_are_rejected(make_model, digits):
    with pytest.raises(ValueError, match="digits must be from 1 to 17"):
        make_model([A]).latex(digits)


@settings(derandomize=True, database=None, deadline=None)
@given(st.floats(-1e300, 1e300), st.integers(1, 17))
@example(0.35, 1)
@example(99_999.5, 2)
def test_format_float_rounds_as_python_does(value, digits):
    assert float(format_float(sympy.Float(value), None)) == value
    expected = round(value) if 10**digits <= abs(value) < 1e6 else float(f"{value:.{digits}g}")
    assert float(format_float(sympy.Float(value), digits)) == expected
