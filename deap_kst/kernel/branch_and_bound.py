"""Prove an inequality on a tree's value or derivative over a box, by subdividing the box."""

import math

import numpy as np

from deap_kst.kernel.intervals import (
    Interval,
    IntervalProgram,
    add_down,
    bound_tree,
    multiply,
    strict_helper,
)
from deap_kst.kernel.jit import kernel

# The value of ``feature`` for an inequality on the tree's value.
VALUE = np.iinfo(np.int32).max
MAX_DEPTH = 64


@strict_helper
def _orient(low: float, high: float, sign: float) -> Interval:
    return (low, high) if sign > 0 else (-high, -low)


@strict_helper
def _bound_goal(
    program: IntervalProgram, box: np.ndarray, feature: int, sign: float, duals: np.ndarray
) -> Interval:
    dual = bound_tree(program, box, feature, duals)
    return _orient(dual[0], dual[1], sign) if feature == VALUE else _orient(dual[2], dual[3], sign)


@strict_helper
def _copy_box(source: np.ndarray, target: np.ndarray, features: np.ndarray) -> None:
    for j in features:
        target[j, 0], target[j, 1] = source[j, 0], source[j, 1]


@kernel(fastmath=False)
def prove_lower_bound(
    program: IntervalProgram,
    features: np.ndarray,
    goal: tuple[int, float, float],
    boxes: np.ndarray,
    duals: np.ndarray,
    max_evaluations: int,
) -> bool:
    """Return whether ``sign*g >= bound`` is proven on ``boxes[0]``, and the tree finite there.

    :param features: those that the tree reads.
    :param goal: ``(feature, sign, bound)``. ``g`` is the derivative by ``feature``, or the value.
    :param boxes: scratch space for ``MAX_DEPTH + 2`` boxes: a stack, a midpoint and the root box.
    """
    feature, sign, bound = goal
    point, root, top, evaluations = boxes[MAX_DEPTH], boxes[MAX_DEPTH + 1], 0, 0
    _copy_box(boxes[0], root, features)
    while top >= 0:
        box = boxes[top]
        low, high = _bound_goal(program, box, feature, sign, duals)
        evaluations += 1
        if low >= bound:
            top -= 1
            continue
        for j in features:
            point[j, 0] = point[j, 1] = box[j, 0] + (box[j, 1] - box[j, 0]) / 2
        mean_value_bound, point_high = _bound_goal(program, point, feature, sign, duals)
        if not point_high >= bound or evaluations > max_evaluations or top + 1 == MAX_DEPTH:
            return False

        split, best_score, has_shrunk = -1, -1.0, False
        for j in features:
            start, middle, end = box[j, 0], point[j, 0], box[j, 1]
            if start == end:
                continue
            evaluations += 1
            score = (end - start) / (root[j, 1] - root[j, 0])
            if feature == VALUE and high - low < math.inf:
                slope_low, slope_high = _bound_goal(program, box, j, sign, duals)
                if slope_low >= 0 or slope_high <= 0:
                    # The minimum is on one face of the box.
                    box[j, 0] = box[j, 1] = start if slope_low >= 0 else end
                    has_shrunk = True
                offsets = add_down(start, -middle), -add_down(middle, -end)
                change = multiply(slope_low, slope_high, offsets[0], offsets[1])[0]
                mean_value_bound = add_down(mean_value_bound, change)
                score = -change if change > -math.inf else 1e300 * score
            else:
                # Split where the enclosure narrows most if the feature is held constant.
                box[j, 0] = box[j, 1] = middle
                fixed_low, fixed_high = _bound_goal(program, box, feature, sign, duals)
                box[j, 0], box[j, 1], mean_value_bound = start, end, -math.inf
                if high - low < math.inf:
                    score *= 1 - (fixed_high - fixed_low) / (high - low)
                elif not fixed_high - fixed_low < math.inf:
                    score /= 16
            if score > best_score:
                split, best_score = j, score
        if has_shrunk:
            continue
        if split < 0:
            return False
        if mean_value_bound >= bound:
            top -= 1
            continue
        top += 1
        _copy_box(box, boxes[top], features)
        box[split, 0] = boxes[top, split, 1] = point[split, 0]
    return True
