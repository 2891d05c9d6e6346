"""Remove the terms and round the exponents that the data supports least."""

from collections.abc import Callable, Sequence

import numpy as np

from deap_kst.constraints.readability import is_function
from deap_kst.primitives.library import CONSTANT, POWER
from deap_kst.simplification.simplifier import FreeNumber, Simplifier
from deap_kst.simplification.substitution import unwrap_edge
from deap_kst.training import LamarckianEvaluator
from deap_kst.training.linearisation import Linearisation
from deap_kst.trees import Edge, KSTTree
from deap_kst.trees.program import INPUT, OUTPUT, Program

# The most complexity that removing a function saves, with its scale and shift.
_FUNCTION_COMPLEXITY = 8


@np.errstate(all="ignore")
def prune(
    individual: KSTTree,
    evaluator: LamarckianEvaluator,
    penalty: float,
    accept: Callable[[KSTTree], bool] = lambda _: True,
) -> None:
    """Drop terms and functions and round exponents, to lower ``log(error) + penalty * size``.

    It is fast enough to run on every accepted child.
    """
    simplifier = Simplifier(individual, evaluator, penalty, accept)
    simplifier.remove_redundant_scales(find_largest_term)
    simplifier.pin_numbers(propose_removal_or_rounding)
    straighten_functions(simplifier)


def straighten_functions(simplifier: Simplifier) -> None:
    """Replace each function by a line where it nearly is one, as a hinge beyond the data is."""
    while any(is_function(edge.primitive) for edge in simplifier.tree.program.edges):
        tree = Linearisation(simplifier.tree.index(), simplifier.evaluator.data)
        loss, index = min(
            (tree.substitutes(OUTPUT, index, tree.values[INPUT, index][None])[0][0], index)
            for index, edge in enumerate(tree.program.edges)
            if is_function(edge.primitive)
        )
        # The other numbers will make up for part of that loss.
        max_loss = tree.residual @ tree.residual * (1 + _FUNCTION_COMPLEXITY * simplifier.penalty)
        if not (loss < max_loss and simplifier.try_edges(unwrap_edge(tree, index))):
            return


def propose_removal_or_rounding(program: Program, number: FreeNumber) -> tuple[float, float] | None:
    """Propose 0 for a weight, and the nearest integer or half-integer for an exponent."""
    index, position, value, standard_error = number
    edge, size = program.edges[index], 2 + 2 * program.sizes[index]
    if position == 0:
        return 0.0, 2 if edge.primitive is CONSTANT else size + 1
    if edge.primitive is not POWER:
        return None
    target = float(round(value))
    if abs(value - target) >= max(0.25, min(2 * standard_error, 0.4)):
        target = round(2 * value) / 2
    return target, {0.0: size, 1.0: 3}.get(target, 1)


def find_largest_term(terms: Sequence[Edge]) -> Edge:
    """Return the term of the largest weight: the one that pruning is least likely to remove."""
    return max(terms, key=lambda term: abs(term.weight))


def find_smallest_variable_term(terms: Sequence[Edge]) -> Edge:
    """Return the term whose weight of 1 gives ``2*x + y + 3``, not ``x + y/2 + 3/2``."""
    return min(terms, key=lambda term: (term.primitive is CONSTANT, abs(term.weight)))
