import copy
from random import Random

import numpy as np
import pytest
import sympy

import deap_kst as kst
from deap_kst.primitives.library import SIN
from deap_kst.trees.edges import apply, constant, plain, power, product_of, sum_of

X = np.random.default_rng(0).uniform(0.5, 2, (64, 3))
A, B, C = X.T
LIMITS = kst.Limits(kst.default_primitives(3))
RATIO = product_of(plain(0), power(plain(1), -1.0)).weighted(1.0)


def generate_children(mutate, parent, evaluator, count):
    guide = kst.Guide(evaluator, LIMITS, rng=Random(0))
    return [mutate(copy.deepcopy(parent), guide)[0] for _ in range(count)]


@pytest.mark.parametrize(
    ("mutate", "y"),
    [
        (kst.mutWrap, np.tanh(A / B)),
        (kst.mutReplace, A * C),
        (kst.mutMultiply, A / B * C),
    ],
)
def test_one_mutation_reaches_the_ground_truth(fit_tree, mutate, y):
    parent, evaluator = fit_tree(RATIO, X, y)
    errors = (evaluator(child)[0] for child in generate_children(mutate, parent, evaluator, 200))
    assert parent.fitness.values[0] > 1e-3 and any(error < 1e-12 for error in errors)


def test_prune_removes_an_edge_or_a_primitive(fit_tree):
    sine = apply(SIN, plain(1))
    parent, evaluator = fit_tree(sum_of(plain(0).scaled(1), sine.scaled(1)), X, A + np.sin(B))
    children = generate_children(kst.mutPrune, parent, evaluator, 20)
    formulas = [child.sympy() for child in children]
    kinds = {(str(sorted(map(str, f.free_symbols))), f.has(sympy.sin)) for f in formulas}
    assert kinds == {("['x0']", False), ("['x1']", True), ("['x0', 'x1']", False)}


def test_rewrite_changes_the_structure_and_keeps_the_function(fit_tree):
    edge = product_of(plain(0), sum_of(plain(1).scaled(2), plain(2)))
    parent, evaluator = fit_tree(edge, X, A * (2 * B + C))
    children = generate_children(kst.mutRewrite, parent, evaluator, 10)
    assert any(child.sympy() == parent.sympy().expand() != parent.sympy() for child in children)
    for child in children:
        np.testing.assert_allclose(child.predict(X), parent.predict(X))


def test_a_high_power_becomes_the_exponential_that_it_approximates(fit_tree):
    high = power(sum_of(plain(0).weighted(0.01), constant(1.0)), 100.0).weighted(1.0)
    tree, evaluator = fit_tree(high, X, np.exp(A))
    kst.mutExponential(tree, kst.Guide(evaluator, LIMITS))
    assert evaluator(tree)[0] <= evaluator.data.resolution
