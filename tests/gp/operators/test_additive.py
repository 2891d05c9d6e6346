"""Sums of small terms, and the readability that they keep."""

from random import Random

import numpy as np
import pytest
import sympy

import deap_kst as kst
from deap_kst.constraints.readability import has_readable_structure
from deap_kst.trees.edges import constant

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 2, (200, 3))
NAMES = ["x0", "x1", "x2"]
LONG_SUM = " + ".join(f"1.5*tanh({k}.5*x0 + 0.3)" for k in range(15))


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("2.5*exp(sin(1.5*x0))", True),
        ("2.5*x0**5", False),
        (LONG_SUM, True),
        (LONG_SUM + " + 0.5", False),
        ("1.5*tanh(2.5*x0 + 0.3) + 1.5*tanh(2.5*x1 + 0.3) + 2.5*exp(sin(1.5*x0 + 0.3))", False),
        ("1.5*tanh(2.5*x0 + 0.3)*tanh(2.5*x1 + 0.3)*tanh(2.5*x2 + 0.3)*sin(3.5*x2 + 0.3)", False),
    ],
)
def test_edges_predict_the_readability_of_the_formula(formula, expected):
    assert kst.is_readable(sympy.sympify(formula)) == expected
    assert has_readable_structure(kst.parse_tree(formula, NAMES)) == expected


def test_a_threshold_and_a_bump_are_found_with_their_locations():
    y = 2 * np.tanh((X[:, 0] - 1.3) / 0.2) + 3 * np.exp(-(((X[:, 1] - 0.6) / 0.3) ** 2))
    evaluator = kst.LamarckianEvaluator(X, y, multi_objective=True, steps=30)
    limits, rng = kst.Limits(kst.PrimitiveSet(["tanh", "gaussian"], 3)), Random(0)
    toolbox = kst.additive_toolbox(evaluator, limits, 0.02, rng)
    population, _ = kst.eaMemetic([kst.Individual([constant(1.0)])], toolbox, ngen=4, rng=rng)
    best = min(population, key=lambda tree: kst.description_length(tree, 0.02))
    kst.polish(best, evaluator, 0.02)
    assert best.features == [0, 1]
    np.testing.assert_allclose(best.predict(X), y, atol=0.01)
    assert all(kst.is_readable(tree.sympy()) for tree in population)


def test_a_metamodel_is_readable_although_nesting_fits_better():
    def black_box(rows):
        return np.floor(40 * np.sin(3 * np.exp(np.sin(2 * rows[:, 0] * rows[:, 1]) * rows[:, 2])))

    model = kst.metamodel(black_box, X / 2, nearby=False, n_rounds=2, random_state=0)
    assert model.require_readable and kst.is_readable(model.sympy())
    assert model.fidelity_["r2"] > 0.8
