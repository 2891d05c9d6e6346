"""Distributes runs over local cores or a Dask cluster."""

import itertools
import multiprocessing
import threading
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from functools import partial

import joblib

from baselines.benchmark.runner import Row, Run, Runner
from deap_kst.extras import require

# Each thread that executes runs keeps a runner, by study ID and thread ID. This is module state
# because a Dask task can reach nothing else in its worker.
_runners: dict[tuple[str, int], Runner] = {}


def resolve_job_count(job_count: int, core_count: int) -> int:
    """Return the number of simultaneous local runs; ``job_count=-1`` means as many as fit."""
    available = joblib.cpu_count()
    max_job_count = max(1, available // core_count)
    if job_count == -1:
        return max_job_count
    if not 1 <= job_count <= max_job_count:
        raise ValueError(
            f"--jobs must be -1 or from 1 to {max_job_count}, not {job_count}: this machine has "
            f"{available} cores, each run takes {core_count}, and shared cores falsify the times."
        )
    return job_count


def execute_locally(
    runs: Iterable[Run],
    record: Callable[[Row], None],
    core_count: int,
    grace: float,
    job_count: int,
) -> None:
    """Execute ``job_count`` runs at a time, and call ``record`` with each row as it arrives."""
    study_id = uuid.uuid4().hex
    task = partial(_execute_run, study_id, core_count, grace)
    executor = ThreadPoolExecutor(job_count)
    try:
        _submit_runs(executor, task, runs, record, lambda: job_count)
    finally:
        _stop_runners(study_id)  # after an interrupt, this unblocks the threads
        executor.shutdown()
        _release_runners(study_id)


def execute_on_dask(
    runs: Iterable[Run], record: Callable[[Row], None], core_count: int, grace: float, address: str
) -> None:
    """Execute a run on each worker thread of the cluster whose scheduler is at ``address``."""
    study_id = uuid.uuid4().hex
    task = partial(_execute_run_on_dask, study_id, core_count, grace)
    with require("distributed", "dask").Client(address) as client:
        try:
            executor = client.get_executor(pure=False)
            _submit_runs(executor, task, runs, record, lambda: sum(client.nthreads().values()))
        finally:
            client.run(_release_runners, study_id)


def _submit_runs(
    executor: Executor,
    task: Callable[[Run], Row],
    runs: Iterable[Run],
    record: Callable[[Row], None],
    count_slots: Callable[[], int],
) -> None:
    """Submit a run whenever a slot is free, which keeps the runs of one method together."""
    remaining = iter(runs)
    active: set[Future[Row]] = set()
    while True:
        free_count = max(max(count_slots(), 1) - len(active), 0)
        active |= {executor.submit(task, run) for run in itertools.islice(remaining, free_count)}
        if not active:
            return
        finished, active = wait(active, return_when=FIRST_COMPLETED)
        for future in finished:
            record(future.result())


def _execute_run(study_id: str, core_count: int, grace: float, run: Run) -> Row:
    runner = _runners.setdefault((study_id, threading.get_ident()), Runner())
    return runner.execute_run(run, core_count, grace)


def _execute_run_on_dask(study_id: str, core_count: int, grace: float, run: Run) -> Row:
    # Dask marks its workers as daemons, which multiprocessing forbids to start processes.
    multiprocessing.current_process().daemon = False
    return _execute_run(study_id, core_count, grace, run)


def _stop_runners(study_id: str) -> None:
    for key, runner in list(_runners.items()):
        if key[0] == study_id:
            runner.stop()


def _release_runners(study_id: str) -> None:
    _stop_runners(study_id)
    for key in [key for key in list(_runners) if key[0] == study_id]:
        del _runners[key]
