"""A trained tree to first order: the change in loss that an edit would cause."""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from deap_kst.kernel import compilation
from deap_kst.kernel.trace import trace
from deap_kst.objectives.dataset import Dataset
from deap_kst.trees.program import Program

# Added to the unit diagonal, so that redundant numbers do not make it singular.
_RIDGE = 1e-13


class Linearisation:
    """The Gauss-Newton model of the loss around a program's numbers.

    :ivar values: ``values[0, e]`` is edge e's output on each row, and ``values[1, e]`` its input.
    :ivar slopes: the derivative of the tree's output by each of those, weighted by row.
    :ivar residual: the residual of each row, weighted likewise.
    """

    def __init__(self, program: Program, data: Dataset) -> None:
        self.program = program
        self.values, self.slopes, rows = trace(
            compilation.get_routine_addresses(program),
            program.links,
            program.free,
            program.numbers,
            data.blocks,
        )
        compilation.raise_pending_error()
        self._jacobian, self.residual = rows[:-1], rows[-1]
        self._whitener = _compute_inverse_root(self._jacobian @ self._jacobian.T)

    def covariance(self) -> np.ndarray:
        """Return ``(JᵀJ)⁻¹``: moving free number i by d raises the loss by ``d² / C[i, i]``."""
        return self._whitener.T @ self._whitener

    def compute_weighted_residuals(self, sites: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the centred residual at each site, and each row's fraction of its variance."""
        fractions = sites * sites
        totals = fractions.sum(axis=1, keepdims=True)
        fractions /= totals
        residuals = sites * self._basis[-1] / np.sqrt(totals)
        return residuals - fractions * residuals.sum(axis=1, keepdims=True), fractions

    def gains(
        self, sites: np.ndarray, site_indices: np.ndarray | list[int], terms: np.ndarray
    ) -> np.ndarray:
        """Return the loss's decrease for each new column ``sites[site_indices] * terms``.

        This is the score test. The tree's free numbers readjust, and so does a new constant at
        the site, so a term gains nothing from the directions that they span.
        """
        basis = self._basis
        sites = sites / np.linalg.norm(sites, axis=1, keepdims=True)
        on_sites, sites = (sites @ basis.T)[site_indices], sites[site_indices]
        columns = sites * terms
        means = np.vecdot(columns, sites)
        projections = columns @ basis.T - means[:, None] * on_sites
        site_remainder = 1 + 1e-8 - (on_sites[:, :-1] ** 2).sum(axis=1)
        shared = (projections * on_sites)[:, :-1].sum(axis=1)
        remainder = np.vecdot(columns, columns) * (1 + 1e-8) - means**2
        remainder -= (projections[:, :-1] ** 2).sum(axis=1) + shared**2 / site_remainder
        return _replace_nonfinite(
            (projections[:, -1] + on_sites[:, -1] * shared / site_remainder) ** 2 / remainder
        )

    @cached_property
    def _basis(self) -> np.ndarray:
        """Orthonormal rows that span the Jacobian's, and then the residual outside that span."""
        span = self._whitener @ self._jacobian
        return np.vstack([span, self.residual - (span @ self.residual) @ span])

    def substitutes(
        self, side: int, index: int, terms: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Fit ``weight * term + offset`` in place of one of ``values``, for each of the terms.

        Return the losses, the weights and the offsets.
        """
        slope = self.slopes[side, index]
        target, squares = slope * self.values[side, index] + self.residual, slope * slope
        total = squares.sum()
        means, target_mean = terms @ squares / total, target @ slope / total
        target = target - target_mean * slope
        size = (terms * terms) @ squares
        covariances = terms @ (target * slope)
        weights = covariances / (size * (1 + 1e-10) - total * means**2)
        losses = target @ target - weights * covariances
        return np.where(losses < np.inf, losses, np.inf), weights, target_mean - weights * means


def _replace_nonfinite(gains: np.ndarray) -> np.ndarray:
    return np.where(gains < np.inf, gains, 0.0)


def _compute_inverse_root(gram: np.ndarray) -> np.ndarray:
    """Return W with ``WᵀW = gram⁻¹``, or zeros if the Jacobian overflowed."""
    if not 0 < gram.trace() < np.inf:
        return np.zeros_like(gram)
    scale = 1 / np.sqrt(gram.diagonal() + 1e-300)
    unit = gram * scale * scale[:, None]
    np.fill_diagonal(unit, 1 + _RIDGE * len(unit))
    root, failed = lapack.dpotrf(unit, lower=True)
    return np.zeros_like(gram) if failed else lapack.dtrtri(root, lower=True)[0] * scale
