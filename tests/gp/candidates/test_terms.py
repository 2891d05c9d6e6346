from functools import partial
from random import Random

import numpy as np
import pytest

import deap_kst as kst
from deap_kst.trees.edges import constant, plain, power, product_of, sum_of
from deap_kst.trees.sites import Site

X = np.random.default_rng(0).uniform(0.5, 2, (64, 3))
A, B, C = X.T
LIMITS = kst.Limits(kst.default_primitives(3))
RATIO = product_of(plain(0), power(plain(1), -1.0)).weighted(1.0)


def test_screened_gains_are_those_of_least_squares(fit_tree):
    rng = np.random.default_rng(2)
    rows = rng.uniform(0.5, 2, (1024, 3))
    y = rows @ [1, 2, 3] + np.sin(2 * rows[:, 0]) * rows[:, 1]
    line = sum_of(*(plain(j).weighted(1.0) for j in range(3)))
    parent, evaluator = fit_tree(line, rows, y)
    terms = np.sin(rng.normal(size=(100, 3)) @ rows.T)
    terms[57] = np.sin(2 * rows[:, 0])
    sites = np.array([np.ones(1024), rows[:, 1]])

    def compute_loss(*columns):
        design = np.column_stack([rows, *columns])
        return np.mean((y - design @ np.linalg.lstsq(design, y)[0]) ** 2)

    tree = kst.Guide(evaluator, LIMITS).linearise(parent)
    for site in range(2):
        gains = tree.gains(sites * tree.slopes[0, 0], [site], terms)
        expected = [
            compute_loss(sites[site]) - compute_loss(sites[site], sites[site] * term)
            for term in terms
        ]
        np.testing.assert_allclose(gains, expected, rtol=1e-3, atol=1e-7)
    assert gains.argmax() == 57


@pytest.mark.parametrize("kind", ["terms", "wrappers", "logarithms"])
def test_screened_terms_have_the_values_of_their_edges(fit_tree, kind):
    parent, evaluator = fit_tree(RATIO, X, A / B + C)
    outer, compared_count = np.log if kind == "logarithms" else np.positive, 0
    for seed in range(12):
        guide = kst.Guide(evaluator, LIMITS, rng=Random(seed))
        sampler, tree = guide.term_sampler, guide.linearise(parent)
        terms = {
            "terms": partial(sampler.draw, tree, 3),
            "wrappers": partial(sampler.draw_wrappers, tree, Site(seed % 2, 1)),
            "logarithms": partial(sampler.draw_logarithms, tree),
        }[kind]()
        values = terms.compute_values()
        for index in np.flatnonzero(np.isfinite(values).all(axis=1))[::5]:
            expected = outer(kst.KSTTree([terms.build(index)]).predict(X))
            np.testing.assert_allclose(values[index], expected, rtol=1e-6, atol=1e-8)
            compared_count += 1
    assert compared_count > 50


def test_a_match_is_the_gain_of_a_regression_on_the_residual(fit_tree):
    y = A / B + C
    parent, evaluator = fit_tree(constant(1.0), X, y)
    guide = kst.Guide(evaluator, LIMITS, rng=Random(0))
    tree, sites = guide.linearise(parent), np.array([np.ones_like(A), A])
    terms = guide.term_sampler.draw(tree, 4)
    matches, values = terms.compute_matches(sites), terms.compute_values()

    def compute_loss(*columns):
        return np.linalg.lstsq(np.column_stack(columns), y - y.mean())[1][0] / len(y)

    usable = [i for i, row in enumerate(values) if np.isfinite(row).all() and row.std() > 0.1]
    assert len(usable) > 50
    for site, row in zip(sites, matches, strict=True):
        expected = [compute_loss(site) - compute_loss(site, site * values[term]) for term in usable]
        np.testing.assert_allclose(row[usable], expected, rtol=1e-3, atol=1e-7)
