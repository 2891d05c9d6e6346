"""Where islands run: in this process, in joblib's workers or on a Dask cluster."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import joblib

from deap_kst.kernel.compilation import compile_search
from deap_kst.primitives import PrimitiveSet

_MAX_WARM_UP_ATTEMPTS = 10


@contextmanager
def open_map(n_jobs: int | None, shared: object) -> Iterator[Callable[..., Iterable[Any]]]:
    """Yield an order-preserving map on joblib's active backend.

    :param shared: the object that holds the data, which a cluster's workers receive only once.
    """
    backend, _ = joblib.parallel.get_active_backend()
    if joblib.effective_n_jobs(n_jobs) == 1:
        yield map
    elif _is_dask(backend):
        from deap_kst.training.cluster import dask_map

        # joblib's own map would send the rows with every island. Its context frees the
        # waiting thread when this fit is itself a task on the cluster.
        with backend.retrieval_context(), dask_map(backend.client, shared) as map_:
            yield map_
    else:
        with joblib.Parallel(n_jobs, batch_size=1, max_nbytes=None) as parallel:
            yield lambda function, items: parallel(map(joblib.delayed(function), items))


def can_submit(n_jobs: int | None) -> bool:
    """Whether there are several workers, and ``open_executor`` supports their backend."""
    backend, _ = joblib.parallel.get_active_backend()
    is_supported = _is_dask(backend) or backend.supports_retrieve_callback
    return is_supported and joblib.effective_n_jobs(n_jobs) > 1


@contextmanager
def open_executor(n_jobs: int | None, shared: object) -> Iterator[Callable[..., Future]]:
    """Yield a function like ``Executor.submit`` that uses the same workers as ``open_map``."""
    backend, _ = joblib.parallel.get_active_backend()
    if _is_dask(backend):
        thread_count = joblib.effective_n_jobs(n_jobs)
        with open_map(n_jobs, shared) as map_, ThreadPoolExecutor(thread_count) as threads:

            def call_on_cluster(function: Callable[..., Any], *args: Any) -> Any:
                (result,) = map_(partial(function, *args[:-1]), args[-1:])
                return result

            yield lambda *call: threads.submit(call_on_cluster, *call)
    else:
        # Parallel only configures the backend: its own dispatch reads its inputs a batch ahead.
        with joblib.Parallel(n_jobs, backend=backend, batch_size=1, max_nbytes=None):
            yield partial(_submit_to_backend, backend)


def _submit_to_backend(backend: Any, function: Callable[..., Any], *args: Any) -> Future:
    future: Future = Future()

    def set_outcome(output: Any) -> None:
        try:
            future.set_result(backend.retrieve_result_callback(output))
        except BaseException as error:
            future.set_exception(error)

    backend.submit(partial(function, *args), callback=set_outcome)
    return future


def _is_dask(backend: Any) -> bool:
    return type(backend).__name__ == "DaskDistributedBackend"


def warm_up_workers(n_jobs: int | None, pset: PrimitiveSet) -> None:
    """Start the workers, and compile the kernels in each of them and in this process."""
    worker_count, ready_pids = joblib.effective_n_jobs(n_jobs), {_compile_kernels(pset)}
    for _ in range(_MAX_WARM_UP_ATTEMPTS if worker_count > 1 else 0):
        # One worker may take several calls, so repeat until each has had one.
        with open_map(n_jobs, pset) as map_:
            ready_pids |= set(map_(_compile_kernels, [pset] * worker_count))
        if len(ready_pids) > worker_count:
            break


def _compile_kernels(pset: PrimitiveSet) -> int:
    compile_search(pset)
    return os.getpid()
