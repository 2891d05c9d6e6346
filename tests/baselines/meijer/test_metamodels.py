import pickle
import time
from dataclasses import replace

import mpmath
import numpy as np
import pandas as pd
import pytest
import sympy
from sklearn.base import clone

from baselines import PolynomialPursuit, SymbolicMetamodel, SymbolicPursuit
from baselines.benchmark.suites import load_suite
from baselines.meijer.shapes import SHAPES, Taylor
from baselines.paper.tables import read_published_figures

FUNCTIONS = {problem.name: replace(problem, row_count=100) for problem in load_suite("paper")[:4]}


@pytest.fixture(scope="module")
def table():
    """Far from the unit cube, with names that are not identifiers."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform([1990, -4], [2025, 4], (80, 2)), columns=["lambda", "a b"])
    return X, 50 * np.exp((X["lambda"] - 2000) / 20) * (X["a b"] + 5)


@pytest.fixture(
    scope="module",
    params=[
        SymbolicMetamodel(),
        SymbolicPursuit(n_directions=2),
        PolynomialPursuit(n_directions=2),
    ],
    ids=["sm", "sp", "sp-poly"],
)
def fitted(request, table):
    return request.param.set_params(random_state=0).fit(*table)


def test_fits_in_the_users_units(fitted, table):
    assert fitted.score(*table) > 0.99


def test_formula_equals_predict_inside_and_outside_the_box(fitted):
    X = pd.DataFrame({"lambda": [1980, 2000, 2030], "a b": [-5, 1, 5]})
    formula = pickle.loads(pickle.dumps(fitted.sympy()))
    function = sympy.lambdify([sympy.Symbol(name) for name in X], formula, "mpmath")
    values = [float(mpmath.re(function(*row))) for row in X.to_numpy().tolist()]
    np.testing.assert_allclose(fitted.predict(X), values, rtol=1e-7)


def test_importances_differentiate_the_function_that_predicts(fitted, table):
    X = table[0][:10] + 0.01  # off the kink at each column's minimum
    derivatives = [(fitted.predict(X + h) - fitted.predict(X - h)) / 2e-4 for h in 1e-4 * np.eye(2)]
    np.testing.assert_allclose(fitted.gradient(X), np.transpose(derivatives), rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(fitted.importances(X), np.abs(derivatives).T, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_pursuit_reaches_its_published_accuracy(name):
    split = FUNCTIONS[name].split(0)
    model = SymbolicPursuit(random_state=0).fit(split.X_train, split.y_train)
    row = (
        read_published_figures()
        .query("table == '1' and method == 'sp' and problem == @name")
        .iloc[0]
    )
    assert model.score(split.X_test, split.y_test) >= float(row["r2"])
    assert np.mean((model.predict(split.X_test) - split.y_test) ** 2) <= float(row["mse"])


def test_backfitting_moves_the_first_term_and_the_seed_repeats(table):
    settings = {"random_state": 1, "n_directions": 1, "loss_tol": 0}
    one, two, again = (SymbolicPursuit(max_terms=n, **settings).fit(*table) for n in (1, 2, 2))
    assert len(two.terms_) == 2
    assert not np.allclose(one.terms_[0].projection, two.terms_[0].projection)
    np.testing.assert_array_equal(two.predict(table[0]), again.predict(table[0]))


@pytest.mark.parametrize("order", [(1, 0, 0, 2), (2, 1, 2, 3), (2, 2, 3, 3), (2, 0, 1, 3)])
def test_polynomial_is_mpmaths_taylor_expansion(order):
    shape, z = SHAPES[order], sympy.Symbol("z")
    theta = np.random.default_rng(0).normal(shape.initial_parameters, 0.1)
    g = sympy.lambdify(z, shape.build_formula(theta.tolist(), z), "mpmath")
    coefficients = mpmath.taylor(g, 0.5, 15)[::-1]
    points = np.array([0.001, 0.3, 1.0])
    expected = [float(mpmath.re(mpmath.polyval(coefficients, x - 0.5))) for x in points]
    np.testing.assert_allclose(Taylor(shape).compute_jet(theta, points)[0], expected, atol=1e-8)


def test_an_expired_deadline_still_gives_a_model(fitted, table):
    expired = clone(fitted).set_params(max_time=time.get_clock_info("perf_counter").resolution)
    assert np.isfinite(expired.fit(*table).predict(table[0])).all()
    assert expired.score(*table) < fitted.score(*table)


@pytest.mark.parametrize("method", [SymbolicMetamodel, SymbolicPursuit])
@pytest.mark.parametrize("value", [0.0, 3.0])
def test_constant_target_and_constant_column(method, value):
    X = np.column_stack([np.linspace(0, 1, 20), np.ones(20)])
    model = method(max_time=0.3, random_state=0).fit(X, np.full(20, value))
    np.testing.assert_allclose(model.predict(X), value, atol=0.02)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SymbolicPursuit(orders=[(1, 1, 1, 1)]), "no starting point"),
        (SymbolicPursuit(max_terms=0), "max_terms"),
        (SymbolicMetamodel(max_time=0), "max_time"),
    ],
)
def test_bad_parameters(model, message, table):
    with pytest.raises(ValueError, match=message):
        model.fit(*table)
