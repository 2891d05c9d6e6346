"""Fit the thresholds of steps, by which the loss has no gradient."""

import math

import numpy as np

from deap_kst.objectives.dataset import Dataset
from deap_kst.primitives.library import CONSTANT, STEP
from deap_kst.trees import SUM, KSTTree, Node
from deap_kst.trees.edges import WEIGHT, plain
from deap_kst.trees.program import FIRST_NUMBER


@np.errstate(all="ignore")
def fit_thresholds(tree: KSTTree, data: Dataset) -> bool:
    """Set the free constant ``c`` of each ``step(u + c)`` to its optimum, in place.

    The loss is constant between two neighbouring values of ``u``, so ``c`` becomes the number of
    the fewest digits in the best such interval. Return whether the tree has such a constant.
    """
    program, indices = tree.program, []
    for index, edge in enumerate(program.edges):
        if edge.primitive is CONSTANT and not edge.pinned & WEIGHT:
            primitive, source = program.edges[program.parents[index]][:2]
            if primitive is STEP and isinstance(source, Node) and source.op == SUM:
                indices.append(index)
    for index in indices:
        _fit_threshold(tree, index, data)
    return bool(indices)


def _fit_threshold(tree: KSTTree, index: int, data: Dataset) -> None:
    program = tree.index()
    numbers, position = program.numbers.copy(), program.links[index, FIRST_NUMBER]

    def compute_row_losses(shift: float) -> np.ndarray:
        numbers[position] = shift
        predictions = program.evaluate(data.X.T, numbers, is_traceable=False)
        predictions = np.broadcast_to(predictions, data.y.shape)
        losses = data.weights * data.likelihood.compute_row_losses(data.y, predictions)
        return np.nan_to_num(losses, nan=1e200, posinf=1e200)

    argument = KSTTree([plain(program.edges[program.parents[index]].source)])
    u = argument.predict(data.X) - program.edges[index].weight
    order = np.argsort(u)
    u, below, above = u[order], *(compute_row_losses(c)[order] for c in (-math.inf, math.inf))
    losses = below.cumsum()[:-1] + above[::-1].cumsum()[::-1][1:]
    is_gap = np.diff(u) > 1e-12 * np.abs(u).max()
    if is_gap.any():
        best = np.flatnonzero(is_gap)[losses[is_gap].argmin()]
        numbers[position] = -_find_shortest_decimal(float(u[best]), float(u[best + 1]))
        tree.numbers = numbers


def _find_shortest_decimal(low: float, high: float) -> float:
    """Return the number of the fewest significant digits that is clearly between the bounds."""
    margin, middle = 1e-3 * (high - low), (low + high) / 2
    candidates = (0.0, *(float(f"{middle:.{digits}e}") for digits in range(16)))
    return next((c for c in candidates if low + margin < c < high - margin), middle)
