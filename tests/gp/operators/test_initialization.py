from random import Random

import deap_kst as kst

PSET = kst.paper_primitives(4)


def test_random_trees_have_three_layers_and_read_every_feature():
    rng = Random(0)
    trees = [kst.KSTTree(kst.genKST(PSET, 1, 3, rng=rng)) for _ in range(100)]
    assert {len(tree.edges) for tree in trees} == {1, 2, 3}
    assert all(tree.height == 2 and tree.features == [0, 1, 2, 3] for tree in trees)
