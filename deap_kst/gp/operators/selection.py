"""Selection for fitnesses of the form (error, complexity)."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from random import Random

import numpy as np

from deap_kst.gp.config import DEFAULT_CONFIG, SearchConfig
from deap_kst.gp.randomness import GLOBAL_RNG, to_log_uniform
from deap_kst.trees import KSTTree


def description_length(individual: KSTTree, penalty: float) -> float:
    """Return ``log(error) + penalty * complexity``, whose ranking is scale-invariant."""
    error, complexity = individual.fitness.values
    return math.log(error) + penalty * complexity


def selPerSize(individuals: Iterable[KSTTree], k: int | None = None) -> list[KSTTree]:
    """Return the most accurate individual of each complexity, simplest first.

    :param k: if given, return exactly ``k``, as DEAP's loops expect. The selection is repeated on
        the remaining individuals, and its last result is thinned evenly by rank.
    """
    if k is not None:
        return _select_by_layers(selPerSize, individuals, k)
    best: dict[float, tuple[float, KSTTree]] = {}
    for individual in individuals:
        error, complexity = individual.fitness.values[:2]
        if complexity not in best or error < best[complexity][0]:
            best[complexity] = error, individual
    return [best[complexity][1] for complexity in sorted(best)]


def selFront(individuals: Iterable[KSTTree], k: int | None = None) -> list[KSTTree]:
    """Return the individuals that are more accurate than all simpler ones, simplest first.

    :param k: if given, return exactly ``k`` from successive fronts, as in ``selPerSize``.
    """
    if k is not None:
        return _select_by_layers(selFront, individuals, k)
    front: list[KSTTree] = []
    min_error = math.inf
    for individual in selPerSize(individuals):
        error = individual.fitness.values[0]
        if not front or error < min_error:
            front.append(individual)
            min_error = error
    return front


def _select_by_layers(
    select_layer: Callable[[list[KSTTree]], list[KSTTree]], individuals: Iterable[KSTTree], k: int
) -> list[KSTTree]:
    population = list(individuals)
    if k < 0 or (k and not population):
        raise ValueError(f"cannot select k={k} individuals from {len(population)}")
    chosen: list[KSTTree] = []
    remaining: list[KSTTree] = []
    while len(chosen) < k:
        remaining = remaining or population
        layer = select_layer(remaining)
        selected_ids = set(map(id, layer))
        remaining = [each for each in remaining if id(each) not in selected_ids]
        if len(layer) > (count := k - len(chosen)):
            by_error = sorted(layer, key=lambda each: each.fitness.values[0])
            ranks = np.linspace(0, len(layer) - 1, count).round().astype(int)
            layer = sorted((by_error[i] for i in ranks), key=lambda each: each.fitness.values[1])
        chosen += layer
    return chosen


def selShortest(
    individuals: Sequence[KSTTree],
    k: int,
    penalties: tuple[float, float],
    tried: Counter[tuple[float, ...]] | None = None,
    boredom: float = 10.0,
    rng: Random = GLOBAL_RNG,
) -> list[KSTTree]:
    """Select ``k`` times the minimum ``description_length``, each time with a random penalty.

    :param penalties: the range from which the penalty is drawn, log-uniformly.
    :param tried: counts the selections by fitness. Pass one ``Counter`` to count across calls.
    :param boredom: the complexity added to an individual per unit of ``log(1 + selections/4)``,
        which spreads the selections over more individuals.
    """
    tried = Counter() if tried is None else tried
    keys = [individual.fitness.values for individual in individuals]
    errors, complexities = np.array(keys).T
    log_errors, counts = np.log(errors), np.array([tried[key] for key in keys])
    chosen, sizes = [], complexities + boredom * np.log1p(counts / 4)
    for _ in range(k):
        i = (log_errors + to_log_uniform(rng.random(), *penalties) * sizes).argmin()
        counts[i] += 1
        sizes[i] = complexities[i] + boredom * math.log1p(counts[i] / 4)
        tried[keys[i]] += 1
        chosen.append(individuals[i])
    return chosen


def selKnees(
    individuals: Sequence[KSTTree],
    k: int,
    tried: Counter[tuple[float, ...]] | None = None,
    *,
    config: SearchConfig = DEFAULT_CONFIG,
) -> list[KSTTree]:
    """Distribute ``k`` selections over the Pareto front, favouring its knee points.

    A member's number of selections grows with its decrease in ``log(error)`` from the next
    simpler member. On exact data every correction term reduces the error, so a complexity penalty
    would select only the largest trees, although small ones are more often close to the solution.

    :param tried: counts the selections by fitness. Pass one ``Counter`` to count across calls.
    """
    front, tried = selFront(individuals), Counter() if tried is None else tried
    keys = [individual.fitness.values for individual in front]
    log_errors = np.log([error for error, _ in keys])
    min_weight, max_weight = config.knee_weight_range
    weights = np.minimum(min_weight - np.diff(log_errors, prepend=log_errors[0] + 0.3), max_weight)
    weights[-1] += config.knee_best_weight
    counts, chosen = np.array([tried[key] for key in keys]), []
    for _ in range(k):
        i = ((counts + 1) / weights).argmin()
        counts[i] += 1
        tried[keys[i]] += 1
        chosen.append(front[i])
    return chosen
