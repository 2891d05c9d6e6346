"""The Meijer G-function on arrays, with mpmath's arguments."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from baselines.meijer.series import Order, compute_jet

Groups = Sequence[Sequence[float]]

_TOLERANCE = 1e-8


class MeijerGradient(NamedTuple):
    """Derivatives of G. The last axis of ``a`` and ``b`` runs over the parameters as written."""

    a: np.ndarray
    b: np.ndarray
    z: np.ndarray


def meijer_g(a: Groups, b: Groups, z: ArrayLike) -> np.ndarray:
    """Return G for ``a = [[a1..an], [an+1..ap]]``, ``b = [[b1..bm], [bm+1..bq]]`` and real z >= 0.

    The result has z's shape. It is NaN for z < 0, where G is undefined, and where the series
    cannot give 8 digits, which for p < q is beyond about z = 10^(q - p).
    """
    return _compute_jet_from_groups(a, b, z, derivatives=False)[..., 0]


def meijer_g_gradient(a: Groups, b: Groups, z: ArrayLike) -> MeijerGradient:
    """Return the derivatives of `meijer_g` by its parameters and by z > 0."""
    rows, p = _compute_jet_from_groups(a, b, z, derivatives=True), len(a[0]) + len(a[1])
    return MeijerGradient(rows[..., 1 : 1 + p], rows[..., 1 + p : -1], rows[..., -1] / z)


def _compute_jet_from_groups(a: Groups, b: Groups, z: ArrayLike, derivatives: bool) -> np.ndarray:
    try:
        (a_first, a_rest), (b_first, b_rest) = a, b
        parameters = np.array([*a_first, *a_rest, *b_first, *b_rest], dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError("a and b must each be two lists of real numbers.") from error
    p = len(a_first) + len(a_rest)
    order = Order(len(b_first), len(a_first), p, len(parameters) - p)
    return compute_checked_jet(order, parameters, z, derivatives)


def compute_checked_jet(
    order: Order, parameters: np.ndarray, z: ArrayLike, derivatives: bool
) -> np.ndarray:
    """Return the jet along a new last axis of z, with NaN where G lacks 8 digits."""
    points = np.asarray(z, dtype=float)
    flat_points = np.where(points < 0, np.nan, points).ravel()
    rows, error = compute_jet(order, parameters.astype(float), flat_points, derivatives)
    rows[:, ~(error < _TOLERANCE * np.maximum(1, np.abs(rows[0])))] = np.nan
    return rows.T.reshape(*points.shape, len(rows))
