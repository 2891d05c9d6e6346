"""Scale the data for a search, and convert its trees back to the user's units."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from deap_kst.primitives.library import CONSTANT
from deap_kst.trees import KSTTree
from deap_kst.trees.algebra import normalise_terms
from deap_kst.trees.edges import SUM, Edge, Node, constant, plain, sum_of, transform

# A feature more than this many standard deviations from zero, such as a year, is shifted.
_MAX_OFFSET_DEVIATIONS = 30


@dataclass(frozen=True)
class AffineScaler:
    """The map ``x -> (x - shift) / scale`` on features, and the same on the target.

    A search works on scaled data. ``unscale_tree`` folds the map into a tree's constants, so the
    result takes and returns values in the user's units.
    """

    shift: np.ndarray
    scale: np.ndarray
    y_shift: float
    y_scale: float

    @classmethod
    def from_ranges(cls, X: np.ndarray, y: np.ndarray) -> Self:
        """Return the paper's units: features within [0, 1], and a target of mean magnitude 1."""
        y_shift = _compute_shift(y)
        y_scale = float(np.abs(y - y_shift).mean()) or 1.0
        spread = np.ptp(X, axis=0)
        return cls(X.min(axis=0), np.where(spread > 0, spread, 1.0), y_shift, y_scale)

    @classmethod
    def from_magnitudes(cls, X: np.ndarray, y: np.ndarray | None) -> Self:
        """Return units that bring values near 1 and keep the origin, as power laws need."""
        shift = np.array([_compute_shift(column) for column in X.T])
        scale = np.array([_compute_median_magnitude(column) for column in (X - shift).T])
        return cls(
            shift,
            scale,
            0.0,
            1.0 if y is None else _compute_deviation(y) or _compute_median_magnitude(y),
        )

    def invert(self) -> Self:
        """Return the map from these units back to the user's."""
        shift, y_shift = -self.shift / self.scale, -self.y_shift / self.y_scale
        return type(self)(shift, 1 / self.scale, y_shift, 1 / self.y_scale)

    def scale_features(self, X: np.ndarray) -> np.ndarray:
        """Return ``X`` in these units."""
        return (X - self.shift) / self.scale

    def scale_target(self, y: np.ndarray) -> np.ndarray:
        """Return ``y`` in these units."""
        return (y - self.y_shift) / self.y_scale

    def scale_tree(self, tree: KSTTree) -> KSTTree:
        """Return a tree in the user's units as an equivalent tree on scaled data."""
        return self.invert().unscale_tree(tree)

    def unscale_tree(self, tree: KSTTree) -> KSTTree:
        """Return a tree on scaled data as an equivalent tree in the user's units."""

        def rescale_edge(edge: Edge) -> Edge:
            if isinstance(edge.source, Node) or edge.primitive is CONSTANT:
                return edge
            shift, scale = float(self.shift[edge.source]), float(self.scale[edge.source])
            terms = [
                plain(edge.source).scaled(1 / scale),
                *[constant(-shift / scale)] * bool(shift),
            ]
            return edge._replace(source=Node(SUM, tuple(terms)))

        output = transform(tree.root, rescale_edge).scaled(self.y_scale)
        shift = constant(self.y_shift, pinned=not self.y_shift)
        return KSTTree(normalise_terms(sum_of(output, shift)))


def _compute_deviation(values: np.ndarray) -> float:
    magnitude = np.abs(values).max() or 1.0  # squares of 1e-200 would underflow
    return float((values / magnitude).std() * magnitude) if np.ptp(values) else 0.0


def _compute_shift(values: np.ndarray) -> float:
    mean, deviation = float(values.mean()), _compute_deviation(values)
    return mean if 0 < _MAX_OFFSET_DEVIATIONS * deviation < abs(mean) else 0.0


def _compute_median_magnitude(values: np.ndarray) -> float:
    magnitudes = np.abs(values[values != 0])
    return float(np.median(magnitudes)) if len(magnitudes) else 1.0
