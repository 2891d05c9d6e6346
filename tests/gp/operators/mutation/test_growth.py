import copy
from random import Random

import numpy as np
import pytest

import deap_kst as kst
from deap_kst.trees.edges import plain, power, product_of

X = np.random.default_rng(0).uniform(0.5, 2, (64, 3))
A, B, C = X.T
LIMITS = kst.Limits(kst.default_primitives(3))
RATIO = product_of(plain(0), power(plain(1), -1.0)).weighted(1.0)


@pytest.mark.parametrize(
    "grow",
    [
        kst.mutAddTerm,
        kst.mutAddFactor,
        kst.mutAddPower,
        kst.mutAddPlane,
        kst.mutPowerLaw,
        kst.mutRelease,
    ],
)
def test_growth_is_neutral_and_lowers_the_trained_error(fit_tree, grow):
    parent, evaluator = fit_tree(RATIO, X, A**1.3 / B * C + np.sin(C))
    guide, errors = kst.Guide(evaluator, LIMITS, rng=Random(0)), []
    for _ in range(20):
        (child,) = grow(copy.deepcopy(parent), guide)
        np.testing.assert_allclose(child.predict(X), parent.predict(X), rtol=1e-9)
        errors.append(evaluator(child)[0])
    assert min(errors) < 0.99 * parent.fitness.values[0]


def test_tree_is_unchanged_if_no_term_reaches_least_gain(fit_tree):
    parent, evaluator = fit_tree(RATIO, X, A / B + np.random.default_rng(1).normal(0, 0.1, 64))
    for least_gain, changed_count in (0.0, 10), (0.1, 0):
        guide = kst.Guide(evaluator, LIMITS, rng=Random(0), least_gain=least_gain)
        children = [kst.mutAddTerm(copy.deepcopy(parent), guide)[0] for _ in range(10)]
        assert sum(child != parent for child in children) == changed_count
