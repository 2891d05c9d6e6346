from random import Random

import numpy as np
import pytest

import deap_kst as kst
from deap_kst.trees.edges import constant, plain, power, product_of

X = np.random.default_rng(0).uniform(0.5, 2, (64, 3))
A, B, C = X.T
LIMITS = kst.Limits(kst.default_primitives(3))
RATIO = product_of(plain(0), power(plain(1), -1.0)).weighted(1.0)


def test_penalty_discards_low_gain_children_before_pruning(fit_tree):
    def count_prune_calls(penalty):
        start, evaluator = fit_tree(RATIO, X, A / B + np.random.default_rng(1).normal(0, 0.1, 64))
        toolbox, pruned = kst.memetic_toolbox(evaluator, LIMITS, 0.05, Random(0)), []
        toolbox.register("prune", pruned.append)
        kst.eaMemetic([start], toolbox, ngen=20, rng=Random(1), penalty=penalty)
        return len(pruned)

    assert count_prune_calls(0.05) < count_prune_calls(None) / 2


@pytest.mark.parametrize("make_toolbox", [kst.memetic_toolbox, kst.scouting_toolbox])
@pytest.mark.parametrize(
    "limits",
    [
        kst.Limits(LIMITS.pset, max_complexity=15),
        kst.Limits(kst.PrimitiveSet(["sin", "log"], 3), 40, max_depth=3),
        kst.Limits(kst.paper_primitives(3), 60, max_depth=2, products=False),
    ],
)
def test_limits_hold_over_a_thousand_variations(fit_tree, make_toolbox, limits):
    start, evaluator = fit_tree(constant(1.0), X, np.sin(3 * A * B) / C + np.abs(A - C))
    evaluator.steps = 5
    toolbox, rng = make_toolbox(evaluator, limits, 0.01, Random(0)), Random(1)
    history = []
    population = [start]
    kst.eaMemetic(population, toolbox, ngen=125, stop=lambda: history.extend(population), rng=rng)
    allowed = {primitive.name for primitive in limits.pset} | {"identity", "constant"}
    for edge in {edge for tree in history for edge in tree.index().edges}:
        is_repeated_factor = edge.primitive.name == "power" and edge.params[0] in range(2, 99)
        assert edge.primitive.name in allowed or (is_repeated_factor and limits.products)
        assert limits.products or not edge.children or edge.source.op == kst.SUM
    assert max(tree.complexity for tree in history) <= limits.max_complexity
    assert max(tree.height for tree in history) <= limits.max_depth + 1
    assert min(tree.fitness.values[0] for tree in history) < 0.8 * start.fitness.values[0]
