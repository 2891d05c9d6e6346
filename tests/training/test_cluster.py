"""Islands and toolboxes on two worker processes, against the same seed in this process."""

import os
import random
from contextlib import suppress
from dataclasses import replace
from functools import partial

import joblib
import numpy as np
import psutil
import pytest
from deap import base
from sklearn.model_selection import cross_val_score

import deap_kst as kst

distributed = pytest.importorskip("distributed")

from deap_kst.training.cluster import dask_map  # noqa: E402

RNG = np.random.default_rng(0)
X = RNG.uniform(0.5, 2, (80, 2))
Y = np.sin(2 * X[:, 0]) / X[:, 1] + RNG.normal(0, 0.05, len(X))


@pytest.fixture(scope="module")
def client():
    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    # Even without a dashboard, the scheduler serves health checks, by default on a fixed port.
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    sizes = {"n_workers": 2, "threads_per_worker": 1, "processes": True}
    with (
        distributed.LocalCluster(**loopback, **sizes, scheduler_kwargs=scheduler) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


def list_shared_plugins(client):
    names = client.run(lambda dask_worker: list(dask_worker.plugins))
    return [name for each in names.values() for name in each if name.startswith("deap-kst")]


@pytest.mark.parametrize(("kind", "y"), [(kst.KSTRegressor, Y), (kst.KSTClassifier, Y > 0.3)])
def test_an_estimator_equals_its_serial_fit(client, kind, y):
    model = partial(kind, n_rounds=1, max_complexity=20, random_state=0)
    plugins = []
    with joblib.parallel_config(backend="dask"):
        parallel = model(
            n_jobs=-1, callback=lambda _: plugins.extend(list_shared_plugins(client))
        ).fit(X, y)
    assert parallel.front_.equals(model().fit(X, y).front_)
    assert len(plugins) == 2
    assert not list_shared_plugins(client)


def test_fits_that_fill_the_cluster_can_use_it_too(client):
    model = kst.KSTRegressor(n_rounds=1, n_islands=1, max_complexity=20, random_state=0)
    serial = cross_val_score(model, X, Y, cv=2)
    with joblib.parallel_config(backend="dask"):
        nested = cross_val_score(model.set_params(n_jobs=-1), X, Y, cv=2, n_jobs=-1)
    np.testing.assert_array_equal(nested, serial)


def test_a_toolbox_keeps_what_its_trees_learn(client):
    evaluator, pset = kst.LamarckianEvaluator(X, Y, multi_objective=True), kst.paper_primitives(2)

    def evolve(map_):
        rng, toolbox = random.Random(0), base.Toolbox()
        toolbox.register("mate", kst.cxNode, rng=rng)
        toolbox.register("mutate", kst.mutEdge, pset=pset, rng=rng)
        toolbox.register("evaluate", evaluator)
        toolbox.register("map", kst.lamarckian_map, map_)
        population = [kst.Individual(kst.genKST(pset, 1, 2, rng=rng)) for _ in range(8)]
        kst.eaSMPF(population, toolbox, ngen=2, rng=rng)
        return [(tree.edges, tree.fitness.values) for tree in population]

    with dask_map(client, evaluator) as map_:
        assert evolve(map_) == evolve(map)


def test_data_arrives_once_at_each_worker(client, tmp_path):
    log = tmp_path / "arrivals"

    def arrive(values):
        with log.open("a") as file:
            print(os.getpid(), file=file)
        return values

    class Rows(list):
        def __reduce__(self):
            return arrive, (list(self),)

    rows = Rows(range(100, 120))
    with dask_map(client, rows) as map_:
        for _ in range(3):
            assert map_(lambda index: rows[index], range(20)) == rows
    assert sorted(map(int, log.read_text().split())) == sorted(client.run(os.getpid).values())


def test_islands_survive_a_worker_killed_during_an_epoch(client, tmp_path):
    trigger, limits = tmp_path / "trigger", kst.Limits(kst.default_primitives(2), 20)

    def kill_worker_once(*arguments):
        with suppress(FileNotFoundError):
            trigger.unlink()
            psutil.Process().kill()
        return task.make_toolbox(*arguments)

    task = kst.build_search_task(kst.TrainingSample(X, Y, np.ones(len(Y)), "squared", 0), limits)
    serial, parallel = kst.Archipelago(3, seed=1), kst.Archipelago(3, seed=1)
    serial.enter(task)
    parallel.enter(task)
    before, fatal = client.run(os.getpid).values(), replace(task, make_toolbox=kill_worker_once)
    for _ in range(2):
        serial.advance(fatal)

    with dask_map(client, fatal) as map_:
        parallel.advance(fatal, map_)
        trigger.touch()
        parallel.advance(fatal, map_)
        client.wait_for_workers(2)
        assert len(list_shared_plugins(client)) == 2

    assert len(set(before) - set(client.run(os.getpid).values())) == 1
    assert parallel.front == serial.front
    assert parallel.evaluations == serial.evaluations


def test_custom_mutation_runs_on_the_cluster_with_and_without_a_time_limit(client):
    def customize(toolbox):
        # Dask's own threads also draw from the global generator.
        toolbox.add_mutation(kst.mutEdge, weight=1, pset=toolbox.guide.limits.pset, rng=toolbox.rng)

    model = partial(
        kst.KSTRegressor, n_rounds=1, max_complexity=20, customize_toolbox=customize, random_state=0
    )
    with joblib.parallel_config(backend="dask"):
        parallel, timed = model(n_jobs=-1).fit(X, Y), model(n_jobs=-1, max_time=1).fit(X, Y)
    assert parallel.front_.equals(model().fit(X, Y).front_)
    assert timed.operator_stats_.calls["mutEdge"] > 0 and not list_shared_plugins(client)
