"""How a loss is described to the kernel. Importing this module does not load numba.

A loss is the tuple ``(kind, unit, parameter, median_ratio, inlier_scale, outlier_odds)``. Targets
and predictions are multiplied by ``unit`` first. A ``kind`` beyond the built-in ones is the
address of a routine. With ``outlier_odds`` above 0, each row may also be an outlier.
"""

SQUARED, RELATIVE, TRANSFORMED, HUBER, ABSOLUTE, LOGISTIC, POISSON = range(7)
# Below this mean the Poisson deviance continues as a parabola, so a prediction may cross zero.
MIN_POISSON_MEAN = 1e-3

KernelLoss = tuple[int, float, float, float, float, float]


def pack_loss(
    kind: int,
    unit: float,
    parameter: float = 0.0,
    median_ratio: float = 1.0,
    inlier_scale: float = 0.0,
    outlier_odds: float = 0.0,
) -> KernelLoss:
    """Return a loss with the exact types for which the kernel is compiled."""
    settings = float(parameter), float(median_ratio), float(inlier_scale), float(outlier_odds)
    return int(kind), float(unit), *settings
