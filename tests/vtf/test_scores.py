"""Masks and scores against the closed forms for least squares."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import rel_entr

from vtf.contributions import compute_contributions, solve_on_simplex, solve_with_prior
from vtf.scores import compute_ranking_stability, compute_rvtw


def assert_within_closed_form_bounds(result, X):
    scaled = X * result.model_.coef_
    hessian = scaled.T @ scaled / len(X)
    distance = result.masks_ - 1
    excess = np.einsum("ji,ik,jk->j", distance, hessian, distance)
    np.testing.assert_allclose(result.runs_["loss"] - result.base_loss_, excess, rtol=1e-6)
    assert (excess <= result.tolerance_).all()
    assert (np.abs(distance) <= np.sqrt(result.tolerance_ * np.diag(np.linalg.inv(hessian)))).all()
    assert np.median(excess) > 0.5 * result.tolerance_, "masks must stop on entry"
    assert result.contributions_.sum() == pytest.approx(1)
    assert (result.contributions_ >= 0).all()


@pytest.mark.parametrize("origin", ["mean", 0])
def test_masks_obey_the_rashomon_bounds(origin, planted, explain_linear, rng):
    X = planted[0] @ (np.eye(8) + 0.2 * rng.normal(size=(8, 8))) + 0.5
    result = explain_linear(X, planted[1], origin=origin, absolute_tolerance=0.2)
    assert result.tolerance_ == 0.2
    assert_within_closed_form_bounds(result, X - X.mean(axis=0) if origin == "mean" else X)


def test_boston_obeys_the_rashomon_bounds(data_directory, explain_linear):
    X = pd.read_csv(data_directory / "regression/boston.csv")
    y = X.pop("MEDV")
    result = explain_linear(X, y, n_masks=250)
    assert result.masks_.shape == (250, 13)
    assert_within_closed_form_bounds(result, (X - X.mean()).to_numpy())
    assert set(result.table_["rvtw"].nlargest(3).index) == {"LSTAT", "RM", "PTRATIO"}


def test_scores_follow_their_definitions(planted, explain_linear):
    result = explain_linear(*planted)
    masks = result.masks_
    np.testing.assert_allclose(result.vtf_, np.abs(masks - 1).mean(axis=0))
    np.testing.assert_allclose(result.rvtw_, masks.mean(axis=0) / result.vtf_ / masks.std(axis=0))
    system = result.contribution_system_
    np.testing.assert_allclose(system.mu[:, :3], masks[:, :3] ** 2)
    assert system.rank == system.n_unknowns == 3
    residuals = masks**2 @ result.contributions_ - 1
    assert system.residual == pytest.approx(np.sqrt(np.mean(residuals**2)))


def test_standard_errors_match_the_scatter_between_seeds(planted, explain_linear):
    tables = [explain_linear(*planted, n_masks=32, random_state=i).scores_ for i in range(20)]
    for score in ("vtf", "rvtw", "contribution"):
        scatter = np.std([table[score][:3] for table in tables], axis=0)
        reported = np.mean([table[f"{score}_se"][:3] for table in tables], axis=0)
        assert (np.abs(np.log(reported / scatter)) < np.log(2)).all()


def test_exact_fit_with_irrelevant_and_constant_features(planted, explain_linear):
    X = np.c_[planted[0], np.full(400, 0.1)]
    result = explain_linear(X, X[:, :3] @ [3, -2, 1.5])
    assert np.isfinite(result.table_.astype(float)).all(axis=None)
    assert result.rvtw_[:3].min() > 10 * result.rvtw_[3:].max()
    assert result.rvtw_[-1] == 0
    variance_fractions = np.r_[9, 4, 2.25, np.zeros(6)] / 15.25
    np.testing.assert_allclose(result.contributions_, variance_fractions, atol=0.06)
    assert result.get_support(indices=True).tolist() == [0, 1, 2]


def test_masks_are_invariant_to_units(planted, explain_linear):
    X, y = planted
    plain, rescaled = explain_linear(X, y), explain_linear(X * 50 + 2000, y * 1e-20)
    np.testing.assert_allclose(rescaled.masks_, plain.masks_, atol=1e-6)


@pytest.mark.parametrize("shrinkage", [0, 0.2])
def test_contribution_solvers_agree_with_slsqp(shrinkage, rng):
    mu, prior = rng.uniform(0, 1.5, (12, 5)) * [1, 1, 1, 1, 0.1], rng.dirichlet(np.ones(5))
    expected = minimize(
        lambda c: np.mean((mu @ c - 1) ** 2) + shrinkage * rel_entr(c, prior).sum(),
        prior,
        bounds=[(1e-12, 1)] * 5,
        constraints={"type": "eq", "fun": lambda c: c.sum() - 1},
        tol=1e-12,
    ).x
    fractions = solve_with_prior(mu, prior, shrinkage) if shrinkage else solve_on_simplex(mu)
    np.testing.assert_allclose(fractions, expected, atol=1e-3)


@pytest.mark.parametrize(("sampling_error", "expected_leader"), [(0, 1), (0.02, 0)])
def test_removal_loss_within_its_sampling_error_has_no_contribution(
    sampling_error, expected_leader, rng
):
    # The second curve is flat, so its μ is about 1 although its removal loss is small.
    curves = SimpleNamespace(
        estimate_removal_losses=lambda: (np.array([1, 0.03]), np.array([0, sampling_error])),
        estimate_losses=lambda scale, _: np.array([(1 - scale) ** 2, 0.03]),
    )
    result = compute_contributions(curves, rng.uniform(0.3, 0.4, (8, 2)), 4, 1e-6, 0.05, rng)
    assert result.fractions.argmax() == expected_leader
    assert result.standard_error[1] >= sampling_error / 1.03


def test_weighted_runs_equal_repeated_runs(rng):
    masks, counts = rng.random((4, 6)), np.array([[2, 0, 1, 1], [0, 3, 1, 0]])
    expected = [compute_rvtw(masks.repeat(resample, axis=0)) for resample in counts]
    np.testing.assert_allclose(compute_rvtw(masks, counts / 4), expected)


def test_stability_distinguishes_a_ranking_from_noise(rng):
    noise = rng.normal(0, 0.05, (64, 40))
    assert compute_ranking_stability(noise + np.linspace(0.1, 1, 40)) > 0.98
    assert compute_ranking_stability(noise + 0.5) < 0.5


def test_rounds_stop_once_the_ranking_is_stable(planted, explain_linear):
    clear = explain_linear(*planted)
    assert clear.stability_ >= 0.98
    assert len(clear.masks_) < 256
    symmetric = np.vstack([np.eye(20), -np.eye(20)])
    tied = explain_linear(symmetric, symmetric.sum(axis=1), max_masks=70)
    assert len(tied.masks_) == 70
