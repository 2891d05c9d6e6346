"""The SMPF paper's mutation (section 3.2.4)."""

from random import Random

from deap_kst.gp.operators.initialization import create_random_edge
from deap_kst.gp.randomness import GLOBAL_RNG
from deap_kst.primitives import PrimitiveSet
from deap_kst.trees import KSTTree


def mutEdge(
    individual: KSTTree,
    pset: PrimitiveSet,
    delete_pb: float = 0.5,
    n_mutations: int = 1,
    rng: Random = GLOBAL_RNG,
) -> tuple[KSTTree]:
    """Mutate a random edge, ``n_mutations`` times.

    With probability ``delete_pb`` an edge from a feature is removed, along with any node that
    it leaves empty. Otherwise, or if that would empty the tree, any edge gets another primitive
    with random parameters.
    """
    for _ in range(n_mutations):
        program = individual.index()
        leaves = [i for i, edge in enumerate(program.edges) if not edge.children]
        if len(leaves) > 1 and rng.random() < delete_pb:
            index = rng.choice(leaves)
            while len(program.edges[program.parents[index]].children) == 1:
                index = program.parents[index]
            individual.edges = program.replace({index: None}).children
        else:
            index = rng.randrange(1, len(program.edges))
            old = program.edges[index]
            others = [primitive for primitive in pset if primitive is not old.primitive]
            new = create_random_edge(rng.choice(others or pset.primitives), old.source, rng)
            individual.edges = program.replace({index: new}).children
    return (individual,)
