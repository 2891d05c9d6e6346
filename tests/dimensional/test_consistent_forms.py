import itertools

import numpy as np
import pytest

import deap_kst as kst
from deap_kst.constraints.pi_groups import find_pi_groups
from deap_kst.dimensional.enumeration import enumerate_consistent_trees
from deap_kst.dimensional.expressions import find_cheapest_pairs
from deap_kst.dimensional.noise import estimate_noise_profile
from deap_kst.dimensional.prior import DimensionalPrior
from deap_kst.objectives.dataset import Dataset
from deap_kst.objectives.prior import StructurePrior
from deap_kst.primitives import PrimitiveSet
from deap_kst.primitives.library import SIN

NAMES = ["a", "b", "v", "angle"]
CONSTRAINT = kst.DimensionConstraint(["m", "m", "m/s", "rad"], "s")
X = np.random.default_rng(0).uniform(0.5, 3, (80, 4))
NOISE = np.random.default_rng(1).normal(size=80)


def enumerate_trees(X, y, primitives="default"):
    groups = find_pi_groups(CONSTRAINT.dimensions, X, y)
    limits = kst.Limits(PrimitiveSet(primitives, 4), constraints=[CONSTRAINT])
    prior = DimensionalPrior(bases=groups.bases)
    return enumerate_consistent_trees(groups, Dataset(X, y, None, "squared"), limits, prior)


@pytest.mark.parametrize(
    ("formula", "constant_count"),
    [
        ("3.7*a**2*sin(angle)/(v*sqrt(a**2 + b**2))", 1),
        ("a*(1 - exp(-b/a))/(v*(1 + angle))", 0),
        ("sqrt(a**2 + b**2 + 1.5*a*b*cos(angle))/v", 1),
    ],
)
def test_a_noisy_law_is_enumerated_with_no_further_constant(formula, constant_count):
    truth = kst.parse_tree(formula, NAMES).predict(X)
    trees = enumerate_trees(X, truth + 0.02 * truth.std() * NOISE)
    assert all(map(CONSTRAINT, trees))
    assert len(trees[0].program.free) == constant_count
    assert kst.LamarckianEvaluator(X, truth, steps=30)(trees[0])[0] < 1e-20


def test_only_the_given_primitives_are_enumerated():
    trees = enumerate_trees(X, X[:, 0] / X[:, 2] * np.sin(X[:, 3]), ["power", "exp"])
    assert trees and not any(edge.primitive is SIN for tree in trees for edge in tree.root.walk())


@pytest.mark.parametrize("features", [X[:3], X - [0, 2, 0, 2], X.round() * [1e-30, 1e9, 1e40, 1]])
def test_few_rows_signs_and_extreme_scales_give_finite_trees(features):
    features = features + [0, 0, 0.1, 0]
    trees = enumerate_trees(features, 2 * features[:, 0] / features[:, 2])
    np.testing.assert_allclose(trees[0].predict(features), 2 * features[:, 0] / features[:, 2])


def test_the_prior_does_not_charge_for_dictated_powers():
    # With the units kg, m and s, only the last two features can vary independently.
    prior, plain_prior = DimensionalPrior(bases=((0, 1, 2),)), StructurePrior()
    tree = kst.parse_tree("x0**3*sqrt(x2)*(x1**2 + x3)/sqrt(x1 + x4*x0)")
    reduced = kst.parse_tree("(1 + x0)/sqrt(1 + x1)")
    expected = plain_prior.compute_code_length(reduced.root, 2)
    assert prior.compute_code_length(tree.root, 5) == pytest.approx(expected)


@pytest.mark.parametrize("exponent", [0, 0.5, 1])
def test_the_growth_of_the_noise_is_estimated(exponent):
    truth = np.geomspace(1, 1e3, 80)
    profile = estimate_noise_profile(truth, truth + 0.05 * truth**exponent * NOISE, np.ones(80))
    assert np.polyfit(np.log(truth), np.log(profile), 1)[0] == pytest.approx(exponent, abs=0.01)


def test_the_cheapest_pairs_match_brute_force():
    left_costs, right_costs = X[:, 0], X[:20, 1]
    left, right = find_cheapest_pairs(left_costs, right_costs, 50)
    expected = sorted(map(sum, itertools.product(left_costs, right_costs)))[:50]
    np.testing.assert_allclose(left_costs[left] + right_costs[right], expected)
