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
    ("kind", "y"),
    [
        (kst.Symbol.ADD, A / B + np.log(C)),
        (kst.Symbol.MULTIPLY, A / B * np.cos(3 * C)),
        (kst.Symbol.REPLACE, A * np.exp(-B)),
        (kst.Symbol.WRAP, np.tanh(A / B)),
    ],
)
def test_each_kind_of_graft_recovers_the_ground_truth(fit_tree, kind, y):
    parent, evaluator = fit_tree(RATIO, X, y)
    guide = kst.Guide(evaluator, LIMITS, rng=Random(0))
    (child,) = kst.mutGraft(parent, guide, kst.Grammar(guide), kind, entrants=5000)
    evaluator(child)
    np.testing.assert_allclose(child.predict(X), y, atol=1e-8)


def test_primitives_with_many_parameters_give_valid_trees(random_trees, positive_rows):
    evaluator = kst.LamarckianEvaluator(positive_rows, positive_rows.sum(axis=1) ** 2)
    pset = kst.PrimitiveSet(["power", "sin", kst.polynomial(50)], 3)
    guide = kst.Guide(evaluator, kst.Limits(pset), rng=Random(0))
    grammar = kst.Grammar(guide)
    for tree, kind in zip(
        copy.deepcopy(random_trees),
        [kst.Symbol[name] for name in kst.SearchConfig().graft_weights] * 5,
        strict=False,
    ):
        (child,) = kst.mutGraft(tree, guide, grammar, kind, entrants=16)
        assert np.isfinite(child.numbers).all() and set(child.features) <= {0, 1, 2}
