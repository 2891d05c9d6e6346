import numpy as np
import pytest

from deap_kst.preprocessing.row_sampler import RowSampler

RNG = np.random.default_rng(0)
WEIGHTS, LOSSES = RNG.lognormal(0, 1.5, 500), RNG.pareto(0.8, 500)


def test_weighted_sums_are_unbiased():
    estimates = []
    for seed in range(600):
        sampler = RowSampler(WEIGHTS, seed)
        sampler.include_missed_rows(LOSSES, RowSampler(WEIGHTS, 0).draw_sample(1))
        indices, weights = sampler.draw_sample(50)
        estimates.append([weights.sum(), weights @ LOSSES[indices]])
    standard_errors = np.std(estimates, axis=0) / np.sqrt(len(estimates))
    errors = np.mean(estimates, axis=0) - [WEIGHTS.sum(), WEIGHTS @ LOSSES]
    assert (np.abs(errors) < 4 * standard_errors).all()


def test_gaussian_residuals_leave_a_uniform_sample_unchanged():
    sampler = RowSampler(np.ones(100_000), 0)
    sample = sampler.draw_sample(1000)
    assert not sampler.include_missed_rows(RNG.normal(size=100_000) ** 2, sample)
    assert not sampler.include_missed_rows(np.zeros(100_000), sample)
    assert (len(sample.indices), np.ptp(sample.weights)) == (1000, 0)
    assert set(sample.indices) < set(sampler.draw_sample(2000).indices)


@pytest.mark.parametrize("loss", [1e6, 1e308, np.inf, np.nan])
def test_a_missed_row_enters_with_its_own_weight_and_stays(loss):
    sampler, losses = RowSampler(np.ones(100_000), 0), np.ones(100_000)
    for row in 7, 8:
        losses = np.where(np.arange(len(losses)) // 2 == row, loss, 1.0)
        assert sampler.include_missed_rows(losses, sampler.draw_sample(1000))
    sample = sampler.draw_sample(1000)
    assert sample.weights[np.isin(sample.indices, [14, 15, 16, 17])].tolist() == [1] * 4
    assert not sampler.include_missed_rows(losses, sample)
