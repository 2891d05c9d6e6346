"""Estimates for expensive models, against the values on every row."""

import autograd.numpy as anp
import numpy as np
import pytest
from scipy.special import expit

from vtf.minibatches import MinibatchSampler
from vtf.sampling import draw_sample


def test_weighted_sum_is_unbiased_and_reports_its_variance(rng):
    terms = rng.lognormal(0, 2, 200)
    samples = [draw_sample(terms * np.linspace(0, 2, 200), 40, rng) for _ in range(1000)]
    sums, variances = np.sum(
        [np.sum(s.weight_terms(terms[s.indices]), 1)[None] for s in samples], 1
    ).T
    assert np.mean([len(sample.indices) for sample in samples]) == pytest.approx(40, abs=1)
    assert sums.mean() == pytest.approx(terms.sum(), abs=4 * sums.std() / np.sqrt(1000))
    assert variances.mean() == pytest.approx(sums.var(), rel=0.25)


def test_shortened_minibatches_are_unbiased_and_hardly_noisier(rng):
    derivatives = rng.lognormal(0, 2, 100)
    sampler = MinibatchSampler(100, 32, max_rows=0, rng=rng)
    sampler.record_derivatives(np.arange(100), derivatives)
    rows, weights = sampler.draw_rows(4000)
    means, uniform_error = (derivatives[rows] * weights).sum(axis=1), derivatives.std() / 32**0.5
    assert rows.shape[1] < 20
    assert means.mean() == pytest.approx(derivatives.mean(), abs=4 * uniform_error / 4000**0.5)
    assert means.std() < 1.1 * uniform_error


def test_subsampled_fit_agrees_with_the_exact_one_on_far_fewer_rows(rng, explain, monkeypatch):
    monkeypatch.setattr("vtf.objective._SAMPLE_BYTES", 0)  # Every model counts as expensive.
    X, row_counts = rng.normal(size=(1500, 40)), []
    slopes = np.r_[8, 6, 4, np.full(37, 0.2)]

    def predict(X):
        row_counts[-1] += len(X)
        return anp.dot(anp.tanh(X / 2), 2 * slopes)

    y = rng.random(1500) < expit(np.tanh(X / 2) @ (2 * slopes))
    results = []
    for subsample in (False, True):
        row_counts.append(0)
        results.append(explain(predict, X, y, n_masks=16, subsample=subsample))
    exact, sampled = (result.scores_ for result in results)

    assert row_counts[1] < 0.5 * row_counts[0]
    assert (exact["removal_loss_se"] == 0).all()
    errors = abs(sampled["removal_loss"] - exact["removal_loss"])
    assert (errors <= 4 * sampled["removal_loss_se"] + 1e-5).all()
    np.testing.assert_allclose(sampled["contribution"], exact["contribution"], atol=0.03)
    assert sampled["rank"][:3].tolist() == [1, 2, 3]
    assert sampled["selected"][:3].all()
    result = results[1]
    assert result.selection_excess_ <= result.selection_budget * result.tolerance_
    for mask in result.masks_:
        logits = predict(X.mean(axis=0) + mask * (X - X.mean(axis=0)))
        excess = np.mean(np.logaddexp(0, logits) - y * logits) - result.base_loss_
        assert excess <= result.tolerance_
