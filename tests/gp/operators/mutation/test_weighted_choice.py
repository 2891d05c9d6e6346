from random import Random

import pytest

import deap_kst as kst
from deap_kst.trees.edges import constant


def test_mutations_are_drawn_in_proportion_to_their_weights():
    trees = [kst.KSTTree([constant(float(index))]) for index in range(3)]
    mutations = {(lambda _, t=t: (t,)): w for t, w in zip(trees, (3, 1, 0), strict=True)}
    rng = Random(0)
    children = [kst.mutOneOf(trees[0], mutations, rng)[0] for _ in range(2000)]
    assert [children.count(tree) for tree in trees] == pytest.approx([1500, 500, 0], rel=0.1)
