"""Fit a given tree's constants without starting values."""

from collections.abc import Collection

import numpy as np

from deap_kst.objectives.dataset import Dataset
from deap_kst.training.starting_points import PERIODIC_FUNCTIONS, draw_starting_points
from deap_kst.training.tied_constants import TiedTrainer
from deap_kst.trees import KSTTree
from deap_kst.trees.ties import Ties

# Successive halving: the number of points in each rung, and their training steps.
_RUNGS = ((192, 6), (32, 20), (8, 60))
_FINAL_STEPS, _TOLERANCE = 200, 1e-13
# A frequency's basin of attraction is narrow, so such formulas get this many times the points.
_PERIODIC_FACTOR = 6
_SCREENING_ROW_COUNT = 256
# Optima whose losses differ by less than this fraction are equivalent.
_EQUIVALENT_LOSS = 1e-7


def fit_constants(
    tree: KSTTree, data: Dataset, ties: Ties = (), given: Collection[int] = (), seed: int = 0
) -> tuple[KSTTree, float]:
    """Return a copy of ``tree`` at the best optimum from many starts, and its loss.

    The loss is infinite if the tree is undefined on some row at every start. The copy has the same
    layout, so indices in ``tree.numbers`` stay valid. The data needs no scaling.

    :param ties: lists of indices in ``tree.numbers``. The numbers of a list share one value.
    :param given: the indices of numbers whose values are estimates. Half of the starts keep them.
    """
    trainer, rng = TiedTrainer(tree, ties), np.random.default_rng(seed)
    own_point, sample = trainer.get_point(), _sample_rows(data, rng)
    is_periodic = any(edge.primitive.name in PERIODIC_FUNCTIONS for edge in tree.program.edges)
    factor = _PERIODIC_FACTOR if is_periodic else 1
    kept = [k for k, group in enumerate(trainer.groups) if group[0] in given]
    count = factor * _RUNGS[0][0] // 2
    drawn = (
        draw_starting_points(tree, trainer.groups, sample.X, sample.y, count, rng, each)
        for each in (kept, ())
    )
    points = np.vstack([own_point, *drawn])
    for rung, (size, steps) in enumerate(_RUNGS):
        points = points[: size * (factor if rung < 2 else 1) + 1]
        points, losses = trainer.train_points(points, sample, steps, _TOLERANCE)
        losses[0] = -np.inf  # the tree's own point is never eliminated
        points = points[np.argsort(losses, kind="stable")]
    points, losses = trainer.train_points(points, data, _FINAL_STEPS, _TOLERANCE)

    # Among equivalent optima, such as a mirrored sign or an aliased frequency, prefer the one
    # nearest to the given values, then the one with the formula's own signs, then the smallest.
    def rank_optimum(index: int) -> tuple[float, ...]:
        point = points[index]
        distance = np.abs(point - own_point)[kept] / (np.abs(own_point[kept]) + 1e-300)
        flip_count = np.sum(np.signbit(point) != np.signbit(own_point))
        return round(float(distance.sum()), 2), flip_count, np.log(np.abs(point) + 1e-300).sum()

    is_best = losses <= losses.min() * (1 + _EQUIVALENT_LOSS) + data.resolution
    with np.errstate(all="ignore"):
        best = min(np.flatnonzero(is_best).tolist(), key=rank_optimum)
    return trainer.build_tree(points[best]), float(losses[best])


def _sample_rows(data: Dataset, rng: np.random.Generator) -> Dataset:
    if len(data) <= _SCREENING_ROW_COUNT:
        return data
    rows = rng.choice(len(data), _SCREENING_ROW_COUNT, replace=False)
    return Dataset(data.X[rows], data.y[rows], data.weights[rows], data.likelihood)
