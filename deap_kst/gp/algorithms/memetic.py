"""The loop behind ``KSTRegressor``: one survivor per complexity, and pruning before insertion."""

import math
from collections.abc import Callable, Hashable
from operator import attrgetter
from random import Random
from typing import NamedTuple

import numpy as np
from deap import base, tools

from deap_kst.gp.config import DEFAULT_CONFIG, SearchConfig
from deap_kst.gp.operators.selection import selPerSize
from deap_kst.gp.randomness import GLOBAL_RNG
from deap_kst.training import MAX_ERROR
from deap_kst.trees import KSTTree

_get_primitive_name = attrgetter("primitive.name")


class _AcceptanceThreshold(NamedTuple):
    """The error that a child must improve on, and its expected complexity after pruning."""

    error: float
    complexity: float


def eaMemetic(
    population: list[KSTTree],
    toolbox: base.Toolbox,
    lambda_: int = 8,
    cxpb: float = 0.1,
    ngen: int = 100,
    stats: tools.Statistics | None = None,
    halloffame: tools.HallOfFame | None = None,
    verbose: bool = False,
    stop: Callable[[], bool] = lambda: False,
    rng: Random = GLOBAL_RNG,
    penalty: float | None = None,
    *,
    config: SearchConfig = DEFAULT_CONFIG,
) -> tuple[list[KSTTree], tools.Logbook]:
    """Evolve a population that holds the most accurate tree of each complexity.

    The fitness must be ``(error, complexity)``. Besides ``evaluate``, ``select``, ``mate`` and
    ``mutate`` the toolbox needs ``prune``, which shortens an evaluated tree in place, and
    ``feasible``, which returns whether a tree is within the limits. The population may contain
    dominated trees; ``selFront`` removes them.

    :param lambda_: the number of children per generation.
    :param stop: a termination predicate, called after each generation and each accepted child.
    :param penalty: the decrease in ``log(error)`` that one unit of complexity must achieve. If
        given, a child that is far below that gain over its parent is discarded before pruning.
    """
    logbook = tools.Logbook()
    logbook.header = ["gen", "nevals", *(stats.fields if stats else [])]
    seen: set[Hashable] = set()
    children = [tree for tree in population if not tree.fitness.valid]
    thresholds = [_AcceptanceThreshold(MAX_ERROR, tree.complexity) for tree in children]
    population[:] = [tree for tree in population if tree.fitness.valid]

    for gen in range(ngen + 1):
        fitnesses, nevals, stopped = toolbox.map(toolbox.evaluate, children), 0, False
        for child, fitness, threshold in zip(children, fitnesses, thresholds, strict=True):
            child.fitness.values, nevals = fitness, nevals + 1
            if _is_accepted(child, threshold, population):
                toolbox.prune(child)
                if toolbox.feasible(child):
                    population[:] = selPerSize([*population, child])
                    if stopped := gen > 0 and stop():
                        break
        if halloffame is not None:
            halloffame.update(population)
        logbook.record(gen=gen, nevals=nevals, **stats.compile(population) if stats else {})
        if verbose:
            print(logbook.stream)
        if gen < ngen and not population:
            raise ValueError("No initial tree is feasible and defined on every row")
        if gen == ngen or stopped or stop():
            break

        children, thresholds = [], []
        for parent in toolbox.select(population, lambda_):
            if rng.random() < cxpb:
                child, _ = toolbox.mate(
                    toolbox.clone(parent), toolbox.clone(rng.choice(population))
                )
            else:
                (child,) = toolbox.mutate(toolbox.clone(parent))
            if child.edges is not parent.edges and (key := _hash_initial_state(child)) not in seen:
                seen.add(key)
                del child.fitness.values
                children.append(child)
                thresholds.append(_compute_acceptance_threshold(child, parent, penalty, config))

    return population, logbook


def _compute_acceptance_threshold(
    child: KSTTree, parent: KSTTree, penalty: float | None, config: SearchConfig
) -> _AcceptanceThreshold:
    max_increase = config.pruned_complexity_increase
    pruned_complexity = min(
        config.pruned_complexity_fraction * child.complexity, parent.complexity + max_increase
    )
    if penalty is None:
        return _AcceptanceThreshold(MAX_ERROR, pruned_complexity)
    increase = min(child.complexity - parent.complexity, max_increase)
    increase_factor, decrease_factor = config.acceptance_penalty_factors
    penalty_units = increase_factor * increase if increase > 0 else decrease_factor * increase - 1
    error = parent.fitness.values[0] * math.exp(min(-penalty * penalty_units, 10))
    return _AcceptanceThreshold(error, pruned_complexity)


def _is_accepted(
    child: KSTTree, threshold: _AcceptanceThreshold, population: list[KSTTree]
) -> bool:
    """Whether ``child`` is below the threshold's error and non-dominated at its complexity."""
    error = child.fitness.values[0]
    for member in population:
        member_error, member_complexity = member.fitness.values
        if member_complexity > threshold.complexity:
            break
        if member_error <= error * 1.001:
            return False
    return error < min(threshold.error, MAX_ERROR)


def _hash_initial_state(tree: KSTTree) -> int:
    """Return a hash of the structure and the rounded coefficients from which training starts."""
    program = tree.program
    rounded = tree.numbers.view(np.int64) >> 49  # sign, exponent and three mantissa bits
    names = tuple(map(_get_primitive_name, program.edges))
    return hash((names, program.links.tobytes(), program.free.tobytes(), rounded.tobytes()))
