import numpy as np
import pandas as pd
import psutil
import pytest

from baselines.benchmark.methods import parse_method
from baselines.benchmark.problems import TableProblem
from baselines.benchmark.runner import Run
from baselines.benchmark.scheduling import execute_locally, execute_on_dask

TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=["a", "b", "y"])
PROBLEM = TableProblem("suite", "noise", TABLE)
RUNS = [Run(parse_method("ridge"), 1.0, PROBLEM, 0.0, seed) for seed in range(4)]


def assert_rows_match_direct_fits(rows):
    assert sorted(row["seed"] for row in rows) == [0, 1, 2, 3]
    for row in rows:
        split = PROBLEM.split(row["seed"])
        model = parse_method("ridge").build().fit(split.X_train, split.y_train)
        assert row["r2"] == pytest.approx(model.score(split.X_test, split.y_test))


def list_worker_processes():
    children = psutil.Process().children()
    running = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]
    return {child.pid for child in running if "spawn_main" in " ".join(child.cmdline())}


def test_two_local_jobs_use_two_processes_and_leave_none():
    before, during, rows = list_worker_processes(), set(), []

    def record(row):
        rows.append(row)
        during.update(list_worker_processes())

    execute_locally(RUNS, record, core_count=1, grace=60, job_count=2)
    assert_rows_match_direct_fits(rows)
    assert len(during - before) == 2
    assert list_worker_processes() == before


def test_runs_on_a_dask_cluster():
    distributed = pytest.importorskip("distributed")
    before, rows = list_worker_processes(), []
    settings = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(processes=False, **settings) as cluster:
        execute_on_dask(RUNS, rows.append, 1, 60, cluster.scheduler_address)
    assert_rows_match_direct_fits(rows)
    assert list_worker_processes() == before
