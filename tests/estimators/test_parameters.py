"""Each hyperparameter has the effect that the manual states."""

import time

import numpy as np
import pytest

import deap_kst as kst


def test_max_time_bounds_the_search(kind, fitted, noisy):
    # ``fitted`` has compiled the kernels. CPU time does not grow when the machine is busy.
    start, cpu_start = time.monotonic(), time.process_time()
    model = kind.fit(*noisy, 10**6, max_time=0.4)
    assert time.monotonic() - start > 0.3
    assert time.process_time() - cpu_start < 1.0
    assert not model.interrupted_


def test_a_higher_parsimony_chooses_a_shorter_formula(noisy):
    models = [
        kst.KSTRegressor(n_rounds=1, n_islands=2, parsimony=parsimony, random_state=0).fit(*noisy)
        for parsimony in (1, 1000)
    ]
    assert [model.trees_[0].features for model in models] == [[0, 1], []]


def test_max_depth_and_products_hold_for_the_whole_front():
    X = np.random.default_rng(0).uniform(1, 2, (60, 2))
    y, settings = X[:, 0] * np.sin(3 * X[:, 1]), {"n_rounds": 1, "n_islands": 2, "random_state": 0}

    def count_mixed_terms(model):
        terms = [kst.KSTTree([e]) for each in model.fronts_[0].candidates for e in each.tree.edges]
        return sum(len(term.features) > 1 for term in terms)

    def count_products(model):
        edges = [edge for each in model.fronts_[0].candidates for edge in each.tree.root.walk()]
        return sum(getattr(edge.source, "op", None) == kst.PRODUCT for edge in edges)

    unlimited = kst.KSTRegressor(**settings).fit(X, y)
    assert count_mixed_terms(unlimited) and count_products(unlimited)
    assert not count_mixed_terms(kst.KSTRegressor(**settings, max_depth=1).fit(X, y))
    assert not count_products(kst.KSTRegressor(**settings, products=False).fit(X, y))


def test_public_parts_reproduce_the_regressor(noisy):
    X, y = noisy[0].to_numpy(), noisy[1].to_numpy()
    model = kst.KSTRegressor(n_rounds=1, loss="squared", random_state=0).fit(X, y)

    seed = int(np.random.RandomState(0).randint(2**31))
    sample = kst.TrainingSample(X, y, np.ones(len(y)), "squared", seed)
    limits = kst.Limits(kst.default_primitives(X.shape[1]))
    task, archipelago = kst.build_search_task(sample, limits), kst.Archipelago(seed=seed)
    archipelago.enter(task)
    archipelago.advance(task)
    front = kst.select_model(
        archipelago.trees,
        sample,
        limits,
        archive=archipelago.archive,
        likelihood=archipelago.likelihood,
    )
    # The estimator adds the constants' uncertainties afterwards.
    assert [each[:3] for each in front.candidates] == [
        each[:3] for each in model.fronts_[0].candidates
    ]
    assert front.chosen == model.fronts_[0].chosen


@pytest.mark.parametrize("population_size", [3, 6])
def test_a_warm_start_may_change_the_population_size(noisy, population_size):
    model = kst.SMPFRegressor(population_size=4, survivors=2, generations=1, steps=1).fit(*noisy)
    model.set_params(warm_start=True, population_size=population_size).fit(*noisy)
    assert len(model.populations_[0]) == population_size
