import copy
from random import Random

import pytest

import deap_kst as kst

PSET = kst.paper_primitives(4)


def create_random_tree(rng):
    return kst.KSTTree(kst.genKST(PSET, 1, 3, rng=rng))


@pytest.mark.parametrize("delete_pb", [0, 1])
def test_mutation_changes_one_primitive_or_deletes(delete_pb):
    rng = Random(0)
    for _ in range(50):
        parent = create_random_tree(rng)
        (child,) = kst.mutEdge(copy.deepcopy(parent), PSET, delete_pb, rng=rng)
        if delete_pb:
            assert len(parent) - len(child) in (1, 2)
        else:
            pairs = zip(parent.index().edges, child.index().edges, strict=True)
            assert sum(old.primitive is not new.primitive for old, new in pairs) == 1


def test_mutation_never_empties_a_tree():
    rng = Random(0)
    (tree,) = kst.mutEdge(create_random_tree(rng), PSET, delete_pb=1, n_mutations=100, rng=rng)
    assert len(tree) == tree.height == 2
