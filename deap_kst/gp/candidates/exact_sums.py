"""Search for a short sum of products that reproduces the target to rounding error.

On few rows or a narrow range many terms are nearly collinear, so stepwise regression builds a
Taylor series. Adding the best *pair* of terms at once reaches the exact sum, whose loss is far
below that of any approximation.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from deap_kst.gp.candidates.guide import Guide
from deap_kst.gp.candidates.power_laws import Operand
from deap_kst.gp.candidates.terms import has_one_sign
from deap_kst.primitives.library import EXP, LOG, SIN
from deap_kst.trees import Edge
from deap_kst.trees.edges import apply, constant, plain, power, product_of, sum_of

# The fraction of the target's sum of squares below which a loss is rounding error.
_EXACT_LOSS = 1e-27
# Without any one term of an exact sum, the loss must be this many times higher.
_MIN_LOSS_JUMP = 1e12
# More terms, or fewer rows for each, could approximate any smooth curve that closely.
_MAX_TERMS, _MIN_ROWS_PER_TERM = 7, 3
# The number of products grows with the square of the basis functions.
_MAX_FEATURES = 7
# The terms that are tried as a pair's first, and the pairs that are verified by least squares.
_SHORTLIST_SIZE, _VERIFIED_COUNT = 48, 8
# The search continues while each pair of terms multiplies the loss by less than this.
_MAX_LOSS_RATIO = 0.3

# The indices of a product's basis functions. Basis function 0 is the constant 1.
Term = tuple[int, ...]


class ExactSumSearch:
    """Forward selection of pairs among the products of up to three basis functions."""

    def __init__(self, guide: Guide) -> None:
        features, y = guide.features[:_MAX_FEATURES], guide.data.y
        # An exact sum is optimal under any weights. These keep a pole from dominating.
        scales = 1 / np.hypot(y, np.median(np.abs(y[y != 0])))
        self._basis = [
            each
            for each in _generate_basis(guide, features, guide.data.X)
            if np.abs(each.values).max() < 1e30
        ]
        self._values = np.array([each.values for each in self._basis])
        self._scales, self._target = scales, y * scales
        self._exact_loss = _EXACT_LOSS * (self._target @ self._target)
        first, second = np.triu_indices(len(self._basis))
        self._products: list[Term] = list(zip(first.tolist(), second.tolist(), strict=True))
        self._columns = (self._values * scales)[first] * self._values[second]
        self._roots = _compute_signed_root(self._columns), _compute_signed_root(self._values)
        self._triple_norms = np.abs(self._columns) @ np.abs(self._values).T + 1e-300
        indices = [i for i, each in enumerate(self._basis) if each.edge in map(plain, features)]
        self._cubic = list(itertools.combinations_with_replacement([0, *indices], 3))

    def find_sum(self) -> Edge | None:
        """Return an exact sum of a few terms, or None.

        The second attempt starts from a whole cubic polynomial, which hides none of the
        differences between functions of a small argument.
        """
        max_count = len(self._target) // _MIN_ROWS_PER_TERM
        starts: list[list[Term]] = [[(0,)], [*self._cubic]]
        for terms in starts:
            loss, max_size = math.inf, min(len(terms) + _MAX_TERMS + 1, max_count)
            while len(terms) + 2 <= max_size:
                previous_loss, (loss, terms) = loss, self._add_best_pair(terms)
                if loss <= self._exact_loss:
                    if self._is_conclusive(terms := self._remove_redundant(terms)):
                        return self._build_edge(terms)
                    break
                if not loss < _MAX_LOSS_RATIO * previous_loss:
                    break
        return None

    def _add_best_pair(self, terms: list[Term]) -> tuple[float, list[Term]]:
        span = np.linalg.qr(self._compute_columns(terms).T)[0]
        residual = _project(_project(self._target, span), span)
        triples = self._screen_triples(residual)
        candidates = [*self._products, *triples]
        columns = np.vstack([self._columns, self._compute_columns(triples)])
        min_norms = 1e-11 * np.sqrt(np.vecdot(columns, columns))
        columns = _project(columns, span)
        norms = np.sqrt(np.vecdot(columns, columns))
        columns /= np.where(norms > min_norms, norms, np.inf)[:, None]
        matches = columns @ residual
        # The first products are the single basis functions, which are always tried.
        firsts = np.union1d(np.argsort(-np.abs(matches))[:_SHORTLIST_SIZE], range(len(self._basis)))
        seconds, losses = _find_partners(columns, firsts, residual)
        best = np.argsort(losses)[:_VERIFIED_COUNT]
        fits = [[*terms, candidates[firsts[i]], candidates[seconds[i]]] for i in best]
        return min(
            ((max(self._solve(fit)[0], self._exact_loss), fit) for fit in fits),
            key=lambda each: (each[0], sum(map(self._compute_cost, each[1]))),
        )

    def _screen_triples(self, residual: np.ndarray) -> list[Term]:
        """Return the products of three basis functions that correlate most with ``residual``.

        Signed square roots keep a few rows near a pole from deciding the correlation.
        """
        products, factors = self._roots
        matches = (products @ (factors * _compute_signed_root(residual)).T) ** 2
        matches /= self._triple_norms
        best = np.argsort(-matches.max(axis=1))[:_SHORTLIST_SIZE]
        return [(*self._products[i], int(matches[i].argmax())) for i in best]

    def _remove_redundant(self, terms: list[Term]) -> list[Term]:
        for term in sorted(terms, key=self._compute_cost, reverse=True):
            others = terms.copy()
            others.remove(term)
            if others and self._solve(others)[0] <= self._exact_loss:
                terms = others
        return terms

    def _is_conclusive(self, terms: list[Term]) -> bool:
        """Whether the terms are few and all essential, unlike the last terms of a series."""
        losses = (self._solve(terms[:i] + terms[i + 1 :])[0] for i in range(len(terms)))
        min_loss = _MIN_LOSS_JUMP * self._exact_loss
        return len(terms) == 1 or (len(terms) <= _MAX_TERMS and min(losses) > min_loss)

    def _solve(self, terms: list[Term]) -> tuple[float, np.ndarray]:
        """Return the loss and the coefficients of the least-squares fit."""
        columns = self._compute_columns(terms)
        norms = np.linalg.norm(columns, axis=1) + 1e-300
        coefficients = np.linalg.lstsq(columns.T / norms, self._target, 1e-14)[0] / norms
        return float(((self._target - coefficients @ columns) ** 2).sum()), coefficients

    def _compute_columns(self, terms: list[Term]) -> np.ndarray:
        indices = [(*term, 0, 0)[:3] for term in terms]
        return self._values[indices].prod(axis=1) * self._scales

    def _compute_cost(self, term: Term) -> float:
        return sum(self._basis[i].cost for i in term)

    def _build_edge(self, terms: list[Term]) -> Edge:
        products = (product_of(*(self._basis[i].edge for i in term)) for term in terms)
        return sum_of(*map(Edge.scaled, products, self._solve(terms)[1].tolist()))


def _find_partners(
    columns: np.ndarray, firsts: np.ndarray, residual: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the best second column for each of ``firsts``, and the pair's loss.

    The columns have a norm of 1 or 0. Inner products lose half the digits for a nearly collinear
    pair, so they only make a shortlist, whose residuals are then computed row by row.
    """
    first_columns = columns[firsts]
    remainders = residual - (first_columns @ residual)[:, None] * first_columns
    overlaps = first_columns @ columns.T
    gains = (remainders @ columns.T) ** 2 / (1 + 1e-14 - overlaps**2)
    count = min(_VERIFIED_COUNT, len(columns))
    seconds = np.argpartition(gains, -count, axis=1)[:, -count:]
    shared = np.take_along_axis(overlaps, seconds, 1)[..., None] * first_columns[:, None]
    directions, remainders = columns[seconds] - shared, remainders[:, None]
    weights = np.vecdot(directions, remainders) / (np.vecdot(directions, directions) + 1e-28)
    losses = ((remainders - weights[..., None] * directions) ** 2).sum(axis=2)
    return seconds[np.arange(len(firsts)), losses.argmin(axis=1)], losses.min(axis=1)


def _compute_signed_root(values: np.ndarray) -> np.ndarray:
    return np.copysign(np.sqrt(np.abs(values)), values)


def _project(rows: np.ndarray, span: np.ndarray) -> np.ndarray:
    return rows - (rows @ span) @ span.T


def _generate_basis(guide: Guide, features: list[int], X: np.ndarray) -> Iterator[Operand]:
    """Yield 1, and simple functions without free coefficients. Fewer features get more kinds."""
    prior, limits = guide.config.prior, guide.limits
    yield Operand(constant(1.0), np.ones(len(X)))
    arguments = []
    for j in features:
        x, unit = X[:, j], limits.units[j] if limits.units else 1.0
        yield Operand(plain(j), x, prior.variable)
        for exponent in -1.0, 2.0, 0.5, 3.0:
            yield Operand(power(plain(j), exponent), x**exponent, prior.get_exponent_cost(exponent))
        arguments.append(Operand(plain(j).scaled(unit), unit * x))
    for (a, b), sign in itertools.product(itertools.combinations(arguments, 2), (1.0, -1.0)):
        edge, values = sum_of(a.edge, b.edge.scaled(sign)), a.values + sign * b.values
        # Where neither term dictates it, a sum of one sign suggests the argument of a root.
        if has_one_sign(values) and (sign * a.values * b.values).min() < 0:
            orientation, cost = float(np.sign(values[0])), prior.sum + prior.get_exponent_cost(0.5)
            yield Operand(power(edge.scaled(orientation), 0.5), np.sqrt(np.abs(values)), cost)
    if len(features) <= 2:
        arguments += [
            Operand(power(edge, exponent), values**exponent, prior.get_exponent_cost(exponent))
            for edge, values, _ in arguments
            for exponent in (2.0, 3.0)
        ]
    else:
        for (a, b), sign in itertools.product(itertools.combinations(arguments, 2), (1.0, -1.0)):
            edge = power(sum_of(a.edge, b.edge.scaled(sign)), -1.0)
            cost = prior.sum + prior.get_exponent_cost(-1.0)
            yield from [Operand(edge, 1 / (a.values + sign * b.values), cost)] * (len(features) < 6)
    forms = (SIN, 1.0, 0.0), (SIN, 1.0, math.pi / 2), (EXP, 1.0, 0.0), (EXP, -1.0, 0.0), (LOG, 1, 0)
    for (edge, values, cost), (primitive, sign, shift) in itertools.product(arguments, forms):
        if primitive in limits.pset:
            inner = sum_of(edge.scaled(sign), constant(shift, pinned=True))
            outputs = primitive.numpy_function(sign * values + shift)
            yield Operand(
                apply(primitive, inner), outputs, cost + prior.get_function_cost(primitive)
            )
