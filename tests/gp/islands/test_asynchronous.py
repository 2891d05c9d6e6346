import threading
import time
from concurrent.futures import ThreadPoolExecutor

import deap_kst as kst
from deap_kst.gp.islands.asynchronous import advance_asynchronously


def test_a_slow_island_does_not_block_the_others(task):
    archipelago, release, submitted = kst.Archipelago(2), threading.Event(), []
    archipelago.enter(task)

    def run_after_release(function, *args):
        assert release.wait(60)
        return function(*args)

    with ThreadPoolExecutor(2) as threads:

        def submit(*call):
            submitted.append(call)
            return (
                threads.submit(run_after_release, *call)
                if len(submitted) == 1
                else threads.submit(*call)
            )

        rounds = advance_asynchronously(archipelago, task, submit, 2, time.monotonic() + 60)
        try:
            statistics = next(rounds)
        finally:
            release.set()
    # The other island completed a round of two epochs alone, and has started a third.
    assert archipelago.rounds == 1 and len(submitted) == 4
    assert statistics["selShortest", "calls"] > 0 == statistics["selKnees", "calls"]


def test_the_last_partial_round_is_merged_and_counted(task):
    archipelago = kst.Archipelago(100)
    archipelago.enter(task)
    with ThreadPoolExecutor(2) as threads:
        deadline = time.monotonic() + 0.2
        rounds = list(advance_asynchronously(archipelago, task, threads.submit, 2, deadline))
    assert time.monotonic() >= deadline
    assert len(rounds) == archipelago.rounds == 1 and archipelago.evaluations > 0
