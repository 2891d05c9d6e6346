"""The paper's evolutionary loop."""

from collections.abc import Callable
from itertools import cycle, islice
from random import Random

from deap import base, tools

from deap_kst.gp.randomness import GLOBAL_RNG
from deap_kst.trees import KSTTree


def eaSMPF(
    population: list[KSTTree],
    toolbox: base.Toolbox,
    survivors: int = 4,
    cxpb: float = 0.7,
    ngen: int = 20,
    threshold: float | None = None,
    stats: tools.Statistics | None = None,
    halloffame: tools.HallOfFame | None = None,
    verbose: bool = False,
    stop: Callable[[], bool] = lambda: False,
    rng: Random = GLOBAL_RNG,
    callback: Callable[[list[KSTTree]], None] = lambda population: None,
    resume: bool = False,
) -> tuple[list[KSTTree], tools.Logbook]:
    """Run Algorithm 1: train every tree, keep the fittest, and refill the population from them.

    Unlike DEAP's loops it evaluates the survivors again, so their training continues. The toolbox
    needs ``evaluate``, ``mate`` and ``mutate``.

    :param survivors: the number of trees that survive each generation.
    :param cxpb: the probability that a child comes from crossover and not from mutation.
    :param ngen: the number of generations after the first.
    :param threshold: stop once the best fitness is below this.
    :param stop: a termination predicate, called after each generation.
    :param callback: called with each generation once it is evaluated.
    :param resume: take ``population`` as the evaluated result of an earlier call, and continue it.
    :returns: the final population, all evaluated, and a logbook.
    """
    if not 1 <= survivors <= len(population):
        raise ValueError(
            f"survivors must be between 1 and the population size {len(population)}, "
            f"not {survivors}"
        )
    logbook = tools.Logbook()
    logbook.header = ["gen", "nevals", *(stats.fields if stats else [])]

    for gen in range(ngen + 1):
        if gen > 0 or not resume:
            fitnesses = toolbox.map(toolbox.evaluate, population)
            for tree, fitness in zip(population, fitnesses, strict=True):
                tree.fitness.values = fitness
            if halloffame is not None:
                halloffame.update(population)
            logbook.record(
                gen=gen, nevals=len(population), **stats.compile(population) if stats else {}
            )
            if verbose:
                print(logbook.stream)
            callback(population)

        parents = tools.selBest(population, survivors)
        is_below_threshold = threshold is not None and parents[0].fitness.values[0] < threshold
        if gen == ngen or is_below_threshold or stop():
            break
        population[:] = parents + varSMPF(parents, toolbox, len(population) - survivors, cxpb, rng)

    return population, logbook


def varSMPF(
    parents: list[KSTTree], toolbox: base.Toolbox, count: int, cxpb: float, rng: Random = GLOBAL_RNG
) -> list[KSTTree]:
    """Return ``count`` children, each parent in turn crossing with another or mutating."""
    children = []
    for parent in islice(cycle(parents), count):
        others = [other for other in parents if other is not parent]
        if others and rng.random() < cxpb:
            child, _ = toolbox.mate(toolbox.clone(parent), toolbox.clone(rng.choice(others)))
        else:
            (child,) = toolbox.mutate(toolbox.clone(parent))
        del child.fitness.values
        children.append(child)
    return children
