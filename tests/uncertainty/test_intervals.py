"""Prediction intervals, against closed forms and the true noise."""

import re

import numpy as np
import pytest
from scipy import optimize, stats

import deap_kst as kst
from deap_kst.objectives.dataset import Dataset
from deap_kst.uncertainty.estimation import estimate_uncertainty
from deap_kst.uncertainty.intervals import compute_prediction_std


def test_the_formulas_own_band_is_that_of_linear_regression(build_model):
    x, new = np.linspace(1, 3, 12), np.array([2.0, 3.0, 30.0])
    y = 2 * x + np.random.default_rng(0).normal(0, 0.3, 12)
    model = build_model(["1.0*x0 + 1.0"], x[:, None], y)
    line = np.poly1d(np.polyfit(x, y, 1))
    leverages = 1 / 12 + (new - x.mean()) ** 2 / (12 * x.var())
    half_widths = stats.t.ppf(0.975, 10) * np.sqrt(np.sum((y - line(x)) ** 2) / 10 * leverages)
    expected = line(new)[:, None] + np.outer(half_widths, [-1, 1])
    np.testing.assert_allclose(model.predict_interval(new[:, None], 0.95, sigma=0), expected, 1e-6)
    widths = np.diff(model.predict_interval(new[:, None])).ravel()
    np.testing.assert_allclose(widths / widths[0], np.sqrt((1 + leverages) / (13 / 12)), 1e-6)


def test_leave_one_out_loss_equals_refitting(build_model):
    x, y = np.random.default_rng(0).normal(size=(2, 9))
    errors = [
        y[i] - np.polyval(np.polyfit(np.delete(x, i), np.delete(y, i), 1), x[i]) for i in range(9)
    ]
    (candidate,) = build_model(["1.0*x0 + 1.0"], x[:, None], y).fronts_[0].candidates
    assert candidate.uncertainty.leave_one_out_loss == pytest.approx(np.mean(np.square(errors)))


@pytest.mark.parametrize(
    ("loss", "draw"),
    [
        ("multiplicative", lambda rng, mean: mean * rng.lognormal(0, 0.2, mean.shape)),
        ("poisson", lambda rng, mean: rng.poisson(mean)),
        ("squared", lambda rng, mean: mean + rng.standard_t(1.5, mean.shape)),
        ("absolute", lambda rng, mean: mean + rng.laplace(size=mean.shape)),
    ],
)
def test_covers_small_and_large_values_alike(build_model, loss, draw):
    rng = np.random.default_rng(0)
    X = rng.uniform(2, 20, (4000, 1))
    model = build_model(["4.0*x0**2"], X, draw(rng, 5 * X[:, 0] ** 2), loss)
    y, (lower, upper) = draw(rng, 5 * X[:, 0] ** 2), model.predict_interval(X).T
    for half in X[:, 0] < 11, X[:, 0] >= 11:
        assert ((lower <= y) & (y <= upper))[half].mean() == pytest.approx(0.9, abs=0.025)


def test_errors_allow_for_a_wrongly_selected_noise_model():
    x = np.geomspace(1, 30, 200)
    y = 2 * x * np.random.default_rng(0).normal(1, 0.05, 200)
    tree, data = kst.parse_tree(f"{x @ y / (x @ x)}*x0"), Dataset(x[:, None], y, None, "squared")
    expected = 2 * 0.05 * np.linalg.norm(x**2) / (x @ x)
    stated, selected = (
        abs(estimate_uncertainty(tree, data, 200, is_noise_selected=flag).covariance_root.item())
        for flag in (False, True)
    )
    assert stated < 0.7 * expected
    assert selected == pytest.approx(expected, rel=0.1)


def test_nearly_redundant_constants_do_not_widen_the_band():
    x = np.linspace(0, 1, 50)[:, None]
    tree = kst.parse_tree("7.0e8*exp(-(0.05*x0 + 4.5)**2) + 1.0*x0")
    y = tree.predict(x) + np.random.default_rng(0).normal(0, 1, 50)
    uncertainty = estimate_uncertainty(tree, Dataset(x, y, None, "squared"), 50)
    leverages = (compute_prediction_std(tree, uncertainty, x) / uncertainty.noise_std) ** 2
    assert leverages.sum() == pytest.approx(4, rel=0.01)


def test_a_rival_widens_the_interval_where_it_disagrees(build_model):
    X, new = np.linspace(0.1, 0.3, 15)[:, None], np.array([[0.2], [2.0]])
    y = X[:, 0] + np.random.default_rng(0).normal(0, 0.01, 15)
    formulas = ["1.0*x0", "1.0*sin(x0)"]
    alone = np.array([build_model([each], X, y).predict_interval(new) for each in formulas])
    mixture = build_model(formulas, X, y).predict_interval(new)
    np.testing.assert_allclose(mixture[0], alone[0, 0], rtol=0.01)
    components = stats.norm(alone[:, 1].mean(axis=1), np.diff(alone[:, 1]).ravel() / 3.28971)
    expected = [
        optimize.brentq(lambda v, p=p: components.cdf(v).mean() - p, 0, 9) for p in (0.05, 0.95)
    ]
    np.testing.assert_allclose(mixture[1], expected, rtol=1e-4)


def test_undefined_rows_and_bad_arguments(build_model):
    X = np.arange(1.0, 7)[:, None]
    model = build_model(["1.0*log(x0)", "1.0*x0"], X, np.sqrt(X[:, 0]))
    assert np.isnan(model.predict_interval([[-1.0], [2.0]])).tolist() == [[True] * 2, [False] * 2]
    with pytest.raises(ValueError, match="coverage must be"):
        model.predict_interval(X, 90)
    with pytest.raises(ValueError, match="sigma needs one value or 6"):
        model.predict_interval(X, sigma=[1, 2])
    with pytest.raises(ValueError, match="as many constants as training rows"):
        build_model(["1.0*x0 + 1.0"], X[:2], X[:2, 0] ** 2).predict_interval(X)


def test_a_damaged_covariance_is_refused(build_model, tmp_path):
    X, path = np.arange(1.0, 7)[:, None], tmp_path / "model.json"
    build_model(["1.0*x0"], X, np.sqrt(X[:, 0])).save(path)
    path.write_text(re.sub(r'"covariance_root":[\s\[]+', r"\g<0>1,", path.read_text()))
    with pytest.raises(kst.ModelFileError, match="uncertainty"):
        kst.load(path)


def test_plots_draw_the_band_and_the_standardised_residuals(build_model, example_directory):
    X = np.linspace(1, 3, 30)[:, None]
    y = 2 * X[:, 0] + np.random.default_rng(0).normal(0, 0.3, 30)
    model = build_model(["1.0*x0"], X, y)
    outline = kst.plot_interval(model, X, y).collections[0].get_paths()[0].vertices
    distances = np.abs(model.predict_interval(outline[:, :1]) - outline[:, 1:]).min(axis=1)
    assert distances.max() < 1e-9
    residuals = kst.plot_residuals(model, X, y)[0].collections[0].get_offsets()[:, 1]
    assert np.sum(residuals**2) == pytest.approx(29)
