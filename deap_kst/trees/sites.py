"""The sites of a tree: the inputs and outputs of edges, where operators make changes."""

from collections.abc import Callable
from typing import NamedTuple

from deap_kst.primitives.library import CONSTANT, IDENTITY, POWER
from deap_kst.trees import SUM, Edge, Node
from deap_kst.trees.algebra import normalise_terms
from deap_kst.trees.edges import plain
from deap_kst.trees.program import INPUT, OUTPUT, Program


class Site(NamedTuple):
    """The output or the input of an edge."""

    side: int
    edge: int


ROOT = Site(OUTPUT, 0)


def list_term_sites(program: Program) -> list[Site]:
    """Return the sites at which adding a term gives distinct formulas."""
    sites = [ROOT]
    for index, edge in enumerate(program.edges):
        if edge.primitive not in (IDENTITY, CONSTANT):
            sites.append(Site(INPUT, index))
        if program.is_factor(index):
            sites.append(Site(OUTPUT, index))
    return sites


def list_factor_sites(program: Program) -> list[Site]:
    """Return the sites at which multiplying by a factor gives distinct formulas."""
    sites = [ROOT] if len(program.edges[0].children) > 1 else []
    for index, edge in enumerate(program.edges[1:], 1):
        if not program.is_factor(index):
            sites.append(Site(OUTPUT, index))
        if edge.primitive not in (IDENTITY, CONSTANT, POWER) and len(edge.children) != 1:
            sites.append(Site(INPUT, index))
    return sites


def get_subtree(program: Program, site: Site) -> Edge:
    """Return the edge that computes the value at a site."""
    edge = program.edges[site.edge]
    return plain(edge.source) if site.side == INPUT else edge


def change_site(program: Program, site: Site, change: Callable[[Edge], Edge]) -> tuple[Edge, ...]:
    """Return the root's edges, in normal form, after changing the subtree at a site."""
    new = change(get_subtree(program, site))
    if site.side == INPUT:
        new = program.edges[site.edge]._replace(source=Node(SUM, (new,)))
    return normalise_terms(program.replace({site.edge: new}))
