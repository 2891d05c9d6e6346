"""The short dimensionless expressions of the features, built bottom-up in order of code length.

With ``u`` for a dimensionless monomial and ``f`` for a primitive, the grammar is::

    argument = u | k*u | u ± u
    function = f(argument)
    term     = u | function | function**2 | u*function
    base     = function | 1 ± term | 1 ± term ± term
"""

import math
import operator
from collections.abc import Iterator
from functools import partial

import numpy as np

from deap_kst.constraints.readability import is_function
from deap_kst.dimensional.expressions import ExpressionTable, merge_tables
from deap_kst.dimensional.prior import DimensionalPrior
from deap_kst.primitives import PrimitiveSet
from deap_kst.primitives.library import CONSTANT, EXP, IDENTITY, PIECEWISE, SIN
from deap_kst.trees import Edge, KSTTree
from deap_kst.trees.algebra import normalise
from deap_kst.trees.edges import apply, constant, plain, power, product_of, sum_of

# About the nats of a fitted constant's digits.
_DIGITS_COST = 2.5
_MONOMIAL_COUNT, _ARGUMENT_COUNT, _TERM_COUNT, _BASE_COUNT = 200, 250, 3_000, 5_000
_REUSED_CALL_COUNT, _REUSED_MONOMIAL_COUNT, _MAX_LATTICE_STEPS = 16, 30, 4
# The starting values of k, which training refines.
_ARGUMENT_SCALES = 0.5, 2.0, 1 / 6, 6.0


def build_monomial(exponents: np.ndarray) -> Edge:
    """Return the product of the features to the given powers."""
    factors = (power(plain(j), p) for j, p in enumerate(exponents.tolist()) if p)
    return product_of(constant(1.0, pinned=True), *factors)


def evaluate_monomials(X: np.ndarray, exponents: np.ndarray) -> np.ndarray:
    """Return the values on ``X`` of the monomial in each row of ``exponents``."""
    values = np.ones((len(exponents), len(X)))
    for column, powers in zip(X.T, exponents.T, strict=True):
        distinct, inverse = np.unique(powers, return_inverse=True)
        values *= (column ** distinct[:, None])[inverse]
    return values


class DimensionlessLibrary:
    """The tables of the grammar on the rows ``X``.

    :ivar groups: as ``PiGroups.list_varying_groups`` returns them.
    :ivar exponents: the features' exponents in each of the ``monomials``.
    :ivar is_monomial_sum: for each of the ``bases``, whether it is ``1 ± u``.
    """

    def __init__(
        self,
        groups: dict[int, np.ndarray],
        X: np.ndarray,
        pset: PrimitiveSet,
        prior: DimensionalPrior,
    ) -> None:
        self.groups, self.prior, self._X = groups, prior, X
        self.exponents = exponents = self._list_exponents()
        self.monomials = ExpressionTable(
            evaluate_monomials(X, exponents),
            prior.compute_monomial_lengths(exponents) - prior.product,
            lambda k: build_monomial(exponents[k]),
        )
        monomials = merge_tables([self.monomials], _MONOMIAL_COUNT)
        functions = merge_tables(
            [monomials.select_rows(np.arange(0)), *self._generate_functions(monomials, pset)],
            _TERM_COUNT,
        )
        square_cost = prior.get_exponent_cost(2.0) + prior.compound_power
        squares = functions.map_unary(np.square, partial(power, exponent=2.0), square_cost)
        products = monomials.map_binary(
            functions, operator.mul, product_of, prior.product, _TERM_COUNT
        )
        self.terms = merge_tables([monomials, functions, squares, products], _TERM_COUNT)
        signed_terms = self._include_negatives(self.terms)
        binomials = signed_terms.map_unary(
            lambda values: 1 + values, partial(sum_of, constant(1.0, pinned=True)), prior.sum
        )
        trinomials = binomials.map_binary(
            signed_terms, operator.add, sum_of, prior.sum, _BASE_COUNT
        )
        bases = merge_tables([functions, binomials, trinomials], _BASE_COUNT)
        # A base that is negative on all rows has no root, and its sign belongs to the constant.
        signs = np.where(bases.values.max(axis=1) < 0, -1.0, 1.0)
        build_base = bases.build_edge
        self.bases = ExpressionTable(
            bases.values * signs[:, None],
            bases.costs,
            lambda k: sum_of(build_base(k).scaled(float(signs[k]), exactly=True)),
        )
        keys = np.r_[1 + monomials.values[:, 0], 1 - monomials.values[:, 0]]
        self.is_monomial_sum = np.isin(bases.values[:, 0], keys)

    def extend_terms(self, formulas: list[Edge]) -> ExpressionTable:
        """Return the terms, and each short monomial times the first calls in ``formulas``.

        A call that good formulas contain deserves more multiples than its code length gives it.
        """
        edges = (edge for formula in formulas for edge in normalise(formula).walk())
        calls = [e.weighted(1.0, pinned=True) for e in edges if is_function(e.primitive)]
        if not (calls := list(dict.fromkeys(calls))[:_REUSED_CALL_COUNT]):
            return self.terms
        functions = ExpressionTable(
            np.array([KSTTree([call]).predict(self._X) for call in calls]),
            np.array([self.prior.compute_code_length(call, self._X.shape[1]) for call in calls]),
            calls.__getitem__,
        )
        monomials = merge_tables([self.monomials], _REUSED_MONOMIAL_COUNT)
        products = monomials.map_binary(
            functions, operator.mul, product_of, self.prior.product, len(monomials) * len(calls)
        )
        return merge_tables([self.terms, functions, products], 2 * _TERM_COUNT)

    def _list_exponents(self) -> np.ndarray:
        """Return the cheapest nonzero sums of whole and half multiples of the groups' exponents."""
        steps = np.array(list(self.groups.values()))
        origin = np.zeros((1, steps.shape[1]))
        moves = np.vstack([multiple * steps for multiple in (1, -1, 0.5, -0.5)] + [origin])
        kept = origin
        for _ in range(_MAX_LATTICE_STEPS):
            reached = (kept[:, None] + moves).reshape(-1, origin.size).round(9) + 0.0
            keys = reached @ np.sqrt(np.log(np.arange(origin.size) + 2.0))
            reached = reached[np.unique(keys.round(6), return_index=True)[1]]
            costs = self.prior.compute_monomial_lengths(reached)
            kept = reached[np.argsort(costs, kind="stable")[: _MONOMIAL_COUNT + 1]]
        return kept[kept.any(axis=1)]

    def _generate_functions(
        self, monomials: ExpressionTable, pset: PrimitiveSet
    ) -> Iterator[ExpressionTable]:
        prior = self.prior
        scale_cost = prior.product + prior.free_number + _DIGITS_COST
        scaled = [
            monomials.map_unary(partial(np.multiply, k), partial(Edge.scaled, factor=k), scale_cost)
            for k in _ARGUMENT_SCALES
        ]
        sums = monomials.map_binary(
            self._include_negatives(monomials), operator.add, sum_of, prior.sum, 4 * _ARGUMENT_COUNT
        )
        arguments = merge_tables([monomials, *scaled, sums], _ARGUMENT_COUNT)
        for primitive in pset:
            if primitive.parameters or primitive in (IDENTITY, CONSTANT, *PIECEWISE):
                continue
            if primitive.formula is None:  # a Python function may take flat arrays only
                continue
            table = self._include_negatives(arguments) if primitive is EXP else arguments
            cost = prior.get_function_cost(primitive)
            yield table.map_unary(primitive.function, partial(apply, primitive), cost)
            if primitive is SIN:
                yield table.map_unary(np.cos, _build_cosine, cost)

    @staticmethod
    def _include_negatives(table: ExpressionTable) -> ExpressionTable:
        negatives = table.map_unary(np.negative, lambda edge: edge.scaled(-1.0, exactly=True), 0.0)
        return merge_tables([table, negatives], 2 * len(table))


def _build_cosine(argument: Edge) -> Edge:
    return apply(SIN, sum_of(argument, constant(math.pi / 2, pinned=True)))
