"""Crossovers. Each changes both trees in place and returns them."""

from random import Random

from deap_kst.gp.randomness import GLOBAL_RNG
from deap_kst.trees import KSTTree
from deap_kst.trees.algebra import normalise_terms


def cxNode(ind1: KSTTree, ind2: KSTTree, rng: Random = GLOBAL_RNG) -> tuple[KSTTree, KSTTree]:
    """Swap a random middle node of each tree, with all its edges and their trained parameters."""
    edges1, edges2 = list(ind1.edges), list(ind2.edges)
    i, j = rng.randrange(len(edges1)), rng.randrange(len(edges2))
    edges1[i], edges2[j] = edges2[j], edges1[i]
    ind1.edges, ind2.edges = edges1, edges2
    return ind1, ind2


def cxSubtree(ind1: KSTTree, ind2: KSTTree, rng: Random = GLOBAL_RNG) -> tuple[KSTTree, KSTTree]:
    """Swap a random subtree of each tree, at any depth."""
    first, second = ind1.index(), ind2.index()
    i, j = rng.randrange(1, len(first.edges)), rng.randrange(1, len(second.edges))
    ind1.edges = normalise_terms(first.replace({i: second.edges[j]}))
    ind2.edges = normalise_terms(second.replace({j: first.edges[i]}))
    return ind1, ind2
