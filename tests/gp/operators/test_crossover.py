import copy
from random import Random

import deap_kst as kst
from deap_kst.trees.edges import plain, product_of


def test_node_crossover_swaps_one_whole_middle_node():
    rng, pset = Random(0), kst.paper_primitives(4)
    for _ in range(50):
        a, b = (kst.KSTTree(kst.genKST(pset, 1, 3, rng=rng)) for _ in range(2))
        first, second = kst.cxNode(copy.deepcopy(a), copy.deepcopy(b), rng)
        assert {*first.edges, *second.edges} == {*a.edges, *b.edges}
        assert len({*first.edges} - {*a.edges}) == len({*second.edges} - {*b.edges}) == 1


def test_subtree_crossover_swaps_subtrees_at_every_depth():
    rng, outcomes = Random(0), set()
    for _ in range(40):
        parents = kst.KSTTree([product_of(plain(0), plain(1))]), kst.KSTTree([plain(2)])
        outcomes.add(tuple(str(child.sympy()) for child in kst.cxSubtree(*parents, rng)))
    assert outcomes == {("x2", "x0*x1"), ("x1*x2", "x0"), ("x0*x2", "x1")}
