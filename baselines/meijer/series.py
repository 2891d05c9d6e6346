"""G as a sum of residues (Slater's expansion), with exact derivatives.

G integrates z^s times one gamma factor per parameter. Each b_h with h < m gives the poles
s = b_h + k, so G(z) = Σ_h Σ_k c_hk z^(b_h + k). The coefficients are computed once per parameter
vector, and the rows then cost one matrix product.

A *jet* has a column for each z. Its rows are G, the derivative by each parameter (a, then b),
and the derivative by log z. Without ``derivatives`` it has the first row only.
"""

from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import comb, digamma, gammaln

_MAX_TERMS = 1000
_EULER_TERMS = 72
_POLE_MERGE_TOLERANCE = 1e-4
# Richardson's rule for a limit from steps of ±h and ±2h, with an error of order h⁴.
_LIMIT_STEPS = 1e-3 * np.array([-2, -1, 1, 2])
_LIMIT_WEIGHTS = np.array([-1, 4, 4, -1]) / 6
_ROUNDING = 4 * np.finfo(float).eps


class Order(NamedTuple):
    m: int
    n: int
    p: int
    q: int


JetWithError = tuple[np.ndarray, np.ndarray]
"""A jet, and an estimate of the error in each G."""


@np.errstate(all="ignore")
def compute_jet(
    order: Order, parameters: np.ndarray, z: np.ndarray, derivatives: bool = True
) -> JetWithError:
    """Return the jet at the points z, which may be complex."""
    m, n, p, q = order
    if p == q and (m + n <= p or (m + n - p) % 2 == 0):
        raise ValueError(f"{order} is not supported: p = q needs m + n - p = 1, 3, 5, ...")
    if p > q:
        return _compute_mirrored_jet(order, parameters, z, derivatives)
    is_outside = np.abs(z) > 1
    if p < q or not is_outside.any():
        return _compute_limit_jet(order, parameters, z, derivatives)
    inside = _compute_limit_jet(order, parameters, z[~is_outside], derivatives)
    rows, error = np.empty((len(inside[0]), len(z)), z.dtype), np.empty(len(z))
    rows[:, ~is_outside], error[~is_outside] = inside
    rows[:, is_outside], error[is_outside] = _compute_mirrored_jet(
        order, parameters, z[is_outside], derivatives
    )
    return rows, error


def _compute_mirrored_jet(
    order: Order, parameters: np.ndarray, z: np.ndarray, derivatives: bool
) -> JetWithError:
    """G(a; b | z) is G(1 - b; 1 - a | 1/z) with the order mirrored."""
    m, n, p, q = order
    swapped = np.concatenate([parameters[p:], parameters[:p]])
    rows, error = _compute_limit_jet(Order(n, m, q, p), 1 - swapped, 1 / z, derivatives)
    if derivatives:
        rows[1:] = -np.vstack([rows[1 + q : -1], rows[1 : 1 + q], rows[-1]])
    return rows, error


def _compute_limit_jet(
    order: Order, parameters: np.ndarray, z: np.ndarray, derivatives: bool
) -> JetWithError:
    """Sum the series, taking a limit where poles differ by an integer and its terms diverge."""
    poles = slice(order.p, order.p + order.m)
    if not any(
        abs((s - t + 0.5) % 1 - 0.5) < _POLE_MERGE_TOLERANCE
        for s, t in combinations(parameters[poles], 2)
    ):
        return _sum_series(order, parameters, z, derivatives)
    perturbation = np.zeros_like(parameters)
    perturbation[poles] = np.arange(order.m)
    sums = [
        _sum_series(order, parameters + step * perturbation, z, derivatives)
        for step in _LIMIT_STEPS
    ]
    jets, errors = zip(*sums, strict=True)
    return np.tensordot(_LIMIT_WEIGHTS, jets, 1), np.max(errors, axis=0)


def _sum_series(
    order: Order, parameters: np.ndarray, z: np.ndarray, derivatives: bool
) -> JetWithError:
    m, _, p, q = order
    k = np.arange(_count_terms(order, parameters, z))
    # A finite substitute for log 0 keeps 0^0 = 1.
    log_z = np.where(z == 0, -1e300, np.log(z))
    total, error = np.zeros((p + q + 2 if derivatives else 1, len(z)), z.dtype), np.zeros(len(z))
    for h in range(p, p + m):
        log_scale, coefficients = _compute_residues(order, parameters, h, k, derivatives)
        if p == q:
            series, bound = _sum_by_euler_transform(coefficients * np.exp(log_scale), z)
            power = np.exp(parameters[h] * log_z)
            series, bound = series * power, bound * np.abs(power)
        else:
            series, bound = _sum_directly(coefficients, log_scale, parameters[h] + k, log_z)
        if derivatives:
            series[1 + h] += series[0] * log_z
        total += series
        error += bound
    return total, error


def _count_terms(order: Order, parameters: np.ndarray, z: np.ndarray) -> int:
    """Terms behave as z^k / k!^(q - p) once k has passed the parameters."""
    excess = order.q - order.p
    if excess == 0:
        return _EULER_TERMS
    peak = np.abs(z[np.isfinite(z)]).max(initial=0) ** (1 / excess)
    return int(np.fmin(4 + 18 / excess + 3.5 * peak + 2 * np.ptp(parameters), _MAX_TERMS))


def _sum_directly(
    coefficients: np.ndarray, log_scale: np.ndarray, exponents: np.ndarray, log_z: np.ndarray
) -> JetWithError:
    def compute_powers(terms: np.ndarray) -> np.ndarray:
        return np.exp(exponents[terms, None] * log_z + log_scale[terms, None])

    # The vanishing terms of a finite series count for the parameters' derivatives alone. Their
    # powers may overflow, which must not turn G into NaN.
    is_nonzero = coefficients[0] != 0
    nonzero_powers = compute_powers(is_nonzero)
    series = coefficients[:, is_nonzero] @ nonzero_powers
    if len(coefficients) > 1 and not is_nonzero.all():
        series[1:-1] += coefficients[1:-1, ~is_nonzero] @ compute_powers(~is_nonzero)
    rounding = _ROUNDING * np.abs(coefficients[0, is_nonzero]) @ np.abs(nonzero_powers)
    return series, rounding + (
        np.abs(coefficients[0, -1] * nonzero_powers[-1]) if is_nonzero[-1] else 0
    )


def _sum_by_euler_transform(coefficients: np.ndarray, z: np.ndarray) -> JetWithError:
    """Sum Σ c_k z^k as a series in z/(1 + z), which converges like 2^-k up to z = 1."""
    powers = np.vander(z / (1 + z), _EULER_TERMS, increasing=True).T / (1 + z)
    transformed = coefficients @ _build_binomial_matrix()
    rounding = _ROUNDING * (np.abs(coefficients[0]) @ _build_binomial_matrix()) @ np.abs(powers)
    return transformed @ powers, rounding + np.abs(transformed[0, -1] * powers[-1])


@cache
def _build_binomial_matrix() -> np.ndarray:
    k = np.arange(_EULER_TERMS)
    return np.array([[comb(j, i, exact=True) for j in k] for i in k], dtype=float)


def _compute_residues(
    order: Order, parameters: np.ndarray, h: int, k: np.ndarray, derivatives: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients at s = parameters[h] + k as a jet, divided by exp(log_scale)."""
    others, is_increasing, is_numerator = _classify_factors(order, h)
    difference = (parameters[others] - parameters[h])[:, None]
    log_size, value, derivative = _compute_reciprocal_gamma(
        np.where(is_increasing, -difference, difference), np.where(is_increasing, 1 + k, -k)
    )
    factors = np.where(is_numerator, 1 / value, value)
    log_scale = np.where(is_numerator, -log_size, log_size).sum(axis=0) - gammaln(k + 1)
    coefficients = np.empty((len(parameters) + 2 if derivatives else 1, len(k)))
    coefficients[0] = factors.prod(axis=0)
    if derivatives:
        derivative = np.where(is_increasing, -derivative, derivative)
        derivative = np.where(is_numerator, -derivative * factors**2, derivative)
        # The product rule in full, because a factor may be zero.
        partials = np.where(
            np.eye(len(difference), dtype=bool)[:, :, None], derivative, factors
        ).prod(axis=1)
        coefficients[1:-1][others] = partials
        coefficients[1 + h] = -partials.sum(axis=0)
        coefficients[-1] = coefficients[0] * (parameters[h] + k)
    coefficients[:, 1::2] *= -1
    return log_scale, coefficients


@cache
def _classify_factors(order: Order, h: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return masks: parameters other than h, arguments increasing in s, Γ in the numerator.

    The factor of a parameter t is Γ(t - s) for the first m of b, Γ(1 - t + s) for the first n
    of a, 1/Γ(1 - t + s) for the other b and 1/Γ(t - s) for the other a.
    """
    m, n, p, q = order
    others = np.arange(p + q) != h
    counts = [n, p - n, m, q - m]
    is_increasing = np.repeat([True, False, False, True], counts)[others, None]
    is_numerator = np.repeat([True, False, True, False], counts)[others, None]
    return others, is_increasing, is_numerator


def _compute_reciprocal_gamma(
    offset: np.ndarray, integer: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return 1/Γ(offset + integer) and its derivative, both divided by exp(log_size).

    Left of 1/2 this is Γ(1 - x) sin(πx)/π. The sine takes only the offset, so it is exactly zero
    at the poles of Γ and keeps its relative accuracy beside them.
    """
    x = offset + integer
    left = x < 0.5
    reflected = np.where(left, 1 - x, x)
    nearest = np.round(offset)
    sign = 1 - 2 * ((nearest + integer) % 2)
    angle = np.pi * (offset - nearest)
    value = np.where(left, sign * np.sin(angle) / np.pi, 1.0)
    derivative = np.where(left, sign * np.cos(angle), 0.0) - digamma(reflected) * value
    return np.where(left, 1, -1) * gammaln(reflected), value, derivative
