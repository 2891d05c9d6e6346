"""The linear regressions of the enumerations: for one more column, and for a product of powers."""

import math
from typing import NamedTuple

import numpy as np

from deap_kst.gp.candidates.guide import Guide
from deap_kst.trees import Edge
from deap_kst.trees.algebra import normalise, normalise_terms
from deap_kst.trees.edges import power, product_of

Edges = tuple[Edge, ...]


class Operand(NamedTuple):
    """An edge, its values on the screening rows, and its code length."""

    edge: Edge
    values: np.ndarray
    cost: float = 0.0


class Regression:
    """The weighted regression of a target on a basis, which one more column may join."""

    def __init__(self, basis: np.ndarray, target: np.ndarray, scales: np.ndarray) -> None:
        self.basis, self.target, self.scales = basis * scales, target * scales, scales
        self._span = np.linalg.qr(self.basis.T)[0]
        self._residual = self.target - self._span @ (self.target @ self._span)
        self._min_loss = 1e-24 * (self.target @ self.target) + 1e-300

    def compute_lengths(self, columns: np.ndarray) -> np.ndarray:
        """Return the residuals' code length with each column; the last axis holds the rows."""
        columns = columns * self.scales
        remainders = np.vecdot(columns, columns) * (1 + 1e-12)
        remainders -= ((columns @ self._span) ** 2).sum(axis=-1)
        losses = self._residual @ self._residual - (columns @ self._residual) ** 2 / remainders
        lengths = len(self.target) / 2 * np.log(np.abs(losses) + self._min_loss)
        return np.where(lengths < np.inf, lengths, np.inf)

    def solve(self, column: np.ndarray) -> list[float]:
        """Return the coefficients of the basis and then of ``column``."""
        design = np.vstack([self.basis, column * self.scales])
        norms = np.linalg.norm(design, axis=1)
        return (np.linalg.lstsq(design.T / norms, self.target)[0] / norms).tolist()


def fit_power_law(
    bases: list[Operand], y: np.ndarray, target: np.ndarray, scales: np.ndarray, guide: Guide
) -> tuple[float, Edge]:
    """Return a product of powers and its length, with exponents rounded where that pays.

    Rounding is exact here, in logarithms. In a tree it would move the weight nonlinearly.

    :param target: the logarithm of ``abs(y)``, whose residuals ``scales`` multiply.
    """
    prior, row_count = guide.config.prior, len(target)
    design, goal = stack_logarithms(bases, row_count) * scales, target * scales
    gram = design @ design.T
    covariance = np.linalg.pinv(gram + 1e-12 * np.diag(gram.diagonal()), 1e-15, hermitian=True)
    exponents = covariance @ (design @ goal)
    loss = float(((goal - exponents @ design) ** 2).sum()) + 1e-20 * (goal @ goal) + 1e-300
    is_signed = np.array([False, *(b.values.min() < 0 < b.values.max() for b in bases)])
    is_free = np.arange(len(design)) > 0
    free_cost = prior.get_exponent_cost(0.0, is_pinned=False) + math.log(row_count) / 2
    steps = [1.0, 0.5]
    while is_free.any() and steps:
        targets = np.where(exponents**2 < 9 * covariance.diagonal() * loss / row_count, 0, 1)
        targets = targets * (exponents / steps[0]).round() * steps[0]
        increases = (exponents - targets) ** 2 / np.abs(covariance.diagonal())
        costs = np.fmin(row_count / 2 * np.log1p(increases / loss), np.inf)
        is_eligible = is_free & (is_signed | (costs < free_cost))
        # Any other pin would make a redundant factor look necessary.
        is_removable = is_eligible & (targets == 0)
        eligible = np.flatnonzero(is_removable if is_removable.any() else is_eligible)
        if not len(eligible):
            del steps[0]
            continue
        k = eligible[costs[eligible].argmin()]
        response = covariance[k] / (covariance[k, k] or np.inf)
        exponents = exponents - response * (exponents[k] - targets[k])
        covariance = covariance - np.outer(response, covariance[k])
        covariance[k] = covariance[:, k] = 0.0
        exponents[k], is_free[k], loss = targets[k], False, loss + increases[k]

    powers, product = [], np.ones(row_count)
    for (edge, values, _), exponent, free in zip(bases, exponents[1:], is_free[1:], strict=True):
        if values.max() < 0:
            edge, values = edge.scaled(-1.0, exactly=True), -values
        powers.append(power(edge, float(exponent), pinned=not free))
        product *= values**exponent
    weight = float(np.median((y / product)[scales >= np.median(scales)]))
    edge = product_of(*powers).weighted(weight)
    if not _is_finite(edge):
        return math.inf, edge
    length = prior.compute_code_length(normalise(edge), guide.data.X.shape[1])
    return row_count / 2 * math.log(loss) + length + math.log(row_count) * is_free.sum(), edge


def compute_log_magnitude(values: np.ndarray) -> np.ndarray:
    return np.log(np.abs(values))


def stack_logarithms(bases: list[Operand], row_count: int) -> np.ndarray:
    return np.array([np.ones(row_count), *(compute_log_magnitude(base.values) for base in bases)])


def _is_finite(edge: Edge) -> bool:
    return all(math.isfinite(v) for each in edge.walk() for v in (each.weight, *each.params))


def normalise_finite(edges: list[Edge]) -> list[Edges]:
    return [normalise_terms(edge) for edge in edges if _is_finite(edge)]
