"""Evaluate candidate terms, and score each against a residual while it is in the CPU cache.

A term is ``outer(primitive(scale * base + shift))``, and its base is ``(a + k*b) * c * d``.
``terms`` is ``(basis, subtrees, descriptors, numbers, outer)``. Rows of ``basis`` and ``subtrees``
hold values, and each term has a row of ``descriptors`` and of ``numbers``. Primitives are given by
the addresses of their routines. ``basis[0]`` is all ones, and address 0 is the identity.
"""

import numpy as np

from deap_kst.kernel.jit import helper, kernel
from deap_kst.kernel.sweeps import call_routine

# Columns of descriptors. Only a may be inverted, or be a subtree (indexed after the basis).
DESCRIPTOR_WIDTH = 8
A, B, C, D, IS_INVERTED, ROUTINE, PLACEMENT, CENTRE_ROW = range(DESCRIPTOR_WIDTH)
# Columns of numbers. The primitive's parameters follow.
K, SPAN, OFFSET, PARAMETERS = range(4)
# Values of PLACEMENT. The argument has no shift and the largest magnitude SPAN; or its range is
# SPAN and its minimum OFFSET; or its range is SPAN and its value on CENTRE_ROW is OFFSET.
FROM_ZERO, FROM_OFFSET, AROUND_OFFSET = range(3)

_GROUP_SIZE = 4
# Relative variation below this is treated as rounding error.
_RIDGE = 1e-8


@helper
def _transform_argument(
    descriptor: np.ndarray, numbers: np.ndarray, base: np.ndarray
) -> tuple[float, float, float]:
    """Scale and shift ``base`` in place. Return the scale, the shift and the new minimum."""
    low = high = base[0]
    for i in range(len(base)):
        low, high = min(low, base[i]), max(high, base[i])
    if descriptor[PLACEMENT] == FROM_ZERO:
        scale, shift = numbers[SPAN] / max(-low, high), 0.0
    else:
        # A base such as x/x varies by rounding alone.
        varies = high - low > _RIDGE * max(-low, high)
        scale = numbers[SPAN] / (high - low) if varies else np.nan
        shift = numbers[OFFSET] - min(scale * low, scale * high)
        if descriptor[PLACEMENT] == AROUND_OFFSET:
            shift = numbers[OFFSET] - scale * base[descriptor[CENTRE_ROW]]
    for i in range(len(base)):
        base[i] = scale * base[i] + shift
    return scale, shift, min(scale * low, scale * high) + shift


@helper
def _apply_routine(routine: int, params: np.ndarray, row: np.ndarray, scratch: np.ndarray) -> None:
    call_routine(routine, row.ctypes.data, params.ctypes.data, scratch.ctypes.data, len(row))
    for i in range(len(row)):
        row[i] = scratch[1, i]


@helper
def _evaluate_term(
    terms: tuple, t: int, row: np.ndarray, scratch: np.ndarray
) -> tuple[float, float, float]:
    basis, subtrees, descriptors, numbers, outer = terms
    descriptor, k, transforms = descriptors[t], numbers[t, K], (1.0, 0.0, 0.0)
    a = basis[descriptor[A]] if descriptor[A] < len(basis) else subtrees[descriptor[A] - len(basis)]
    b, c, d = basis[descriptor[B]], basis[descriptor[C]], basis[descriptor[D]]
    if descriptor[IS_INVERTED]:
        for i in range(len(row)):
            row[i] = (1 / a[i] + k * b[i]) * c[i] * d[i]
    else:
        for i in range(len(row)):
            row[i] = (a[i] + k * b[i]) * c[i] * d[i]
    if descriptor[ROUTINE]:
        transforms = _transform_argument(descriptor, numbers[t], row)
        _apply_routine(descriptor[ROUTINE], numbers[t, PARAMETERS:], row, scratch)
    if outer:
        _apply_routine(outer, numbers[t], row, scratch)
    return transforms


@kernel
def evaluate_terms(terms: tuple, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the values of the terms at ``indices``, and each one's scale, shift and minimum."""
    n = terms[0].shape[1]
    values, transforms = np.empty((len(indices), n)), np.empty((len(indices), 3))
    scratch = np.empty((terms[3].shape[1], n))
    for j, t in enumerate(indices):
        transforms[j, 0], transforms[j, 1], transforms[j, 2] = _evaluate_term(
            terms, t, values[j], scratch
        )
    return values, transforms


@helper
def _add_moments(sums: tuple, residual: float, weight: float, value: float) -> tuple:
    weighted = weight * value
    return sums[0] + residual * value, sums[1] + weighted, sums[2] + weighted * value


@kernel
def match_terms(terms: tuple, residuals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return ``(residuals[s] @ term)**2`` over term t's variance under ``weights[s]``, by s and t.

    Four terms are scored together at each site s, so that their sums stay in registers.
    """
    count, n = len(terms[2]), residuals.shape[1]
    scores = np.empty((len(residuals), count))
    rows, scratch = np.zeros((_GROUP_SIZE, n)), np.empty((terms[3].shape[1], n))
    r0, r1, r2, r3 = rows[0], rows[1], rows[2], rows[3]
    for first in range(0, count, _GROUP_SIZE):
        size = min(_GROUP_SIZE, count - first)
        for j in range(size):
            _evaluate_term(terms, first + j, rows[j], scratch)
        for s in range(len(residuals)):
            m0 = m1 = m2 = m3 = (0.0, 0.0, 0.0)
            for i in range(n):
                residual, weight = residuals[s, i], weights[s, i]
                m0, m1 = (
                    _add_moments(m0, residual, weight, r0[i]),
                    _add_moments(m1, residual, weight, r1[i]),
                )
                m2, m3 = (
                    _add_moments(m2, residual, weight, r2[i]),
                    _add_moments(m3, residual, weight, r3[i]),
                )
            for j in range(size):
                correlation, mean, square = (m0, m1, m2, m3)[j]
                score = correlation**2 / (square * (1 + _RIDGE) - mean**2)
                scores[s, first + j] = score if score < np.inf else 0.0
    return scores
