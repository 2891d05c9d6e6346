"""Search noisy data for a power of a ratio of two short polynomials, such as the law of cosines.

Multiplied out, ``t*Q - P`` is linear in the coefficients, and its noise is proportional to ``Q``.
The loss of a set of terms is thus a generalised eigenvalue of two small Gram matrices, and a beam
search compares thousands of sets without training any.
"""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from deap_kst.gp.candidates.guide import Guide
from deap_kst.gp.candidates.power_laws import Operand
from deap_kst.primitives.library import SIN
from deap_kst.trees import Edge
from deap_kst.trees.edges import apply, constant, plain, power, product_of, sum_of

MAX_VARIABLE_COUNT = 3
_MAX_DEGREE, _MAX_TERM_COUNT = 4, 6
# The powers of the target that may be a ratio.
_TARGET_EXPONENTS = 1.0, 2.0, 0.5
# The sets of terms that are extended at each size.
_BEAM_WIDTH = 24
# Added to the unit diagonal, so that an exact relation leaves the Gram matrix invertible.
_RIDGE = 1e-13


def generate_short_ratios(guide: Guide) -> Iterator[tuple[float, Edge]]:
    """Yield each variant's best formulas, with their approximate description length in nats.

    A variant is a power of the target, with at most one feature replaced by its sine or cosine.
    """
    y, prior = guide.data.y, guide.config.prior
    # Noise would dominate the weights of the rows near zero.
    magnitudes, sign = np.hypot(y, np.median(np.abs(y)) / 10), math.copysign(1.0, np.median(y))
    for operands in _generate_operand_lists(guide):
        degree = _MAX_DEGREE if len(operands) == 1 else _MAX_DEGREE // 2
        degrees = np.array(list(itertools.product(range(degree + 1), repeat=len(operands))))
        degrees = degrees[degrees.sum(axis=1) <= _MAX_DEGREE]
        monomials = [_build_monomial(operands, row) for row in degrees.tolist()]
        values = np.array([each.values for each in monomials])
        for exponent in _TARGET_EXPONENTS:
            if exponent != 1 and np.quantile(sign * y, 0.1) < 0:
                continue
            target = sign * y if exponent == 1 else np.abs(y) ** exponent
            scales = np.sqrt(guide.data.weights) * magnitudes ** (1 - exponent)
            for coefficients in _search_sets(values, degrees, target, scales):
                numerator, denominator = coefficients.reshape(2, -1)
                ratios = numerator @ values / (denominator @ values)
                loss = guide.data.weights @ (sign * ratios ** (1 / exponent) - y) ** 2
                if loss < math.inf:
                    inverse = power(_build_sum(monomials, denominator), -1.0)
                    ratio = product_of(_build_sum(monomials, numerator), inverse)
                    edge = power(ratio, 1 / exponent).scaled(sign)
                    length = len(y) / 2 * math.log(loss + guide.data.resolution)
                    yield length + prior.compute_code_length(edge, len(operands)), edge


def _search_sets(
    values: np.ndarray, degrees: np.ndarray, target: np.ndarray, scales: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield the coefficients of ``P`` and then of ``Q`` for the best set of each size."""
    count = len(values)
    values = values / np.linalg.norm(values, axis=0)
    columns = np.vstack([-values, target * values]) * scales
    norms = np.linalg.norm(columns, axis=1, keepdims=True)
    columns, noise = columns / norms, np.vstack([0 * values, values]) / norms
    gram, noise_gram = columns @ columns.T + _RIDGE * np.eye(2 * count), noise @ noise.T
    if not np.isfinite(gram + noise_gram).all():
        return
    sets = np.array(list(itertools.product(range(count), range(count, 2 * count))))
    for _ in range(2, min(_MAX_TERM_COUNT, len(target) // 3) + 1):
        # A factor that all the terms share would cancel.
        sets = sets[~degrees[sets % count].min(axis=1).any(axis=1)]
        blocks = sets[:, :, None], sets[:, None, :]
        matrices = np.linalg.solve(gram[blocks], noise_gram[blocks])
        # For a good set the largest eigenvalue, which is the inverse loss, dominates the trace.
        order = np.argsort(-np.trace(matrices, axis1=1, axis2=2))[:_BEAM_WIDTH]
        best, coefficients = order[0], np.zeros(2 * count)
        coefficients[sets[best]] = np.linalg.matrix_power(matrices[best], 4)[:, -1]
        yield coefficients / norms[:, 0] / np.abs(coefficients).max()
        extended = {
            tuple(sorted((*terms, index)))
            for terms in sets[order].tolist()
            for index in range(2 * count)
            if index not in terms
        }
        sets = np.array(sorted(extended))


def _generate_operand_lists(guide: Guide) -> Iterator[list[Operand]]:
    limits, features = guide.limits, guide.features
    operands = [Operand(plain(j), guide.data.X[:, j]) for j in features]
    yield operands
    for index, j in enumerate(features if SIN in limits.pset else ()):
        unit = limits.units[j] if limits.units else 1.0
        for phase in math.pi / 2, 0.0:
            edge = apply(SIN, sum_of(plain(j).scaled(unit), constant(phase, pinned=True)))
            wave = Operand(edge, np.sin(unit * operands[index].values + phase))
            yield [*operands[:index], wave, *operands[index + 1 :]]


def _build_monomial(operands: Sequence[Operand], exponents: Sequence[int]) -> Operand:
    pairs = list(zip(operands, exponents, strict=True))
    edge = product_of(constant(1.0, pinned=True), *(power(o.edge, p) for o, p in pairs if p))
    return Operand(edge, np.prod([o.values**p for o, p in pairs], axis=0))


def _build_sum(monomials: Sequence[Operand], coefficients: np.ndarray) -> Edge:
    pairs = zip(monomials, coefficients.tolist(), strict=True)
    return sum_of(*(monomial.edge.scaled(value) for monomial, value in pairs if value))
