"""One-line formulas, ``terms_``, and equations with a term a line."""

import numpy as np
import pytest
import sympy

import deap_kst as kst
from deap_kst.exports.latex import to_latex
from deap_kst.primitives.library import TANH
from deap_kst.trees.edges import apply, constant, plain, product_of, sum_of

ROWS = np.random.default_rng(0).uniform(-1, 1, (200, 3))
STEP = apply(TANH, sum_of(plain(1).scaled(4), constant(-1.0)))
EDGES = [plain(0).scaled(0.5), constant(7.0), STEP.scaled(-2), product_of(plain(0), plain(2))]


@pytest.fixture
def model(make_model):
    edges = [plain(0).weighted(1.23456e-6), plain(1).weighted(-98800432.1)]
    return make_model(edges, rows=ROWS)


def test_rounding_is_by_significant_digits(model):
    assert model.text(3) == "1.23e-6*a - 9.88e7*b"
    assert model.latex(3) == r"1.23 \cdot 10^{-6} \cdot a - 9.88 \cdot 10^{7} \cdot b"
    assert model.sympy(3) == sympy.sympify("1.23e-6*a - 9.88e7*b")


def test_nothing_is_rounded_by_default(model):
    assert model.text() == "1.23456e-6*a - 9.88004321e7*b"
    assert "9.88004321" in model.latex()


def test_exact_numbers_stay_exact(make_model):
    assert make_model([plain(0).weighted(1 / 3, pinned=True)], rows=ROWS).text(2) == "a/3"


def test_a_small_base_is_parenthesized():
    assert r"\left(2 \cdot 10^{-7}\right)" in to_latex(2e-7 ** sympy.Symbol("x"))


def test_terms_are_sorted_by_variance_and_sum_to_the_formula(make_model, tmp_path):
    make_model(EDGES, rows=ROWS).save(tmp_path / "model.json")
    model = kst.load(tmp_path / "model.json")
    terms, (a, b, c) = model.terms_, ROWS.T
    assert terms["text"].tolist() == ["-2*tanh((b - 0.25)/0.25)", "a*c", "0.5*a", "7"]
    assert terms["features"].tolist() == [("b",), ("a", "c"), ("a",), ()]
    variances = np.var([2 * np.tanh(4 * b - 1), a * c, a / 2, 0 * a], axis=1)
    np.testing.assert_allclose(terms["variance_fraction"], variances / variances.sum())
    assert sum(terms["formula"]) == model.sympy()


def test_variance_fractions_of_a_long_table_include_rare_rows_and_weights(make_model):
    rows = np.random.default_rng(0).normal(size=(200_000, 3))
    rows[:, 1] = np.arange(len(rows)) < 50
    model = make_model([plain(0).scaled(2), plain(1).scaled(100)], rows=rows)
    assert model.terms_["variance_fraction"].tolist() == pytest.approx([4 / 6.5, 2.5 / 6.5], 0.06)

    model._record_statistics(rows, np.where(np.arange(len(rows)) < 100, 1, 1e-12))
    variances = np.var(rows[:100, [1, 0]] * [100, 2], axis=0)
    np.testing.assert_allclose(model.terms_["variance_fraction"], variances / variances.sum(), 1e-3)


def test_print_shows_a_term_a_line(make_model):
    assert str(make_model(EDGES, rows=ROWS)).splitlines() == [
        "prediction = 7",
        "  - 2*tanh((b - 0.25)/0.25)  # 93% of the variance",
        "  + a*c                      # 4%",
        "  + 0.5*a                    # 3%",
    ]
    assert str(make_model(EDGES[:2], EDGES[1:2])) == "output 0 = 0.5*a + 7\noutput 1 = 7"
    assert str(kst.KSTRegressor(n_rounds=3)) == "KSTRegressor(n_rounds=3)"


def test_a_notebook_shows_a_term_a_line(make_model):
    formatter = pytest.importorskip("IPython.core.formatters").DisplayFormatter()
    model = make_model(EDGES, rows=ROWS)
    bundle, _ = formatter.format(model)
    assert bundle.keys() == {"text/plain", "text/latex"}
    assert bundle["text/plain"] == str(model)
    lines = bundle["text/latex"].split(r" \\ ")
    assert lines[0] == r"$$\begin{aligned}\mathrm{prediction} &= 7"
    assert lines[2] == r"&\quad + a \cdot c && \scriptstyle 4\%"
    assert set(formatter.format(kst.KSTRegressor())[0]) == {"text/plain", "text/html"}
