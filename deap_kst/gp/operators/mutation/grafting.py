"""A mutation that compares many random subtree insertions by successive halving."""

import numpy as np

from deap_kst.gp.candidates.grammar import Grammar, Symbol
from deap_kst.gp.candidates.guide import Guide
from deap_kst.gp.randomness import to_log_uniform
from deap_kst.kernel import compilation
from deap_kst.kernel.successive_halving import run_successive_halving
from deap_kst.primitives.library import CONSTANT, IDENTITY
from deap_kst.trees import PRODUCT, SUM, Edge, KSTTree, Node
from deap_kst.trees.algebra import normalise_terms
from deap_kst.trees.program import FROM_SUM, INPUT, OUTPUT, Program


@np.errstate(all="ignore")
def mutGraft(
    individual: KSTTree, guide: Guide, grammar: Grammar, kind: Symbol, entrants: int = 128
) -> tuple[KSTTree]:
    """Insert random subtrees from ``grammar`` at random sites, and keep the best result.

    The candidates are trained by successive halving in compiled code, so each costs far less than
    an ordinary child. ``toolbox.evaluate`` is not called for them.

    :param kind: ``Symbol.ADD``, ``MULTIPLY``, ``REPLACE`` or ``WRAP``. One call compares one
        kind, because after a few steps an added term always has a lower loss than a replacement.
    :param entrants: the number of candidates.
    """
    tree, config = guide.loosen(individual), guide.config
    program = tree.program
    if program.has_python_primitive():
        entrants = -(-entrants // config.graft_callback_slowdown)
    penalty = to_log_uniform(guide.rng.random(), *config.graft_penalty_range)
    rows, links, numbers, edge_steps = run_successive_halving(
        grammar.stock(program),
        (_list_graft_sites(program), np.abs(tree.values).mean(axis=2) + 1e-100, len(program.edges)),
        (tree.values, tree.slopes, tree.residual),
        guide.data.blocks,
        compilation.get_power_routines(),
        int(kind),
        np.array(config.graft_rungs),
        entrants,
        penalty,
        guide.data.null_loss,
        guide.rng.getrandbits(63),
    )
    compilation.raise_pending_error()
    guide.evaluator.charge(edge_steps)
    if len(rows):
        library = program.edges + grammar.program.edges
        individual.edges = normalise_terms(
            _build_root_edge([library[row] for row in rows], links, numbers)
        )
    return (individual,)


def _list_graft_sites(program: Program) -> np.ndarray:
    """Return the side and the edge index of each site at which a subtree can be inserted."""
    sites = [(INPUT, 0)]
    for index, edge in enumerate(program.edges[1:], 1):
        if len(program.edges[program.parents[index]].children) > 1:
            sites.append((OUTPUT, index))
        if edge.primitive not in (IDENTITY, CONSTANT):
            sites.append((INPUT, index))
    return np.array(sites)


def _build_root_edge(templates: list[Edge], links: np.ndarray, numbers: np.ndarray) -> Edge:
    """Return the root of a flat program, with the primitives and ``pinned`` of ``templates``."""
    children: dict[int, list[Edge]] = {}
    values = numbers.tolist()
    for index, (source, parent, first, count) in reversed(list(enumerate(links.tolist()))):
        if source < 0:
            source = Node(SUM if source == FROM_SUM else PRODUCT, tuple(children[index]))
        weight, *params = values[first : first + count]
        edge = Edge(
            templates[index].primitive, source, weight, tuple(params), templates[index].pinned
        )
        children.setdefault(parent, []).append(edge)
    return edge
