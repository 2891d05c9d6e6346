import numpy as np
import pytest

import deap_kst as kst
from deap_kst.constraints.pi_groups import find_pi_groups
from deap_kst.dimensional.monomial_sums import enumerate_monomial_sums


@pytest.mark.parametrize(
    "formula", ["v*t - g*t**2/2", "-v*t/(1 + 3*g*t/v)", "t*sqrt(v**2 + 2*g**2*t**2)"]
)
def test_a_power_of_a_sum_of_monomials_is_enumerated(formula):
    X = np.random.default_rng(0).uniform(1, 2, (60, 3))
    y = kst.parse_tree(formula, ["g", "t", "v"]).predict(X)
    constraint = kst.DimensionConstraint(["m/s**2", "s", "m/s"], "m")
    trees = enumerate_monomial_sums(find_pi_groups(constraint.dimensions, X, y), X, y, np.ones(60))
    assert all(map(constraint, trees))
    evaluator = kst.LamarckianEvaluator(X, y, steps=30)
    assert min(evaluator(tree)[0] for tree in trees if len(tree.program.free) <= 3) < 1e-20
