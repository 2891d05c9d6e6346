from random import Random

import numpy as np
import pytest

from deap_kst.gp.candidates.stepwise import StepwiseRegression, Term

X = np.random.default_rng(0).uniform(0.5, 2, (128, 4))
A, B, C, D = X.T
BASIS = np.array([A, B, C, D, np.sqrt(A), np.sin(B), np.exp(C), 1 / D])
SCALES = np.linspace(0.5, 1.5, len(X))


def list_fits(y, is_ratio=False):
    return list(StepwiseRegression(BASIS, np.full(len(BASIS), 0.1), y, SCALES, is_ratio, Random(0)))


def test_every_step_is_weighted_least_squares_on_its_terms():
    y = np.tanh(A * B - C) + np.log(D)
    steps = list_fits(y)
    for fit in steps:
        columns = np.array([BASIS[list(term.factors)].prod(axis=0) for term in fit.coefficients])
        solution, (loss,), *_ = np.linalg.lstsq((columns * SCALES).T, y * SCALES)
        np.testing.assert_allclose(list(fit.coefficients.values()), solution, rtol=1e-6)
        variance = (SCALES**2 * (y - np.average(y, weights=SCALES**2)) ** 2).sum()
        assert fit.loss == pytest.approx(loss / variance)
    assert steps[-1].loss < steps[0].loss / 10


def test_true_terms_replace_correlated_ones():
    coefficients = list_fits(3 * A * np.sin(B) - 0.5 * np.exp(C) / D + 2)[-1].coefficients
    assert coefficients == pytest.approx({Term(()): 2, Term((0, 5)): 3, Term((6, 7)): -0.5})


def test_a_denominator_needs_no_constant_term():
    coefficients = list_fits(A / (B + 2 * C), is_ratio=True)[-1].coefficients
    ratios = {term: value / coefficients[Term((0,))] for term, value in coefficients.items()}
    expected = {Term(()): 0, Term((0,)): 1, Term((), True): 0, Term((1,), True): 1}
    assert ratios == pytest.approx(expected | {Term((2,), True): 2}, abs=1e-9)


def test_a_smooth_curve_is_not_fitted_to_rounding_error():
    x = np.linspace(1, 2, 128)
    basis = np.array([x, 1 / x, np.sqrt(x)])
    steps = StepwiseRegression(basis, np.zeros(3), np.exp(np.sin(x)), np.ones(128), True, Random(0))
    assert 1e-22 < min(fit.loss for fit in steps) < 1e-9
