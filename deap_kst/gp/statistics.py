"""Counts of what each operator of a toolbox costs and contributes."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from deap import base

from deap_kst.gp.individual import Individual
from deap_kst.trees import KSTTree

COLUMNS = CALLS, SECONDS, ACCEPTED, FRONT_ENTRIES = "calls", "seconds", "accepted", "front_entries"


class OperatorStatistics(Counter[tuple[str, str]]):
    """Maps an operator's function name and one of ``COLUMNS`` to a total. ``update`` adds.

    ``accepted`` counts the children that passed ``eaMemetic``'s acceptance test and were feasible,
    and ``front_entries`` those that entered the shared front.
    """

    def instrument(self, toolbox: base.Toolbox) -> None:
        """Record the calls of ``mate``, ``select`` and ``mutate`` or its ``mutations``."""
        toolbox.register("select", self._wrap_timer(toolbox.select))
        toolbox.register("mate", self._wrap_variation(toolbox.mate))
        mutations = getattr(toolbox.mutate, "keywords", {}).get("mutations")
        if isinstance(mutations, Mapping):
            wrapped = {self._wrap_variation(mutate): weight for mutate, weight in mutations.items()}
            toolbox.register("mutate", toolbox.mutate, mutations=wrapped)
        else:
            toolbox.register("mutate", self._wrap_variation(toolbox.mutate))

    def count_child(self, child: KSTTree, column: str) -> None:
        """Add 1 to ``column`` of the operator that produced ``child``, if there is one."""
        if origin := getattr(child, "origin", None):
            self[origin, column] += 1

    def _wrap_timer(self, operator: Callable[..., Any]) -> Callable[..., Any]:
        name = _get_function_name(operator)
        self[name, CALLS] += 0

        def call_timed(*args: Any) -> Any:
            start = time.perf_counter()
            result = operator(*args)
            self[name, SECONDS] += time.perf_counter() - start  # type: ignore[assignment]
            self[name, CALLS] += 1
            return result

        return call_timed

    def _wrap_variation(self, operator: Callable[..., Any]) -> Callable[..., tuple[KSTTree, ...]]:
        name, call_timed = _get_function_name(operator), self._wrap_timer(operator)

        def vary(*parents: KSTTree) -> tuple[KSTTree, ...]:
            result = call_timed(*parents)
            is_valid = isinstance(result, tuple | list) and len(result) == len(parents)
            if not is_valid or not all(isinstance(child, KSTTree) for child in result):
                expected = "(individual,)" if len(parents) == 1 else "(ind1, ind2)"
                raise TypeError(
                    f"the operator {name} must return the tuple of trees {expected}, "
                    f"not {result!r:.80}"
                )
            children = tuple(c if isinstance(c, Individual) else Individual(c) for c in result)
            for child in children:
                child.origin = name
            return children

        return vary


def _get_function_name(operator: Callable[..., Any]) -> str:
    while isinstance(operator, partial):
        operator = operator.func
    return getattr(operator, "__name__", type(operator).__name__)
