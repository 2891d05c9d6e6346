"""The linear problem on which frequencies and breakpoints are scanned.

The loss has a local minimum at every cycle of a frequency, and no gradient by a step's threshold,
so training cannot find either. A scan tries all their values at once, with the other coefficients
solved linearly.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from deap_kst.gp.candidates.power_laws import Operand
from deap_kst.trees import Edge
from deap_kst.trees.edges import constant, product_of, sum_of

# Losses below this fraction of the target's sum of squares differ by rounding alone.
_RELATIVE_RESOLUTION = 1e-13
# A piecewise part must beat the polynomial of this degree, which has as many coefficients.
_RIVAL_DEGREE = 3
# With fewer rows on one side of its threshold, a kink or a step would only interpolate them.
_MIN_SEGMENT_ROWS = 3


class Proposal(NamedTuple):
    """A fitted replacement for a subtree, and the code length of its residuals and new part."""

    edge: Edge
    length: float


class ScanProblem:
    """The weighted regression of a target on ``terms`` and ``envelope * (offset + new part)``.

    :param target: the value that a subtree should have on each row, times ``scales``.
    :param scales: the square root of each row's weight.
    :param envelope: multiplies the offset, ``inner_terms`` and the new part; by default 1.
    :ivar span: orthonormal rows that span the regression's columns, without the new part.
    :ivar residual: the target outside that span.
    """

    def __init__(
        self,
        target: np.ndarray,
        scales: np.ndarray,
        terms: Sequence[Operand] = (),
        envelope: Operand | None = None,
        inner_terms: Sequence[Operand] = (),
    ) -> None:
        self.target, self.scales, self.terms = target, scales, terms
        self.envelope, self.inner_terms = envelope, inner_terms
        self.envelope_column = scales * envelope.values if envelope else scales
        self._columns = np.array(
            [
                *(scales * term.values for term in terms),
                self.envelope_column,
                *(self.envelope_column * term.values for term in inner_terms),
            ]
        )
        self._min_loss = _RELATIVE_RESOLUTION * (target @ target) + 1e-300
        self.span = _orthonormalise(self._columns)
        self.residual = target - (self.span @ target) @ self.span

    def with_inner_terms(self, inner_terms: Sequence[Operand]) -> "ScanProblem":
        """Return this problem with other ``inner_terms``."""
        return ScanProblem(self.target, self.scales, self.terms, self.envelope, inner_terms)

    def compute_length(self, gain: float = 0.0) -> float:
        """Return the residuals' code length once a new part has lowered the loss by ``gain``."""
        loss = abs(self.residual @ self.residual - gain) + self._min_loss
        return len(self.target) / 2 * math.log(loss) if loss < math.inf else math.inf

    def project_columns(self, values: np.ndarray) -> np.ndarray:
        """Return the columns of new parts outside the span; the last axis holds the rows."""
        columns = values * self.envelope_column
        return columns - (columns @ self.span.T) @ self.span

    def compute_gain(self, values: np.ndarray) -> float:
        """Return the decrease of the loss with all the rows of ``values`` as new parts."""
        projections = _orthonormalise(self.project_columns(values)) @ self.residual
        return float(projections @ projections)

    def beats_polynomial(self, length: float, u: np.ndarray) -> bool:
        """Whether ``length`` is below the residuals' with a cubic in ``u`` as the new part.

        A breakpoint improves on any smooth residual, so that alone is no evidence for one.
        """
        if not length < self.compute_length():
            return False
        powers = np.vander((u - u.mean()) / np.ptp(u), _RIVAL_DEGREE + 1).T[:-1]
        return length < self.compute_length(self.compute_gain(powers))

    def solve(self, values: np.ndarray) -> list[float]:
        """Return the coefficients of the terms, the offset, the inner terms and a new part."""
        design = np.vstack([self._columns, self.envelope_column * values])
        norms = np.linalg.norm(design, axis=1) + 1e-300
        return (np.linalg.lstsq(design.T / norms, self.target, 1e-10)[0] / norms).tolist()

    def build_edge(self, part: Operand) -> Edge:
        """Return the fitted regression with ``part`` as its new part."""
        coefficients = iter(self.solve(part.values))
        terms = [term.edge.scaled(next(coefficients)) for term in self.terms]
        inner = sum_of(
            constant(next(coefficients)),
            *(each.edge.scaled(next(coefficients)) for each in (*self.inner_terms, part)),
        )
        return sum_of(*terms, product_of(self.envelope.edge, inner) if self.envelope else inner)

    @np.errstate(all="ignore")
    def scan_thresholds(
        self, u: np.ndarray, is_hinge: bool = False, bases: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the best ``t`` for the new part ``base + step(u - t)``, and the loss's decrease.

        Cumulative sums over the sorted rows give the gain of every threshold at once.

        :param u: one argument in each row; the results have one element for each.
        :param is_hinge: scan ``hinge(u - t)`` instead, without ``bases``.
        :param bases: the values of ``base`` in the shape of ``u``; by default 0.
        """
        order = np.argsort(-u, axis=1)
        u, envelope = np.take_along_axis(u, order, 1), self.envelope_column[order]
        thresholds = (u[:, :-1] + u[:, 1:]) / 2
        directions = np.vstack([self.span, self.residual])[:, order] * envelope
        weights = envelope * envelope

        def accumulate(values: np.ndarray) -> np.ndarray:
            return values.cumsum(axis=-1)[..., :-1]

        products, squares = accumulate(directions), accumulate(weights)
        if is_hinge:
            # Distances from the largest argument keep the sums from cancelling.
            v, t = u - u[:, :1], thresholds - u[:, :1]
            products = accumulate(directions * v) - t * products
            squares = accumulate(weights * v * v) - t * (2 * accumulate(weights * v) - t * squares)
        elif bases is not None:
            bases = np.take_along_axis(bases, order, 1)
            products = products + np.vecdot(directions, bases)[..., None]
            squares = squares + 2 * accumulate(weights * bases)
            squares += np.vecdot(weights, bases * bases)[:, None]
        gains = products[-1] ** 2 / (squares * (1 + 1e-9) - (products[:-1] ** 2).sum(axis=0))
        gains = np.where((u[:, :-1] > u[:, 1:]) & (gains < np.inf), gains, 0.0)
        if bases is None:
            gains[:, : _MIN_SEGMENT_ROWS - 1] = gains[:, 1 - _MIN_SEGMENT_ROWS :] = 0.0
        best = np.arange(len(u)), gains.argmax(axis=1)
        return thresholds[best], gains[best]


def build_affine(argument: Operand, scale: float, shift: float) -> Operand:
    """Return ``scale * argument + shift``, with both coefficients free."""
    edge = sum_of(argument.edge.scaled(float(scale)), constant(float(shift)))
    return Operand(edge, scale * argument.values + shift, argument.cost)


def _orthonormalise(rows: np.ndarray) -> np.ndarray:
    """Return orthonormal rows that span the finite ones of ``rows``."""
    norms = np.linalg.norm(rows, axis=1)
    is_usable = (norms > 0) & (norms < np.inf)
    rows = rows[is_usable] / norms[is_usable, None]
    eigenvalues, eigenvectors = np.linalg.eigh(rows @ rows.T)
    is_kept = eigenvalues > 1e-10
    return (eigenvectors[:, is_kept] / np.sqrt(eigenvalues[is_kept])).T @ rows
