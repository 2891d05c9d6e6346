"""The island schedule under a time limit: a worker that finishes takes the next island at once."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from random import Random

from deap_kst.gp.islands.archipelago import Archipelago
from deap_kst.gp.islands.epoch import EpochResult, run_island_epoch
from deap_kst.gp.islands.task import Task
from deap_kst.gp.statistics import OperatorStatistics


def advance_asynchronously(
    archipelago: Archipelago,
    task: Task,
    submit: Callable[..., Future[EpochResult]],
    worker_count: int,
    deadline: float,
) -> Iterator[OperatorStatistics]:
    """Run epochs until ``deadline`` or an exact fit, and yield the statistics of each round.

    A round is any ``n_islands`` finished epochs. Each epoch starts from the latest shared front,
    so the result depends on the order in which they finish.

    :param submit: schedules ``function(*args)``, like ``Executor.submit``.
    :param deadline: a value of ``time.monotonic``.
    """
    data, rng = archipelago.get_dataset(task), Random(f"{archipelago.seed} {archipelago.rounds}")
    idle_indices = deque(range(archipelago.n_islands))
    running: dict[Future[EpochResult], int] = {}
    statistics, epoch_count = OperatorStatistics(), 0

    def fill_workers() -> None:
        while idle_indices and len(running) < worker_count and not archipelago.is_exact:
            if (seconds := deadline - time.monotonic()) <= 0:
                return
            index = idle_indices.popleft()
            (request,) = archipelago.create_requests(task, data, [index], rng, seconds)
            running[submit(run_island_epoch, task, request)] = index

    fill_workers()
    while running:
        future = next(iter(wait(running, return_when=FIRST_COMPLETED).done))
        index = running.pop(future)
        statistics.update(archipelago.merge_result(task, index, future.result(), data))
        idle_indices.append(index)
        epoch_count += 1
        if is_round_complete := epoch_count % archipelago.n_islands == 0:
            archipelago.finish_round(task, data)
            data = archipelago.get_dataset(task)
        # Before yielding, so that workers do not wait for the caller's checkpoint or callback.
        fill_workers()
        if not running and not is_round_complete:
            archipelago.finish_round(task, data)
        if is_round_complete or not running:
            yield statistics
            statistics = OperatorStatistics()
