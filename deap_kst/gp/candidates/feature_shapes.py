"""Shapes of single features: the parts from which sums of small terms are built."""

from collections.abc import Iterator

import numpy as np

from deap_kst.constraints.readability import measure_edge
from deap_kst.gp.candidates.guide import Guide
from deap_kst.gp.randomness import to_log_uniform
from deap_kst.kernel import compilation
from deap_kst.primitives.library import EXP, GAUSSIAN, HINGE, LOG, TANH
from deap_kst.trees import Edge
from deap_kst.trees.edges import apply, constant, plain, power, sum_of


class FeatureShapes:
    """Each feature's powers and logarithm, and thresholds, saturations and bumps along its range.

    :ivar values: a row for each shape, in the order of the kernel's rows.
    :ivar features: each shape's feature.
    :ivar sizes: each shape's SymPy nodes.
    :ivar is_function: whether it may not be the argument of another function.
    """

    @np.errstate(all="ignore")
    def __init__(self, guide: Guide) -> None:
        count = min(len(guide.features), guide.config.shape_feature_count)
        features = guide.rng.sample(guide.features, count)
        shapes = [shape for feature in features for shape in _generate_shapes(guide, feature)]
        self.edges = [edge for edge, _ in shapes]
        self.features = np.array([min(edge.features) for edge in self.edges])
        self.values = np.array([values for _, values in shapes])
        self.squares = self.values**2
        self.sizes, depths = np.array([measure_edge(edge) for edge in self.edges]).T
        self.is_function = depths > 0


def _generate_shapes(guide: Guide, feature: int) -> Iterator[tuple[Edge, np.ndarray]]:
    x, column, rng = plain(feature), guide.data.columns[feature], guide.rng
    primitives = guide.limits.pset.primitives
    yield x, column
    low, high = column.min(), column.max()
    if ((column == low) | (column == high)).all():
        return
    for exponent in (2.0, 0.5, -1.0)[: 1 + (low >= 0) + (low > 0)] * guide.limits.powers:
        yield power(x, exponent), column**exponent
    if LOG in primitives and low > 0:
        yield apply(LOG, x), np.log(column)
    deviation = float(column.std())
    for sign in (-1, 1) * (EXP in primitives):
        rate = sign * to_log_uniform(rng.random(), 1.0, 6.0) / (high - low)
        yield apply(EXP, x.weighted(float(rate))), np.exp(rate * column)
    for primitive in (each for each in (TANH, GAUSSIAN, HINGE) if each in primitives):
        for _ in range(guide.config.shape_location_count):
            width = deviation * to_log_uniform(rng.random(), *guide.config.shape_width_range)
            scale = float(rng.choice((-1, 1) if primitive is HINGE else (1,)) / width)
            shift = -scale * float(rng.choice(column))
            # A hinge's scale is the same as its weight, so only its location trains.
            argument = sum_of(x.weighted(scale), constant(shift))
            if primitive is HINGE:
                scale, shift = np.sign(scale).item(), shift * width
                argument = sum_of(x.weighted(scale, pinned=True), constant(shift))
            values = compilation.evaluate_primitive(primitive, scale * column + shift, ())
            yield apply(primitive, argument), values
