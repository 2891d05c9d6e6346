"""Keep training within constraints on a tree's constants, by backtracking."""

import numpy as np

from deap_kst.constraints.limits import Limits, Predicate
from deap_kst.training.evaluator import LamarckianEvaluator
from deap_kst.trees import KSTTree

_BISECTION_STEPS = 8


def backtrack(tree: KSTTree, start: np.ndarray, is_feasible: Predicate) -> bool:
    """Move an infeasible tree's numbers back towards ``start``, until they are feasible.

    :returns: whether the tree is feasible now. If it is not, its numbers equal ``start``.
    """
    if is_feasible(tree):
        return True
    step, best, fraction = tree.numbers - start, start, 0.0
    tree.numbers = start
    if not is_feasible(tree):
        return False
    for k in range(1, _BISECTION_STEPS + 1):
        tree.numbers = numbers = start + (fraction + 0.5**k) * step
        if is_feasible(tree):
            best, fraction = numbers, fraction + 0.5**k
    tree.numbers = best
    return True


def evaluate_within_limits(tree: KSTTree, evaluator: LamarckianEvaluator, limits: Limits) -> bool:
    """Train a tree and set its fitness, backtracking if need be. Return whether it is feasible."""
    start = tree.numbers
    tree.fitness.values = evaluator(tree)
    if limits.satisfies_constraints(tree):
        return True
    is_restored = backtrack(tree, start, limits.satisfies_constraints)
    tree.fitness.values = evaluator.score(tree, evaluator.train(tree, 0))
    return is_restored
