"""Remove or replace a subtree, using the linearisation to keep the loss low."""

from collections.abc import Callable

import numpy as np

from deap_kst.training.linearisation import Linearisation
from deap_kst.trees import Edge
from deap_kst.trees.algebra import normalise_terms
from deap_kst.trees.edges import constant, sum_of
from deap_kst.trees.program import INPUT, OUTPUT
from deap_kst.trees.sites import Site, change_site, get_subtree


def remove_edge(tree: Linearisation, index: int) -> tuple[Edge, ...]:
    """Return the root's edges with one edge gone: a term dropped, a factor set to its mean."""
    program = tree.program
    is_spare_term = len(program.edges[program.parents[index]].children) > 1
    if is_spare_term and not program.is_factor(index):
        return normalise_terms(program.replace({index: None}))
    mean = float(tree.values[OUTPUT, index].mean())
    return normalise_terms(program.replace({index: constant(mean)}))


def unwrap_edge(tree: Linearisation, index: int) -> tuple[Edge, ...]:
    """Return the root's edges with one edge's primitive replaced by a straight line."""
    inner = Site(INPUT, index)
    part = get_subtree(tree.program, inner)
    return substitute_best(tree, Site(OUTPUT, index), tree.values[inner][None], lambda _: part)


def substitute_best(
    tree: Linearisation, site: Site, values: np.ndarray, build: Callable[[int], Edge]
) -> tuple[Edge, ...]:
    losses, weights, offsets = tree.substitutes(*site, values)
    best = int(losses.argmin())
    new = sum_of(build(best).scaled(float(weights[best])), constant(float(offsets[best])))
    return change_site(tree.program, site, lambda _: new)
