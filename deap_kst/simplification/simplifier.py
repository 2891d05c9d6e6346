"""Greedy simplification: a change is kept if, after retraining, it shortens the description."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from deap_kst.training import MAX_ERROR, LamarckianEvaluator
from deap_kst.training.linearisation import Linearisation
from deap_kst.trees import Edge, KSTTree
from deap_kst.trees.algebra import normalise_terms
from deap_kst.trees.program import Program
from deap_kst.trees.rewrites import fix_scales

# The most by which a change may shorten the description, beyond the complexity that it saves.
_MAX_UNSEEN_SAVING = 10


class FreeNumber(NamedTuple):
    """A trainable number: its edge's index, its position there, its value and standard error."""

    edge_index: int
    position: int
    value: float
    standard_error: float


# Returns the value at which to pin a number and the complexity that this saves, or None.
Proposer = Callable[[Program, FreeNumber], tuple[float, float] | None]
# Returns a trained tree's description length, in units of log(error).
Measure = Callable[[KSTTree], float]


class Simplifier:
    """Changes an evaluated tree in place, one accepted step at a time.

    :param measure: the criterion; by default ``log(error) + penalty * complexity``. ``penalty``
        then only decides which pins are worth training.
    """

    def __init__(
        self,
        tree: KSTTree,
        evaluator: LamarckianEvaluator,
        penalty: float,
        accept: Callable[[KSTTree], bool],
        stop: Callable[[], bool] = lambda: False,
        measure: Measure | None = None,
    ) -> None:
        self.tree, self.evaluator, self.penalty = tree, evaluator, penalty
        self.accept, self.stop, self.measure = accept, stop, measure
        self._update(tree.fitness.values[0])

    def try_edges(self, edges: Iterable[Edge], slack: float = 0.0) -> bool:
        """Train other edges, and adopt them if they lengthen the description by under ``slack``."""
        candidate = KSTTree(edges)
        if self.stop() or not self.accept(candidate):
            return False
        error = self.evaluator.train(candidate, self.evaluator.steps)
        # A cheap bound spares ``measure`` the candidates that are far worse.
        saved = max(self.tree.complexity - candidate.complexity, 0) + _MAX_UNSEEN_SAVING
        if error == MAX_ERROR or math.log(error / self.error) > self.penalty * saved + slack:
            return False
        if not self._compute_length(candidate, error) < self._length + slack:
            return False
        self.tree.edges = candidate.edges
        self._update(error)
        return True

    def remove_redundant_scales(self, choose: Callable[[Sequence[Edge]], Edge]) -> None:
        """Pin one weight in each sum whose scale is redundant. The function stays the same."""
        edges = normalise_terms(fix_scales(self.tree.root, choose))
        if edges != self.tree.edges:
            self.tree.edges = edges
            self._update(self.error)

    def pin_numbers(self, propose: Proposer, max_rejections: int = 1, slack: float = 0.0) -> None:
        """Pin numbers at proposed values, until ``max_rejections`` attempts in a row fail.

        :param slack: an extra increase of ``log(error)`` at which a pin is still worth training.
        """
        rejected: set[int] = set()
        while len(rejected) < max_rejections and not self.stop():
            program = self.tree.index()
            if not (pins := list(self._plan_pins(program, propose, rejected, slack))):
                return
            # All the pins at once usually succeed, and otherwise the cheapest alone may.
            for count in dict.fromkeys((len(pins), 1)):
                indices = {index for index, _ in pins[:count]}
                edges = normalise_terms(program.rebuild(pins[count - 1][1], pin=indices))
                if self.try_edges(edges, 0.0 if self.measure else slack * count):
                    rejected.clear()
                    break
            else:
                rejected.add(pins[0][0])

    def _update(self, error: float) -> None:
        self.error, self._length = error, self._compute_length(self.tree, error)
        self.tree.fitness.values = self.evaluator.score(self.tree, error)

    def _compute_length(self, tree: KSTTree, error: float) -> float:
        if self.measure:
            return self.measure(tree)
        return math.log(error) + self.penalty * tree.complexity

    def _plan_pins(
        self, program: Program, propose: Proposer, rejected: set[int], slack: float
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Yield indices of numbers to pin, cheapest first, each with all the numbers after it.

        This is Optimal Brain Surgeon (Hassibi and Stork, 1993): the Gauss-Newton model gives
        each pin's cost and the other numbers' response, with no training in between.
        """
        data, free = self.evaluator.data, program.free
        covariance = Linearisation(program, data).covariance()
        numbers, locations = program.numbers.copy(), program.locate_numbers()
        remaining = [k for k in range(len(free)) if free[k] not in rejected]
        while remaining:
            proposals = []
            values, variances = numbers[free].tolist(), covariance.diagonal().tolist()
            for k in remaining:
                if not 0 < variances[k] < math.inf or not math.isfinite(values[k]):
                    continue
                standard_error = math.sqrt(variances[k] * self.error / len(data))
                index, position = locations[int(free[k])]
                number = FreeNumber(index, position, values[k], standard_error)
                if proposal := propose(program, number):
                    target, saved = proposal
                    max_increase = self.error * math.expm1(min(self.penalty * saved + slack, 5))
                    shift = values[k] - target
                    proposals.append((shift * shift / variances[k] / max_increase, k, target))
            relative_cost, k, target = min(proposals, default=(math.inf, 0, 0.0))
            if relative_cost > 1:
                return
            response = covariance[k] / covariance[k, k]
            numbers = numbers.copy()
            numbers[free] -= response * (values[k] - target)
            numbers[free[k]] = target
            covariance = covariance - np.outer(response, covariance[k])
            covariance[k] = covariance[:, k] = 0.0
            remaining.remove(k)
            yield int(free[k]), numbers
