"""The thorough simplification of a final formula: removals, rewrites and constant snapping."""

import contextlib
import math
from collections.abc import Callable, Iterator

import numpy as np
import sympy

from deap_kst.primitives.library import CONSTANT, IDENTITY, POWER, SIN
from deap_kst.simplification.pruning import (
    find_largest_term,
    find_smallest_variable_term,
    propose_removal_or_rounding,
    straighten_functions,
)
from deap_kst.simplification.simplifier import FreeNumber, Measure, Simplifier
from deap_kst.simplification.substitution import remove_edge, unwrap_edge
from deap_kst.training import LamarckianEvaluator
from deap_kst.training.linearisation import Linearisation
from deap_kst.trees import Edge, KSTTree
from deap_kst.trees.algebra import normalise_terms
from deap_kst.trees.constants import find_simplest_constant
from deap_kst.trees.program import Program
from deap_kst.trees.rewrites import fix_scales, generate_rewrites
from deap_kst.trees.symbolic import from_sympy

# A number may be pinned at a value within this many standard errors.
_MAX_DEVIATIONS = 3
# A number that the data determines to this relative precision is exact, and not a measurement.
_EXACT_TOLERANCE = 1e-5
# Above this complexity, the slowest rewrites are skipped.
_MAX_SHORT_COMPLEXITY = 80


@np.errstate(all="ignore")
def polish(
    individual: KSTTree,
    evaluator: LamarckianEvaluator,
    penalty: float,
    accept: Callable[[KSTTree], bool] = lambda _: True,
    stop: Callable[[], bool] = lambda: False,
    measure: Measure | None = None,
) -> None:
    """Try every removal and rewrite, and pin the numbers that are part of the structure.

    On exact data any number may snap to a simple constant such as 1/(4π). On noisy data a
    coefficient is a measurement: only exponents, a weight of ±1 and a cosine's phase are pinned.

    :param measure: returns a trained tree's description length, in units of ``log(error)``. The
        default is ``log(error) + penalty * complexity``.
    """
    data = evaluator.data
    simplifier = Simplifier(individual, evaluator, penalty, accept, stop, measure)
    slack = _MAX_DEVIATIONS**2 / len(data)
    for _ in range(3):
        straighten_functions(simplifier)
        simplifier.remove_redundant_scales(find_largest_term)
        simplifier.pin_numbers(propose_removal_or_rounding, 3, slack if measure else 0.0)
        complexity = individual.complexity
        _try_shorter_forms(simplifier)
        if individual.complexity >= complexity:
            break
    if individual.complexity < _MAX_SHORT_COMPLEXITY:
        # Snapping a short formula is quick, and a law found at the last moment needs it too.
        simplifier.stop = lambda: False
    simplifier.remove_redundant_scales(find_smallest_variable_term)
    simplifier.pin_numbers(_propose_constant, 4, slack)
    if not len(individual.program.free) and individual.complexity < _MAX_SHORT_COMPLEXITY:
        simplifier.stop = stop
        _rearrange(simplifier)
    # Removing scales is exact in algebra, but not always in floating point.
    individual.fitness.values = evaluator.score(individual, evaluator.train(individual, 0))


def _try_shorter_forms(simplifier: Simplifier) -> None:
    """Visit each edge once. After a change, the edge that has moved to its index is next."""
    index, tree = 0, Linearisation(simplifier.tree.index(), simplifier.evaluator.data)
    while index < len(tree.program.edges) and not simplifier.stop():
        if any(map(simplifier.try_edges, _generate_shorter_forms(tree, index))):
            tree = Linearisation(simplifier.tree.index(), simplifier.evaluator.data)
        else:
            index += 1


def _generate_shorter_forms(tree: Linearisation, index: int) -> Iterator[tuple[Edge, ...]]:
    program, edge = tree.program, tree.program.edges[index]
    is_short = program.complexity < _MAX_SHORT_COMPLEXITY
    # A long root is seldom worth factoring, and pruning has already tested the terms' weights.
    for rewrite in generate_rewrites(edge) if is_short or index else ():
        root = fix_scales(program.replace({index: rewrite()}), find_largest_term)
        if KSTTree(edges := normalise_terms(root)).complexity < program.complexity:
            yield edges
    if index and (is_short or program.is_factor(index)):
        yield remove_edge(tree, index)
    if edge.primitive not in (IDENTITY, CONSTANT):
        yield unwrap_edge(tree, index)
    if edge.primitive is POWER:
        # A power of an indicator equals the indicator.
        yield normalise_terms(program.replace({index: edge.with_number(1, 1.0, True)}))


def _propose_constant(program: Program, number: FreeNumber) -> tuple[float, float] | None:
    index, position, value, standard_error = number
    tolerance = _MAX_DEVIATIONS * standard_error + 1e-12 * abs(value)
    if abs(value) <= tolerance:
        return None
    # Any number is near some constant: accept one only if chance would rarely put it this near.
    max_cost = math.log2(abs(value) / tolerance) - 3
    if program.parents[index] == 0:
        # The weight of a whole term usually has units, and is then 1 only by coincidence.
        max_cost -= 2
    siblings = program.edges[program.parents[index]].children
    is_unit = (abs(abs(e.weight) - 1) < tolerance for e in siblings if e.primitive is not CONSTANT)
    is_term = position == 0 and program.edges[index].primitive is not CONSTANT
    if is_term and not program.is_factor(index) and sum(is_unit) > 1:
        # Like quantities add without a coefficient, as in m1 + m2.
        max_cost = max(max_cost, 0)
    is_exact = tolerance < _EXACT_TOLERANCE * abs(value)
    is_phase = program.edges[program.parents[index]].primitive is SIN
    if is_phase and program.edges[index].primitive is CONSTANT and not is_exact:
        is_cosine = abs(abs(value) - math.pi / 2) < tolerance
        return (math.copysign(math.pi / 2, value), 1) if is_cosine else None
    match = find_simplest_constant(value, tolerance, max_cost if is_exact else min(max_cost, 0))
    return (math.copysign(match.value, value), 1) if match else None


def _rearrange(simplifier: Simplifier) -> None:
    """Let SymPy factor or expand a formula whose numbers are all exact."""
    formula = simplifier.tree.sympy()
    symbols = sympy.symbols(f"x:{simplifier.tree.program.n_features}")
    min_operation_count = sympy.count_ops(formula)
    # High powers would expand into thousands of terms.
    if sum(abs(power.exp) for power in formula.atoms(sympy.Pow) if power.base.is_Add) > 6:
        return
    for rewrite in sympy.factor_terms, sympy.together, sympy.factor, sympy.expand:
        if simplifier.stop() or sympy.count_ops(other := rewrite(formula)) >= min_operation_count:
            continue
        with contextlib.suppress(ValueError):
            edges = normalise_terms(from_sympy(other, symbols))
            # Normalising a phase can make it a fitted number again.
            is_exact = not len(KSTTree(edges).program.free)
            if is_exact and simplifier.try_edges(edges, simplifier.penalty * _MAX_SHORT_COMPLEXITY):
                min_operation_count = sympy.count_ops(other)
