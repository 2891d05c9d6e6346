import copy
from random import Random

import numpy as np
import pytest

import deap_kst as kst
from deap_kst.trees.edges import constant

X = np.random.default_rng(0).uniform(0.5, 2, (128, 4))
A, B, C, D = X.T


def is_solved(y, rows=X, **limits):
    evaluator = kst.LamarckianEvaluator(rows, y, multi_objective=True)
    guide = kst.Guide(evaluator, kst.Limits(kst.default_primitives(4), **limits), rng=Random(0))
    parent = kst.Individual([constant(1.0)])
    children = (kst.mutSolve(copy.deepcopy(parent), guide)[0] for _ in range(300))
    return any(np.allclose(child.predict(rows), y, rtol=1e-9, atol=0) for child in children)


@pytest.mark.parametrize(
    "y",
    [
        A * np.exp(-B) + np.log(C) - 2 * np.cos(D),
        (A * B + C) / (A**2 + 3 * D),
        -np.sqrt(A**2 + B * C),
        np.log(A * B + D),
        np.tanh(A - B * C / 2),
        A * np.cos(B - C) + D,
    ],
)
def test_ground_truth_is_recovered_without_training(y):
    assert is_solved(y)


def test_units_recover_the_ground_truth_of_rescaled_data():
    y = np.log(np.exp(A) + B * np.sin(C)) / 7
    assert is_solved(y, X / 3, units=[3] * 4, target_unit=7)


@pytest.mark.parametrize("y", [np.zeros(128), np.ones(128), 1e100 * A, (A > 1) * 1.0])
def test_degenerate_targets_give_valid_trees(y):
    evaluator = kst.LamarckianEvaluator(X, y)
    guide = kst.Guide(evaluator, kst.Limits(kst.default_primitives(4)), rng=Random(0))
    for _ in range(10):
        (child,) = kst.mutSolve(kst.Individual([constant(1.0)]), guide)
        assert not np.isnan(evaluator(child)[0])
