"""Monotonicity and an output range, proven over a box of inputs by interval arithmetic."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from deap_kst.constraints.interval_programs import build_interval_program
from deap_kst.kernel.branch_and_bound import MAX_DEPTH, VALUE, prove_lower_bound
from deap_kst.trees import KSTTree

Bounds = tuple[float | None, float | None]


def resolve_bounds(bounds: Bounds | None) -> tuple[float, float]:
    """Return ``(low, high)`` with infinities in place of ``None``."""
    low, high = (None, None) if bounds is None else bounds
    return -math.inf if low is None else float(low), math.inf if high is None else float(high)


class ShapeConstraint:
    """A predicate: whether a tree provably has a shape on the box of the ranges of ``X``.

    It never accepts a tree that violates the shape, or is undefined, anywhere in the box.

    :param monotonic: 1 (non-decreasing) or -1 (non-increasing), by feature index.
    :param output_range: inclusive bounds on the value; ``None`` leaves an end open.
    :param max_evaluations: a tree is rejected if the proof of one inequality takes more interval
        evaluations.
    """

    def __init__(
        self,
        X: ArrayLike,
        monotonic: Mapping[int, int] | None = None,
        output_range: Bounds | None = None,
        max_evaluations: int = 2_000,
    ) -> None:
        self.box = np.column_stack([np.min(X, axis=0), np.max(X, axis=0)]).astype(np.float64)
        self.monotonic, self.output_range = dict(monotonic or {}), resolve_bounds(output_range)
        self.max_evaluations = max_evaluations
        for feature, sign in self.monotonic.items():
            if feature not in range(len(self.box)) or sign not in (-1, 0, 1):
                raise ValueError(
                    f"monotonic must map feature indices below {len(self.box)} to 1, -1 or 0, "
                    f"not {feature!r} to {sign!r}"
                )

    def __call__(self, tree: KSTTree) -> bool:
        if tree.program.n_features > len(self.box):
            raise ValueError(
                f"the tree reads feature {tree.program.n_features - 1}, "
                f"but X has {len(self.box)} columns"
            )
        features, (low, high) = tree.features, self.output_range
        goals = [(j, float(sign), 0.0) for j in features if (sign := self.monotonic.get(j))]
        goals += [(VALUE, -1.0, -high)] * (high < math.inf)
        # Without a lower bound, this goal proves that the tree is defined on the whole box.
        goals.append((VALUE, 1.0, low))
        program, indices = build_interval_program(tree), np.array(features, np.int64)
        boxes = np.zeros((MAX_DEPTH + 2, *self.box.shape))
        duals = np.empty((len(tree.program.edges) + len(program[0]), 4))
        for goal in goals:
            boxes[0] = self.box
            if not prove_lower_bound(program, indices, goal, boxes, duals, self.max_evaluations):
                return False
        return True
