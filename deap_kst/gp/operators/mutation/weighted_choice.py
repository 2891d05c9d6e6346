"""A mutation that delegates to one of several others."""

from collections.abc import Callable, Mapping
from random import Random

from deap_kst.gp.randomness import GLOBAL_RNG
from deap_kst.trees import KSTTree

Mutation = Callable[[KSTTree], tuple[KSTTree]]


def mutOneOf(
    individual: KSTTree, mutations: Mapping[Mutation, float], rng: Random = GLOBAL_RNG
) -> tuple[KSTTree]:
    """Apply one of ``mutations``, drawn with probability proportional to its weight."""
    (mutate,) = rng.choices(list(mutations), list(mutations.values()))
    return mutate(individual)
