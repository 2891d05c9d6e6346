import random
from collections import Counter
from functools import partial

import numpy as np
import pytest
from deap import algorithms, base

import deap_kst as kst
from deap_kst.trees.edges import constant

FITNESSES = [(1.0, 2), (0.9, 5), (0.95, 5), (0.01, 9), (0.02, 12), (0.009, 30)]
TREES = [kst.Individual([constant(float(i))], fitness) for i, fitness in enumerate(FITNESSES)]


def get_indices(trees):
    return [TREES.index(tree) for tree in trees]


def test_selections_on_a_known_front():
    assert get_indices(kst.selPerSize(TREES)) == [0, 1, 3, 4, 5]
    assert get_indices(kst.selFront(TREES)) == [0, 1, 3, 5]
    assert get_indices(kst.selShortest(TREES, 1, (0.1, 0.1), Counter())) == [3]
    counts = Counter()
    kst.selKnees(TREES, 100, counts)
    assert counts[0.01, 9] > counts[0.009, 30] > counts[0.9, 5] > counts[0.02, 12] == 0


@pytest.mark.parametrize(
    ("k", "expected"),
    [(0, []), (1, [5]), (2, [0, 5]), (5, [0, 1, 3, 5, 4]), (8, [0, 1, 3, 5, 2, 4, 0, 5])],
)
def test_front_selection_fills_k_from_successive_fronts(k, expected):
    assert get_indices(kst.selFront(TREES, k)) == expected


def test_selecting_from_an_empty_population_is_an_error():
    with pytest.raises(ValueError, match="k=1 individuals from 0"):
        kst.selPerSize([], 1)


@pytest.mark.parametrize(
    "select",
    [kst.selFront, kst.selPerSize, kst.selKnees, partial(kst.selShortest, penalties=(0.01, 0.1))],
)
def test_selections_work_in_a_deap_loop(select):
    random.seed(0)
    X = np.random.default_rng(0).uniform(size=(30, 2))
    pset, toolbox = kst.paper_primitives(2), base.Toolbox()
    toolbox.register("evaluate", kst.LamarckianEvaluator(X, X.prod(axis=1), multi_objective=True))
    toolbox.register("mate", kst.cxNode)
    toolbox.register("mutate", kst.mutEdge, pset=pset)
    toolbox.register("select", select)
    population = [kst.Individual(kst.genKST(pset, 1, 2)) for _ in range(10)]
    algorithms.eaMuPlusLambda(population, toolbox, 7, 10, 0.5, 0.5, 3, verbose=False)
    assert len(population) == 7
