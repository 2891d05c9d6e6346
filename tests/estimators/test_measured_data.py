"""Small, noisy tables: the right formula, noise model and constants."""

import os
from pathlib import Path

import autograd.numpy as anp
import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.integrate import solve_ivp

import deap_kst as kst

SEEDS = range(int(os.environ.get("DEAP_KST_SEEDS", 1)))
x0, x1 = sympy.symbols("x0 x1")


def fit(X, y, seed=0, n_rounds=1, fit_arguments=None, **parameters):
    model = kst.KSTRegressor(n_rounds=n_rounds, random_state=seed, **parameters)
    return model.fit(np.reshape(X, (len(y), -1)), y, **fit_arguments or {})


def read_small_table(name):
    path = Path(os.environ.get("DEAP_KST_DATA", "")) / "small" / name
    if not path.exists():
        pytest.skip("DEAP_KST_DATA has no small tables")
    return pd.read_csv(path)


@pytest.mark.parametrize("seed", SEEDS)
def test_free_fall_has_its_least_squares_constant(seed):
    t = np.linspace(0.2, 1.5, 10)
    y = 4.905 * t**2 + np.random.default_rng(seed).normal(0, 0.15, 10)
    model = fit(t, y, seed)
    assert float(model.sympy() / x0**2) == pytest.approx(y @ t**2 / (t**4).sum(), rel=1e-7)
    assert model.loss_.name == "squared"
    assert model.front_.support.sum() == pytest.approx(1)
    assert model.front_.chosen[model.front_.description_length.idxmin()]


def test_keplers_six_planets_give_a_power_law():
    table = read_small_table("kepler.csv")
    _, exponent = fit(table.a.to_numpy(), table.period).sympy().as_coeff_exponent(x0)
    assert float(exponent) == pytest.approx(1.5, abs=0.01)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_rough_power_law_is_fitted_in_any_row_order(seed):
    table = read_small_table("power_law_22.csv").sample(frac=1, random_state=seed)
    X = table[["d", "N"]].to_numpy()
    assert fit(X, table.y, seed, n_rounds=2).score(X, table.y) > 0.95


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("copy_count", [1, 20])
def test_pure_noise_gives_a_constant_however_often_its_rows_repeat(seed, copy_count):
    rows = np.tile(np.random.default_rng(seed).normal(size=(30, 6)), (copy_count, 1))
    assert fit(rows[:, :5], rows[:, 5], seed).sympy().is_number


def test_repeated_rows_of_discrete_features_are_evidence():
    X = np.random.default_rng(0).integers(2, size=(200, 2)).astype(float)
    y = 3.0 * (X[:, 0] != X[:, 1]) + 1
    np.testing.assert_allclose(fit(X, y).predict(X), y, atol=1e-6)


@pytest.mark.parametrize("seed", SEEDS)
def test_small_terms_of_an_exact_law_over_six_decades_are_kept(seed):
    x = 10 ** np.random.default_rng(seed).uniform(-1, 5, 100)
    assert sympy.expand(fit(x, x**4 + x + 5, seed, n_rounds=7).sympy()) == x0**4 + x0 + 5


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("noise", [0, 0.05])
def test_sentinel_targets_are_named_as_outliers(seed, noise, tmp_path):
    rng = np.random.default_rng(seed)
    X, rows = rng.uniform(1, 3, (300, 2)), np.sort(rng.choice(300, 10, replace=False))
    y = 2.7 * X[:, 0] ** 2 / X[:, 1] + rng.normal(0, noise, 300)
    y[rows] = -999
    weights = (np.arange(300) != rows[0] - 1) * 1.0
    fit(X, y, seed, n_rounds=2, fit_arguments={"sample_weight": weights}).save(tmp_path / "m.json")
    model = kst.load(tmp_path / "m.json")
    assert float(model.sympy() / (x0**2 / x1)) == pytest.approx(2.7, rel=noise / 10 + 1e-9)
    assert model.loss_.name == "heavy_tailed"
    assert model.outliers_.tolist() == rows[weights[rows] > 0].tolist()


@pytest.mark.parametrize("seed", SEEDS)
def test_finite_differences_along_an_orbit_give_the_three_terms(seed):
    times = np.arange(0, 20, 0.02)
    x, v = solve_ivp(
        lambda _, s: (s[1], -s[0] + s[1] - s[0] ** 2 * s[1]),
        (0, 20),
        (0.5, 0),
        t_eval=times,
        rtol=1e-9,
    ).y
    model = fit(np.c_[x, v][1:-1], -np.gradient(v, times)[1:-1], seed, n_rounds=3)
    terms = sympy.expand(model.sympy()).as_coefficients_dict()
    assert terms == pytest.approx({x0: 1, x1: -1, x0**2 * x1: 1}, abs=0.01)


def test_multiplicative_noise_is_identified_and_the_formula_is_the_mean():
    rng = np.random.default_rng(0)
    x = 10 ** rng.uniform(0, 3, 400) * rng.choice([-1, 1], 400)
    y = 2 * x**3 * rng.lognormal(-(0.5**2) / 2, 0.5, 400)
    model = fit(x, y)
    assert model.loss_.name == "multiplicative"
    assert float(model.sympy() / x0**3) == pytest.approx(np.mean(y / x**3), rel=1e-4)


def test_counts_are_identified_as_poisson():
    t = np.linspace(0, 10, 150)
    model = fit(t, np.random.default_rng(0).poisson(60 * np.exp(-0.6 * t)))
    assert model.loss_.name == "poisson"
    np.testing.assert_allclose(model.predict(t[:, None]), 60 * np.exp(-0.6 * t), rtol=0.25)


def test_known_errors_weight_the_fit_and_give_chi_squared(tmp_path):
    x, sigma = np.linspace(1, 5, 12), np.geomspace(0.01, 1, 12)
    y = 3.3 * x + np.random.default_rng(0).normal(0, sigma)
    fit(x, y, fit_arguments={"sigma": sigma}).save(tmp_path / "model.json")
    model = kst.load(tmp_path / "model.json")
    (slope,), (chi_squared,), *_ = np.linalg.lstsq((x / sigma)[:, None], y / sigma)
    assert float(model.sympy() / x0) == pytest.approx(slope)
    assert model.chi_squared_ == pytest.approx(chi_squared)


@pytest.mark.parametrize(
    ("sigma", "loss", "message"),
    [([1, 0, 1], "auto", "row 1 has 0"), ([1, 1], "auto", "shape"), (1, "huber", "sigma needs")],
)
def test_invalid_errors_are_refused(sigma, loss, message):
    with pytest.raises(ValueError, match=message):
        fit([1, 2, 3], [1, 2, 4], loss=loss, fit_arguments={"sigma": sigma})


def test_a_users_loss_is_minimised_in_the_users_units(tmp_path):
    def compute_pinball_loss(y, prediction):
        return anp.maximum(0.9 * (y - prediction), 0.1 * (prediction - y))

    rng = np.random.default_rng(0)
    x = rng.uniform(1, 5, 60)
    y = 300 * x + rng.normal(0, 30, 60)
    model = fit(x, y, loss=compute_pinball_loss, max_complexity=9, n_islands=1)
    predictions = model.predict(x[:, None])
    assert np.mean(predictions >= y) == pytest.approx(0.9, abs=0.05)
    loss = model.front_.loss[model.front_.chosen].item()
    assert loss == pytest.approx(compute_pinball_loss(y, predictions).mean())
    model.save(tmp_path / "model.json")
    np.testing.assert_array_equal(
        kst.load(tmp_path / "model.json").predict(x[:, None]), predictions
    )


def test_targets_that_underflow_are_not_taken_for_multiplicative_noise():
    X = np.random.default_rng(0).uniform(0.2, 2, (200, 3))
    y = np.exp(-((X[:, 2] + X[:, 0] ** 2 / X[:, 1] ** 2) ** 2) / 4)
    assert y.min() < 1e-40
    model = fit(X, y, max_complexity=6)  # too short for the law
    assert model.score(X, y) >= 0


def test_an_exact_phase_is_written_with_its_integer():
    x = np.linspace(0, 6, 50)
    assert fit(x, np.cos(x + 1)).sympy() == sympy.cos(x0 + 1)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_law_of_a_ratio_and_an_angle_is_found_among_five_features(seed):
    def compute_potential(X):
        charge, permittivity, near, far, angle = X.T
        return charge / permittivity / np.sqrt(near**2 + far**2 - 2 * near * far * np.cos(angle))

    rng = np.random.default_rng(seed)
    X, X_new = rng.uniform([1, 1, 1, 4, 0], [4, 4, 3, 7, 6], (2, 300, 5))
    model = fit(X, compute_potential(X) * rng.normal(1, 0.005, 300), seed, n_rounds=None)
    X_new[:, 4] += 20
    np.testing.assert_allclose(model.predict(X_new), compute_potential(X_new), rtol=0.1)
