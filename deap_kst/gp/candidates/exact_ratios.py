"""Search for a ratio of two polynomials that reproduces the target to rounding error.

Training cannot move a pole across a row, so the evolution seldom finds a denominator that changes
sign. Multiplied out, ``y*Q(x) - P(x) = 0`` is linear, and one QR decomposition solves it.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from scipy.linalg import qr, solve_triangular

from deap_kst.trees import Edge, KSTTree
from deap_kst.trees.algebra import normalise_terms
from deap_kst.trees.edges import constant, plain, power, product_of, sum_of

_MAX_DEGREE, _MAX_COLUMN_COUNT, _MAX_TERM_COUNT = 8, 480, 40
# A column is dependent if its remainder is below the first value. A series approaches that
# gradually, so every earlier remainder must exceed it by the second.
_MAX_REMAINDER, _MIN_REMAINDER_JUMP = 1e-11, 1e6
# A coefficient below this fraction of the largest is rounding error.
_MIN_RELATIVE_COEFFICIENT = 1e-7

# The coefficient of each vector of exponents.
Polynomial = dict[tuple[int, ...], float]


def find_exact_ratio(X: np.ndarray, y: np.ndarray, features: list[int]) -> tuple[Edge, ...] | None:
    """Return the root edges of the exact ratio of the lowest degree, in its shortest form."""
    max_count = min(_MAX_COLUMN_COUNT, len(y) * 3 // 4) // 2
    monomials = list(itertools.islice(_generate_monomials(len(features)), max_count))
    if len(monomials) <= len(features):
        return None
    values = np.prod(X[:, None, features] ** np.array(monomials), axis=2)
    # Even columns belong to the numerator, and odd ones to the denominator.
    columns = np.stack([-values, values * y[:, None]], axis=2).reshape(len(y), -1)
    columns /= np.linalg.norm(columns, axis=1, keepdims=True)
    if (coefficients := _find_dependency(columns)) is None:
        return None
    numerator, denominator = (
        {monomials[k]: value for k, value in enumerate(coefficients[parity::2].tolist()) if value}
        for parity in (0, 1)
    )
    if not (numerator and denominator):
        return None
    divisions = [_divide(numerator, denominator, each) for each in denominator]
    forms = []
    for quotient, remainder in [({}, numerator), *filter(None, divisions)]:
        ratio = _build_sum(remainder, features), power(_build_sum(denominator, features), -1.0)
        forms.append(normalise_terms(sum_of(_build_sum(quotient, features), product_of(*ratio))))
    return min(forms, key=lambda edges: KSTTree(edges).complexity)


def _generate_monomials(feature_count: int) -> Iterator[tuple[int, ...]]:
    for degree in range(_MAX_DEGREE + 1):
        for factors in itertools.combinations_with_replacement(range(feature_count), degree):
            yield tuple(map(factors.count, range(feature_count)))


def _find_dependency(columns: np.ndarray) -> np.ndarray | None:
    """Return the coefficients of the first sparse combination of the columns that vanishes."""
    norms = np.linalg.norm(columns, axis=0)
    if not ((norms > 0) & (norms < math.inf)).all():
        return None
    (triangle,) = qr(columns / norms, mode="r")
    remainders = np.abs(triangle.diagonal())
    last = int((remainders < _MAX_REMAINDER).argmax())
    if not last or remainders[:last].min() < _MIN_REMAINDER_JUMP * remainders[last]:
        return None
    coefficients = np.r_[solve_triangular(triangle[:last, :last], -triangle[:last, last]), 1.0]
    coefficients[np.abs(coefficients) < _MIN_RELATIVE_COEFFICIENT * np.abs(coefficients).max()] = 0
    is_sparse = np.count_nonzero(coefficients) <= _MAX_TERM_COUNT
    return coefficients / norms[: last + 1] if is_sparse else None


def _divide(
    numerator: Polynomial, denominator: Polynomial, leading: tuple[int, ...]
) -> tuple[Polynomial, Polynomial] | None:
    """Return the quotient and the remainder with ``leading`` as the divisor's first term.

    Return None if the division does not end, as it need not under that order of terms.
    """
    quotient: Polynomial = {}
    remainder = dict(numerator)
    for _ in range(_MAX_TERM_COUNT):
        shifts = [(np.subtract(each, leading), each) for each in remainder]
        if not (shifts := [pair for pair in shifts if pair[0].min() >= 0]):
            return quotient, remainder
        shift, term = max(shifts, key=lambda pair: pair[0].sum())
        factor, key = remainder[term] / denominator[leading], tuple(shift.tolist())
        quotient[key] = quotient.get(key, 0.0) + factor
        for exponents, value in denominator.items():
            key = tuple((shift + exponents).tolist())
            difference = remainder.pop(key, 0.0) - factor * value
            if abs(difference) > _MIN_RELATIVE_COEFFICIENT * abs(factor * value):
                remainder[key] = difference
    return None


def _build_sum(polynomial: Polynomial, features: list[int]) -> Edge:
    terms = [constant(0.0, pinned=True)]
    for exponents, value in polynomial.items():
        pairs = zip(features, exponents, strict=True)
        terms.append(product_of(constant(value), *(power(plain(j), p) for j, p in pairs if p)))
    return sum_of(*terms)
