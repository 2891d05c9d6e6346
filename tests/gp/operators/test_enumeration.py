"""Short forms are found by enumeration alone, with no evolution."""

from random import Random

import numpy as np
import pytest

import deap_kst as kst
from deap_kst.primitives.library import POWER
from deap_kst.trees.edges import EXPONENT

X = np.random.default_rng(0).uniform(0.6, 2.5, (30, 2))
A, B = X.T


def create_guide(y):
    evaluator = kst.LamarckianEvaluator(X, y, steps=60, tolerance=1e-9)
    return kst.Guide(evaluator, kst.Limits(kst.default_primitives(2)), rng=Random(0))


@pytest.mark.parametrize(
    "y",
    [
        1.3 * A**0.74 / B,
        7 * A / (0.4 + A),
        5e4 * B**2 * np.exp(-9 / A),
        B**3 / np.expm1(1.7 * B / A),
        2 + 3 * np.exp(-(((A - 1.4) / 0.3) ** 2)),
    ],
    ids=["power law", "saturation", "Arrhenius", "Planck", "peak"],
)
def test_a_short_form_trains_to_the_exact_law(y):
    guide = create_guide(y)
    trees = [kst.KSTTree(edges) for edges in kst.genShortForms(guide)]
    assert min(guide.evaluator(tree)[0] for tree in trees) < 1e-15 * y.var()
    edges = (edge for tree in trees for edge in tree.root.walk() if edge.primitive is POWER)
    assert all((2 * edge.params[0]).is_integer() for edge in edges if edge.pinned & EXPONENT)


def test_the_mutation_adds_a_second_factor():
    y = np.sin(0.9 * A) / (1 + 2.2 * B)
    guide, parent = create_guide(y), kst.parse_tree("1.1*sin(0.9*x0)", ["x0", "x1"])
    children = [kst.mutShortForm(kst.KSTTree(parent), guide)[0] for _ in range(25)]
    assert min(guide.evaluator(child)[0] for child in children) < 1e-10
