import numpy as np
import pytest
import sympy

import deap_kst as kst
from deap_kst.constraints.readability import has_readable_structure


@pytest.mark.parametrize("order", [1, 2])
def test_no_term_on_the_front_has_more_features_than_the_interaction_order(order, tmp_path):
    X = np.random.default_rng(0).uniform(1, 3, (150, 4))
    y = X[:, 0] * X[:, 1] * X[:, 2] + np.tanh(X[:, 1] - X[:, 3])
    model = kst.KSTRegressor(max_interaction_order=order, n_rounds=2, random_state=0).fit(X, y)
    formulas = [model.select(row).sympy() for row in model.front_.index]
    counts = [len(term.free_symbols) for each in formulas for term in sympy.Add.make_args(each)]
    assert max(counts) == order
    assert model.score(X, y) > 0.85
    model.save(tmp_path / "model.json")
    assert kst.load(tmp_path / "model.json").max_interaction_order == order


def test_the_search_counts_the_nodes_that_restoring_the_units_adds():
    X = np.random.default_rng(0).uniform(2000, 2020, (50, 5))
    sample = kst.TrainingSample(X, X[:, 0], np.ones(len(X)), "squared", 0)
    limits = kst.build_search_task(sample, kst.Limits(kst.default_primitives(5))).limits
    tree = kst.parse_tree("tanh(a)*tanh(b)*tanh(c)*tanh(d)*tanh(e)", list("abcde"))
    assert has_readable_structure(tree)
    assert not kst.is_readable(sample.scaler.unscale_tree(tree).sympy())
    assert not limits.is_readable(tree)


def test_pruning_straightens_a_hinge_that_lies_beyond_the_rows():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 3, (100, 2))
    y = 2 * X[:, 0] + np.maximum(X[:, 1] - 2, 0) + rng.normal(0, 0.01, len(X))
    evaluator = kst.LamarckianEvaluator(X, y, multi_objective=True)
    tree = kst.Individual(
        kst.parse_tree("2.0*hinge(a + 0.7) + 1.0*hinge(b - 2.1) - 1.4", ["a", "b"])
    )
    tree.fitness.values = evaluator(tree)
    kst.prune(tree, evaluator, 0.02)
    assert [str(*hinge.free_symbols) for hinge in tree.sympy().atoms(sympy.Max)] == ["x1"]
