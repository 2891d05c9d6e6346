"""A map over a Dask cluster that sends the data to each worker once. Needs the ``dask`` extra."""

import io
import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import cloudpickle
from distributed import Client, WorkerPlugin, get_worker


@contextmanager
def dask_map(client: Client, shared: object) -> Iterator[Callable[..., list[Any]]]:
    """Yield an order-preserving map, for ``Archipelago.advance`` or ``lamarckian_map``.

    The tasks of a failed worker are retried on another.

    :param shared: the object with the data, such as a ``Task`` or an evaluator. Each worker keeps a
        copy until the context ends, and calls refer to that. Later changes do not reach it.
    """
    name = f"deap-kst-{uuid.uuid4().hex}"

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, value: object) -> str | None:
            return name if value is shared else None

    def serialise_call(*call: Any) -> bytes:
        Pickler(stream := io.BytesIO()).dump(call)
        return stream.getvalue()

    def map_on_cluster(function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        calls = [serialise_call(function, item) for item in items]
        return client.gather(client.map(_run_call, calls, key="deap-kst", pure=False))

    client.register_plugin(_SharedObjectPlugin(shared), name=name)
    try:
        yield map_on_cluster
    finally:
        client.unregister_worker_plugin(name)


class _SharedObjectPlugin(WorkerPlugin):
    """Unlike scattered data, a plugin is never evicted, and reaches workers that join later."""

    def __init__(self, value: object) -> None:
        self.value = value


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, name: str) -> object:
        plugin = get_worker().plugins[name]
        assert isinstance(plugin, _SharedObjectPlugin)
        return plugin.value


def _run_call(serialised_call: bytes) -> Any:
    function, item = _Unpickler(io.BytesIO(serialised_call)).load()
    return function(item)
