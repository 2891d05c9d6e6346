from dataclasses import replace
from random import Random

import numpy as np
import pandas as pd
import pytest
import sympy

import deap_kst as kst
from deap_kst.gp.islands.epoch import EpochRequest, Island, run_island_epoch


def create_features(names, row_count=400, low=1.0, high=3.0):
    values = np.random.default_rng(0).uniform(low, high, (row_count, len(names)))
    return pd.DataFrame(values, columns=list(names))


@pytest.mark.parametrize(
    "expected", ["a*b/c**2", "a*sin(b)/(2*pi*c)", "a/sqrt(16 - b**2) + c", "a*exp(-b*c/4)"]
)
def test_ground_truth_is_recovered_exactly(expected):
    X, expected = create_features("abc"), sympy.sympify(expected)
    y = sympy.lambdify(list(X), expected)(*X.to_numpy().T)
    formula = kst.KSTRegressor(n_rounds=30, random_state=0).fit(X, y).sympy()
    assert sympy.simplify(formula - expected) == 0 and not formula.has(sympy.Float)


def test_a_true_pole_is_recovered_under_noise():
    X = create_features("ab", low=2, high=5)
    y = X.a / (X.b - 1) + np.random.default_rng(1).normal(0, 0.01, len(X))
    assert str(kst.KSTRegressor(random_state=0).fit(X, y).sympy()) == "a/(b - 1)"


def test_four_features_are_found_among_two_hundred():
    X = create_features([f"x{j}" for j in range(200)], row_count=600)
    model = kst.KSTRegressor(n_rounds=30, random_state=0).fit(X, X.x7 * X.x50 / X.x120 + X.x199)
    assert sympy.simplify(model.sympy() - sympy.sympify("x7*x50/x120 + x199")) == 0


def test_pure_noise_gets_a_small_formula():
    y = np.random.default_rng(1).normal(size=100)
    model = kst.KSTRegressor(n_rounds=4, random_state=0).fit(create_features("abcd", 100), y)
    assert sympy.count_ops(model.sympy()) < 8


def test_the_absolute_loss_recovers_a_line_despite_gross_outliers():
    x = np.linspace(0.1, 1, 40)
    y = 3 * x + 1 + 50 * np.isin(np.arange(40), [3, 14, 20, 37])
    model = kst.KSTRegressor(loss="absolute", n_rounds=2, random_state=0).fit(x[:, None], y)
    np.testing.assert_allclose(model.predict(x[:, None]), 3 * x + 1, atol=0.01)


def test_five_noisy_rows_are_not_interpolated():
    X, y = create_features("ab", 5), np.random.default_rng(1).normal(size=5)
    assert kst.KSTRegressor(n_rounds=4, random_state=0).fit(X, y).score(X, y) < 0.9


@pytest.mark.parametrize(
    ("rounds", "last_improved_round", "relative_error", "expected_count"),
    [
        (0, 0, 1.0, 3),
        (1, 1, 0.5, 1),
        (2, 2, 0.5, 0),
        (2, 2, 1e-3, 1),
        (2, 2, 1e-6, 3),
        (2, 2, 1e-10, 4),
        (5, 2, 0.5, 3),
    ],
)
def test_exploration_island_count_follows_error_and_stagnation(
    task, rounds, last_improved_round, relative_error, expected_count
):
    archipelago = kst.Archipelago(4)
    archipelago.enter(task)
    archipelago.rounds, archipelago.last_improved_round = rounds, last_improved_round
    archipelago.relative_error = relative_error
    long_tree = kst.parse_tree(" + ".join(f"1.5*sin({k}.5*x0)" for k in range(6)), ["x0", "x1"])
    archipelago.front = [kst.Individual(long_tree, (0.1, long_tree.complexity))]
    requests = archipelago.create_requests(task, task.evaluator().data, range(4), Random(0), None)
    assert sum(r.island.is_exploring and not r.reduced for r in requests) == expected_count
    assert [bool(request.reduced) for request in requests] == [False] * 3 + [rounds % 2 == 1]


def test_toolbox_factory_gets_config_only_if_it_is_not_the_default(task):
    calls = []

    def make_toolbox(*args, **keywords):
        calls.append((len(args), keywords))
        return kst.memetic_toolbox(*args)

    config = kst.SearchConfig(crossover_pb=0.5)
    for each in task, replace(task, config=config):
        archipelago, each = kst.Archipelago(1), replace(each, make_toolbox=make_toolbox)
        archipelago.enter(each)
        archipelago.advance(each)
    assert calls == [(4, {}), (4, {"config": config})]


def test_an_island_whose_trees_are_all_undefined_restarts_from_a_constant():
    X = create_features("a", 40).to_numpy()
    sample = kst.TrainingSample(X, 2 * X[:, 0], np.ones(len(X)), "squared", 0)
    task = kst.build_search_task(sample, kst.Limits(kst.default_primitives(1)))
    undefined = kst.Individual(kst.parse_tree("sqrt(-exp(x0) - 1)"))
    island = Island(0, len(X), 0.05, 20, [undefined])
    result = run_island_epoch(task, EpochRequest(island, 0, 20, np.inf, [], task.loss))
    assert min(tree.fitness.values[0] for tree in result.migrants) < 1e-12
