"""Each noise model against SciPy's densities and optimisers."""

import numpy as np
import pytest
from scipy import optimize, stats

import deap_kst as kst
from deap_kst.objectives.dataset import Dataset
from deap_kst.objectives.sample_size import compute_effective_sample_size

RNG = np.random.default_rng(0)
X = RNG.uniform(1, 9, (80, 1))
MEANS = 3 * X[:, 0] + 2
Y = RNG.poisson(MEANS) + 1.0
SIGNS = RNG.choice([-1, 1], 80)


def compute_heavy_tailed_density(y, mean, _):
    return 0.99 * stats.norm.pdf(y, mean, 1.5) + 0.01 / 40


DENSITIES = {
    kst.Gaussian(): lambda y, mean, loss: stats.norm.pdf(y, mean, loss**0.5),
    kst.Multiplicative(1e-9): lambda y, mean, loss: stats.lognorm.pdf(y, loss**0.5, scale=mean),
    kst.Mixed(5.0): lambda y, mean, loss: stats.johnsonsu.pdf(
        y, -np.arcsinh(mean / 5) / loss**0.5, loss**-0.5, scale=5
    ),
    kst.HeavyTailed(1.5, 40.0): compute_heavy_tailed_density,
    kst.Poisson(): lambda y, mean, _: stats.poisson.pmf(y, mean),
}


@pytest.mark.parametrize("likelihood", DENSITIES, ids=str)
def test_the_code_length_is_the_negative_log_density(likelihood):
    data = Dataset(X, Y, None, likelihood)
    loss = data.compute_loss(MEANS)
    expected = -np.log(DENSITIES[likelihood](Y, MEANS, loss)).mean()
    assert data.likelihood.compute_code_length(Y, data.weights, loss) == pytest.approx(expected)


@pytest.mark.parametrize(
    "likelihood", [*DENSITIES, kst.Absolute(), kst.Huber(), kst.Relative()], ids=str
)
def test_compiled_training_reaches_the_minimum_of_the_loss(likelihood):
    evaluator = kst.LamarckianEvaluator(X, Y, loss=likelihood, steps=300, tolerance=1e-12)
    (loss,) = evaluator(kst.parse_tree("3.1*x0 + 2.5", ["x0"]))
    expected = optimize.minimize(
        lambda p: evaluator.data.compute_loss(p[0] * X[:, 0] + p[1]),
        [3.1, 2.5],
        method="Nelder-Mead",
    )
    assert 0.99 * expected.fun < loss < 1.0001 * expected.fun


def test_the_multiplicative_loss_is_the_squared_log_ratio_for_either_sign():
    likelihood = kst.Multiplicative(1e-9)
    row_losses = likelihood.compute_row_losses(SIGNS * Y, SIGNS * MEANS)
    np.testing.assert_allclose(row_losses, np.log(Y / MEANS) ** 2, atol=1e-12)
    assert (likelihood.compute_row_losses(Y, -Y) > 1000).all()


def test_the_effective_sample_size_respects_weights_and_copies():
    y = RNG.normal(size=80)
    assert compute_effective_sample_size(X, y) == 80
    weights = np.r_[np.ones(5), np.full(75, 1e-9)]
    assert compute_effective_sample_size(X, y, weights) == pytest.approx(5)
    assert compute_effective_sample_size(np.tile(X, (20, 1)), np.tile(y, 20)) == pytest.approx(80)
    coins = RNG.integers(2, size=(1000, 3))
    assert compute_effective_sample_size(coins[:, :2], coins[:, 2]) > 900


def test_a_cosine_is_as_short_as_a_sine():
    sine, cosine, shifted = (
        kst.StructurePrior().compute_code_length(kst.parse_tree(text, ["x"]).root, 1)
        for text in ("sin(1.3*x)", "cos(1.3*x)", "sin(1.3*x + 0.4)")
    )
    assert sine == cosine < shifted
