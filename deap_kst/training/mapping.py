"""Copy parameters trained in worker processes back to the parent's individuals."""

import multiprocessing
import os
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import partial
from typing import Any

from deap import gp

from deap_kst.trees import KSTTree
from deap_kst.trees.terminals import get_constants, set_constants

_is_collecting = ContextVar("is_collecting", default=False)


def lamarckian_map(
    inner_map: Callable[..., Iterable[Any]], function: Callable[[Any], Any], items: Iterable[Any]
) -> list[Any]:
    """Map through any order-preserving map, and write trained numbers back to the trees.

    A pool trains copies, and DEAP's loops return only the fitness to the parent. Register this
    as ``toolbox.register("map", lamarckian_map, pool.map)``. Other items are unchanged.
    """
    items = list(items)
    outcomes = list(inner_map(partial(_call_and_collect, function), items))
    for item, (_, numbers) in zip(items, outcomes, strict=True):
        if numbers is not None:
            set_numbers(item, numbers)
    return [result for result, _ in outcomes]


def _call_and_collect(function: Callable[[Any], Any], item: Any) -> tuple[Any, Any]:
    if not isinstance(item, KSTTree | gp.PrimitiveTree):
        return function(item), None
    token = _is_collecting.set(True)
    try:
        return function(item), get_numbers(item)
    finally:
        _is_collecting.reset(token)


def get_numbers(tree: KSTTree | gp.PrimitiveTree) -> Any:
    """Return the state of either kind of tree that training changes."""
    return tree.numbers if isinstance(tree, KSTTree) else get_constants(tree)


def set_numbers(tree: KSTTree | gp.PrimitiveTree, numbers: Any) -> None:
    """Assign a state that ``get_numbers`` returned."""
    if isinstance(tree, KSTTree):
        tree.numbers = numbers
    else:
        set_constants(tree, numbers)


def identify_process() -> tuple[int, bool]:
    """Return the process ID, and whether this is a running ``multiprocessing`` worker.

    A spawned worker is not yet running while it imports the main module.
    """
    return os.getpid(), multiprocessing.parent_process() is not None


def check_training_is_collected(tree: Any, evaluator_process: tuple[int, bool]) -> None:
    """Raise if ``tree`` is a worker's copy whose trained parameters would be discarded.

    A ``PrimitiveTree`` does not record its origin, so it counts as a copy whenever the evaluator
    was created outside the worker.
    """
    if multiprocessing.parent_process() is None or _is_collecting.get():
        return
    message = (
        "this tree was sent to a worker process, where its trained parameters would be lost: "
        'use toolbox.register("map", deap_kst.lamarckian_map, pool.map)'
    )
    if isinstance(tree, KSTTree):
        if tree.sent_by not in (None, os.getpid()):
            raise RuntimeError(message)
    elif evaluator_process != identify_process():
        raise RuntimeError(
            f"{message}. If the whole run is in a worker, create the evaluator there"
        )
