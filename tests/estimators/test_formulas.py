"""The formula is the model: in the user's units and names, with correct losses."""

import warnings

import numpy as np
import pandas as pd
import pytest
import sympy
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import log_loss, mean_squared_error

import deap_kst as kst
from deap_kst.exports.text import format_parsable

LINE = np.linspace(0.1, 1, 40)[:, None]


@np.errstate(all="ignore")
def evaluate_formula(formula, names, X):
    function = sympy.lambdify([sympy.Symbol(name) for name in names], formula, dummify=True)
    return function(*np.asarray(X).T) + np.zeros(len(X))


def run_numpy_export(model, X):
    module = {}
    exec(model.numpy_code(), module)
    return module["predict"](X)


def test_the_formula_is_in_the_users_units(kind):
    X = np.linspace(100, 200, 40)[:, None]
    model = kind.fit_longer(X, 4 * X[:, 0] + 1000)
    expected = kind.compute_outputs(model, X)
    assert np.ptp(expected) > 0
    assert_allclose(evaluate_formula(sympy.sympify(model.text()), ["x0"], X), expected, rtol=1e-7)
    assert_allclose(run_numpy_export(model, X), expected, rtol=1e-7)


def test_no_operator_is_protected(kind):
    X, outside = 10 * LINE, np.array([[-1e9], [-4.0], [0.0], [4.0], [1e9]])
    y = np.log(X[:, 0])
    if kind.is_classifier:  # labels would be separated by a line, without any logarithm
        probabilities = expit(2 * y - 3)
        model = kind(n_islands=None, primitives=["logarithm"], products=False)
        model.fit_probabilities(X, np.column_stack([1 - probabilities, probabilities]))
    else:  # a product would allow log(x**2)/2, which is defined everywhere
        options = {"products": False} if kind.cls is kst.KSTRegressor else {}
        model = kind.fit_longer(X, y, primitives=["logarithm"], **options)
    assert np.isnan(kind.compute_outputs(model.select(-1), outside)).any()
    for row in range(len(model.front_)):
        member = model.select(row)
        expected = kind.compute_outputs(member, outside)
        assert_allclose(run_numpy_export(member, outside), expected, rtol=1e-7)
        values = evaluate_formula(member.sympy(), ["x0"], outside)
        assert_allclose(values[np.isfinite(expected)], expected[np.isfinite(expected)], rtol=1e-7)


def test_a_logarithm_has_no_value_below_zero():
    model = kst.KSTRegressor(random_state=0).fit(10 * LINE, np.log(10 * LINE[:, 0]))
    assert_allclose(model.predict([[-4], [4]]), [np.nan, np.log(4)])


def test_printing_keeps_small_constants(kind, noisy):
    X = noisy[0] * (1e6 if kind.is_classifier else 1)
    model = kind.fit_longer(X, noisy[1] if kind.is_classifier else 1e-6 * (X.a - X.b))
    expected = kind.compute_outputs(model, X)
    printed = evaluate_formula(sympy.sympify(model.text(6)), X.columns, X)
    assert np.ptp(expected) > 0
    assert_allclose(printed, expected, atol=1e-3 * np.ptp(expected))


def test_stored_losses_equal_recomputed_losses(kind, noisy):
    X, y = noisy[0], kind.make_target(noisy[1])
    weights = np.linspace(0.5, 2, len(y))
    model = kind(2).fit(X, y, sample_weight=weights)
    assert len(model.front_) > 1
    for row, stored in enumerate(model.front_.loss):
        if kind.is_classifier:
            loss = 2 * log_loss(y, model.select(row).predict_proba(X), sample_weight=weights)
        else:
            loss = mean_squared_error(y, model.select(row).predict(X), sample_weight=weights)
        assert stored == pytest.approx(loss, rel=1e-8)


@pytest.mark.parametrize("value", [3.0, 0.0])
def test_a_constant_target(kind, value):
    if kind.is_classifier:
        with pytest.raises(ValueError, match="one class"):
            kind().fit(LINE, np.full(len(LINE), value))
        return
    model = kind.fit(LINE, np.full(len(LINE), value))
    assert not model.sympy().free_symbols
    for values in model.predict(LINE), run_numpy_export(model, LINE):
        assert_allclose(values, np.full(len(LINE), value), strict=True)


def test_a_constant_column(kind):
    X = np.full((len(LINE), 1), 7.0)
    model = kind.fit(X, LINE[:, 0])
    expected = np.full(len(X), 0.0 if kind.is_classifier else LINE.mean())
    for values in kind.compute_outputs(model, X), run_numpy_export(model, X):
        assert_allclose(values, expected, atol=0.01, strict=True)


@pytest.fixture(scope="module")
def unscaled_score(kind):
    return kind.fit(LINE, LINE[:, 0]).score(LINE, kind.make_target(LINE[:, 0]))


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (LINE, 1e23 * LINE[:, 0]),
        (LINE, 1e-20 * LINE[:, 0]),
        (1e23 * LINE, LINE[:, 0]),
        (1e-20 * LINE, LINE[:, 0]),
        (np.linspace(1990, 2025, len(LINE))[:, None], LINE[:, 0]),
    ],
    ids=["huge y", "tiny y", "huge x", "tiny x", "years"],
)
def test_scale_makes_no_difference(kind, unscaled_score, X, y):
    assert unscaled_score > 0.5
    assert kind.fit(X, y).score(X, kind.make_target(y)) == pytest.approx(unscaled_score, abs=1e-6)


def test_the_edge_of_a_domain_gives_no_warnings_and_no_nan(kind):
    X = np.geomspace(1e-6, 1, 40)[:, None]
    with warnings.catch_warnings(action="error"):
        model = kind.fit_longer(X, np.log(2 * X[:, 0] + 1e-7), primitives=["logarithm", "linear"])
        assert np.isfinite(kind.compute_outputs(model, X)).all()
    assert np.isfinite(model.front_.loss).all()
    assert model.sympy().free_symbols


@pytest.mark.parametrize("seed", range(3))
def test_no_pole_lies_between_the_rows_of_a_small_noisy_table(kind, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (20, 2))
    y = X[:, 0] + rng.standard_t(2, len(X))
    model = kind.fit_longer(X, y, primitives=["mobius", "power"], random_state=seed)
    between = rng.dirichlet(np.full(len(X), 0.05), 20_000) @ X
    at_rows = kind.compute_outputs(model, X) if kind.is_classifier else y
    assert np.abs(kind.compute_outputs(model, between)).max() <= 10 * max(np.abs(at_rows).max(), 1)


def test_names_are_distinct_symbols(kind):
    names = ["E", "I", "N", "lambda", "a b", "a_b", "x1", "x10", "1/0"]
    X = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (60, len(names))), columns=names)
    model = kind.fit_longer(X, (X - 1.5) @ np.arange(1.0, 10)).select(-1)
    formula = sympy.sympify(format_parsable(model.sympy()))
    assert formula.free_symbols
    assert {each.name for each in formula.free_symbols} <= set(names)
    assert_allclose(evaluate_formula(formula, names, X), kind.compute_outputs(model, X), rtol=1e-7)


def test_columns_in_another_order_are_rejected_by_name(fitted, noisy):
    for method in fitted.predict, fitted.gradient:
        with pytest.raises(ValueError, match=r"\['a', 'b'\].*\['b', 'a'\]"):
            method(noisy[0][["b", "a"]])
    with pytest.raises(ValueError, match="(?s)unseen.*- c.*missing.*- b"):
        fitted.predict(noisy[0].rename(columns={"b": "c"}))


def test_a_row_without_weight_changes_nothing(kind, fitted, noisy):
    X, y = noisy[0], kind.make_target(noisy[1])
    outlier = pd.DataFrame({"a": [1e9], "b": [-1e9]})
    X, y = pd.concat([outlier, X]), np.r_[1 if kind.is_classifier else 1e9, y]
    model = kind().fit(X, y, sample_weight=np.arange(len(y)) > 0)
    assert model.front_.equals(fitted.front_)


def test_weights_decide_between_rows_that_disagree(kind):
    y = np.tile([0, 1], 20)
    model = kind().fit(np.ones((40, 1)), y, sample_weight=np.where(y, 3, 1))
    mean = model.predict_proba([[1]])[:, 1] if kind.is_classifier else model.predict([[1]])
    assert mean == pytest.approx([0.75], abs=0.01)


@pytest.mark.filterwarnings("ignore:A column-vector y")
@pytest.mark.parametrize("convert", [np.asarray, list, pd.DataFrame], ids=["(n,)", "list", "(n,1)"])
def test_target_shapes(kind, fitted, noisy, convert):
    X, y = noisy[0], kind.make_target(noisy[1])
    assert_array_equal(kind().fit(X, convert(y)).predict(X), fitted.predict(X), strict=True)


def test_several_outputs_have_a_formula_each(kind, noisy):
    X, y = noisy
    y = np.digitize(y, [-2, 2]) if kind.is_classifier else np.column_stack([y, X.b])
    model = kind().fit(X, y)
    values = kind.compute_outputs(model, X)
    assert values.shape == (len(X), 3 if kind.is_classifier else 2)
    assert model.gradient(X).shape == (*values.shape, 2)
    for formula, column in zip(model.sympy(), values.T, strict=True):
        assert_allclose(evaluate_formula(formula, X.columns, X), column, rtol=1e-7)


@pytest.mark.parametrize(("loss", "tolerance"), [("absolute", 0.01), ("huber", 0.1)])
def test_a_robust_loss_ignores_outliers(loss, tolerance):
    X = np.linspace(0, 1, 200)[:, None]
    line = 3 * X[:, 0] + 1
    y = line + 20 * (np.arange(len(line)) % 20 == 10)
    model = kst.KSTRegressor(n_rounds=1, max_complexity=12, loss=loss, random_state=0).fit(X, y)
    assert_allclose(model.predict(X), line, atol=tolerance)


def test_the_relative_loss_fits_small_values_as_closely_as_large():
    x = np.geomspace(0.01, 100, 60)
    y = x**2 * np.random.default_rng(0).normal(1, 0.03, len(x))
    model = kst.KSTRegressor(n_rounds=2, loss="relative", random_state=0).fit(x[:, None], y)
    errors = model.predict(x[:, None]) / y - 1
    assert np.abs(errors).max() < 0.15
    assert model.front_.query("chosen").loss.item() == pytest.approx(np.mean(errors**2))


@pytest.mark.parametrize("seed", range(3))
def test_smpf_is_defined_in_the_corners_of_its_data(seed):
    X = np.random.default_rng(seed).uniform(size=(60, 4))
    settings = {"population_size": 6, "survivors": 2, "generations": 2, "steps": 5}
    model = kst.SMPFRegressor(**settings, primitives=["logarithm"], random_state=seed)
    model.fit(X, X[:, 0] * X[:, 1] / (X.sum(axis=1) + 0.1))
    corners = np.stack(np.meshgrid(*zip(X.min(axis=0), X.max(axis=0), strict=True)), axis=-1)
    assert np.isfinite(model.predict(corners.reshape(-1, 4))).all()
