"""``fit_formula``, against SciPy and closed forms."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit
from sklearn.base import clone

import deap_kst as kst
from deap_kst.preprocessing import sampling

X = pd.DataFrame({"S": np.geomspace(2e-5, 1e-3, 14)})
NOISE = np.random.default_rng(0).normal(size=14)


def compute_rate(S, K, V):
    return V * S / (K + S)


y = compute_rate(X.S, 6e-5, 210) + 4 * NOISE


@pytest.fixture(scope="module")
def model():
    return kst.fit_formula("V*S/(K + S)", X, y, loss="squared")


def test_values_and_errors_equal_scipy(model):
    values, covariance = curve_fit(compute_rate, X.S, y, [6e-5, 210])
    assert model.constants_.index.tolist() == ["K", "V"]
    np.testing.assert_allclose(model.constants_.value, values, rtol=1e-5)
    np.testing.assert_allclose(model.constants_.standard_error, np.diag(covariance) ** 0.5, 1e-3)


@pytest.mark.parametrize(("factor", "is_absolute"), [(3, True), (0.3, False)])
def test_known_errors_set_the_standard_errors_unless_chi_squared_exceeds_them(factor, is_absolute):
    sigma = factor * np.linspace(2, 6, 14)
    _, covariance = curve_fit(compute_rate, X.S, y, [6e-5, 210], sigma, is_absolute)
    errors = kst.fit_formula("V*S/(K + S)", X, y, sigma=sigma).constants_.standard_error
    np.testing.assert_allclose(errors, np.diag(covariance) ** 0.5, 1e-3)


def test_a_repeated_name_is_one_constant():
    def compute(S, a):
        return a * S + np.log(a)

    targets = compute(X.S, 2000) + 0.05 * NOISE
    values, covariance = curve_fit(compute, X.S, targets, [2000])
    table = kst.fit_formula("a*S + log(a)", X, targets, loss="squared").constants_
    np.testing.assert_allclose(table.iloc[:, :2], [[values[0], covariance.item() ** 0.5]], 1e-4)


def test_marks_the_constants_that_the_data_does_not_determine():
    model = kst.fit_formula("a*b*S + c", X, y, loss="squared")
    assert np.isinf(model.constants_.standard_error).tolist() == [True, True, False]
    assert str(model).count("not determined") == 2
    assert np.isfinite(model.predict_interval(X)).all()


def test_marks_a_constant_that_diverges_but_not_one_that_is_zero():
    x = np.arange(-3.0, 4)[:, None]
    noise = 0.1 * np.array([1, -2, 1, 0, 1, -2, 1])
    zero = kst.fit_formula("a*x0 + b", x, x[:, 0] + noise, loss="squared").constants_
    assert abs(zero.value["b"]) < 1e-6 < zero.standard_error["b"] < 1
    flat = kst.fit_formula("a*exp(-x0**2/w**2)", x, 5 + x[:, 0] ** 2 / 50, loss="squared")
    assert np.isinf(flat.constants_.standard_error).tolist() == [False, True]


def test_description_length_equals_that_of_a_search_with_the_same_form():
    targets = 3e4 * X.S**0.74 * (1 + 0.01 * NOISE)
    searched = kst.KSTRegressor(n_rounds=1, n_islands=1, random_state=0).fit(X, targets)
    given = kst.fit_formula("a*S**p", X, targets)
    assert given.loss_.name == searched.loss_.name == "multiplicative"
    (expected,) = searched.front_.query("chosen").description_length
    assert given.front_.description_length[0] == pytest.approx(expected, abs=0.05)


def test_units_are_checked_and_give_the_description_length_of_a_search_with_them():
    frame, units = X.assign(t=X.S[::-1].to_numpy() ** 2), {"S": "m", "t": "s"}
    targets = 3 * frame.S**2 / frame.t * (1 + 0.01 * NOISE)
    given = kst.fit_formula("a*S**2/t", frame, targets, units=units, target_unit="m**2/s")
    searched = kst.KSTRegressor(units=units, target_unit="m**2/s").fit(frame, targets)
    (expected,) = searched.front_.query("chosen").description_length
    assert given.front_.description_length[0] == pytest.approx(expected, abs=0.05)

    with pytest.raises(ValueError, match=r"inconsistent: formula='a\*S/t', with 'S: m'"):
        kst.fit_formula("a*S/t", frame, targets, units=units, target_unit="m**2/s")
    free = {"units": units, "target_unit": "s", "dimensional_constants": True}
    pendulum = kst.fit_formula("2*pi*sqrt(S/g)", frame, np.sqrt(frame.S), **free)
    assert pendulum.constant_units_.unit.tolist() == ["m/s**2"]


def test_trains_on_all_rows_of_a_long_table(monkeypatch):
    monkeypatch.setattr(sampling, "FINAL_ROWS", 100)
    monkeypatch.setattr(sampling, "SEARCH_ROWS", 50)
    x, noise = np.random.default_rng(0).normal(size=(2, 5000))
    table = kst.fit_formula(
        "a*x0 + b", x[:, None], 2 * x + noise, loss="squared", random_state=0
    ).constants_
    values, covariance = np.polyfit(x, 2 * x + noise, 1, cov=True)
    np.testing.assert_allclose(table.value, values, rtol=1e-6)
    np.testing.assert_allclose(table.standard_error, np.diag(covariance) ** 0.5, 0.2)


def test_survives_saving_and_cloning(model, tmp_path):
    model.save(tmp_path / "model.json")
    loaded = kst.load(tmp_path / "model.json")
    assert loaded.get_params() == clone(model).get_params()
    assert str(loaded) == str(model)
    assert str(model).startswith("prediction = S*V/(K + S)\n  K = (")
    pd.testing.assert_frame_equal(loaded.constants_, model.constants_)
    np.testing.assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("a*T", {}, "none of the features"),
        ("a*S", {"initial": {"b": 1}}, "initial has"),
        ("a*S", {"initial": {"a": "1"}}, "initial"),
        ("S + a - a", {}, "cancel"),
        ("a*log(-S)", {}, "undefined on some row"),
        ("S.real", {}, "not allowed"),
    ],
)
def test_errors_name_the_cause(formula, options, message):
    with pytest.raises(ValueError, match=message):
        kst.fit_formula(formula, X, y, **options)
