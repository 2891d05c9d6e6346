"""A prior that does not charge for the powers of features that the units dictate."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from deap_kst.objectives.prior import StructurePrior
from deap_kst.primitives.library import IDENTITY, POWER
from deap_kst.trees import PRODUCT, Edge
from deap_kst.trees.algebra import is_node
from deap_kst.trees.edges import EXPONENT, WEIGHT, constant, transform


@dataclass(frozen=True)
class DimensionalPrior(StructurePrior):
    """Code lengths of dimensionally consistent formulas.

    A formula is written without the features of one basis of the dimensions, since the reader can
    restore their powers: ``sqrt(1 - v**2/c**2)`` as ``sqrt(1 - v**2)``. Each basis is
    equally likely, so a formula that is short in many bases is shorter than one that needs its own.

    :ivar bases: sets of features, each of which is a basis of all the features' dimensions.
    """

    bases: tuple[tuple[int, ...], ...] = field(default=((),), repr=False)

    def compute_code_length(self, root: Edge, n_features: int) -> float:
        """Return the code length of a formula's structure, without its constants' digits."""
        costs, counts = np.zeros(n_features), np.zeros(n_features)
        for edge in filter(_is_feature_power, root.walk()):
            exponent = edge.params[0] if edge.primitive is POWER else 1.0
            costs[edge.source] += self._get_factor_cost(exponent, n_features)
            counts[edge.source] += 1
        costs += self.repetition * np.maximum(counts - 1, 0)
        savings = costs[self._basis_matrix].sum(axis=1)
        basis = self.bases[savings.argmax()]
        reduced = transform(root, lambda edge: _omit_features(edge, basis))
        length = super().compute_code_length(reduced, self._count_groups(n_features))
        return length - math.log(np.exp(savings - savings.max()).mean())

    def compute_monomial_lengths(self, exponents: np.ndarray) -> np.ndarray:
        """Return the code length of each row's product of powers, as a factor of a formula."""
        distinct, inverse = np.unique(exponents, return_inverse=True)
        table = np.array([self._get_factor_cost(p, exponents.shape[1]) for p in distinct.tolist()])
        costs = table[inverse].reshape(exponents.shape)
        is_omitted = np.zeros((exponents.shape[1], len(self.bases)))
        np.put_along_axis(is_omitted, self._basis_matrix.T, 1.0, axis=0)
        return (costs @ (1 - is_omitted)).min(axis=1)

    def _get_factor_cost(self, exponent: float, feature_count: int) -> float:
        if not exponent:
            return 0.0
        cost = self.product + self.variable + math.log(self._count_groups(feature_count))
        return cost + (self.get_exponent_cost(exponent) if exponent != 1 else 0.0)

    def _count_groups(self, feature_count: int) -> int:
        return max(feature_count - len(self.bases[0]), 1)

    @cached_property
    def _basis_matrix(self) -> np.ndarray:
        return np.array(self.bases, dtype=np.intp)


def _is_feature_power(edge: Edge) -> bool:
    is_power = edge.primitive is IDENTITY or (edge.primitive is POWER and edge.pinned & EXPONENT)
    return bool(is_power) and not edge.children


def _omit_features(edge: Edge, features: tuple[int, ...]) -> Edge:
    """Return the edge with 1 for ``features``, given that its children are already reduced."""
    if _is_feature_power(edge) and edge.source in features:
        return constant(edge.weight, bool(edge.pinned & WEIGHT))
    if edge.children and edge.source.op == PRODUCT:  # type: ignore[union-attr]
        factors = [each for each in edge.children if each != constant(1.0, pinned=True)]
        if not factors and is_node(edge, PRODUCT):
            return constant(edge.weight, bool(edge.pinned & WEIGHT))
        return edge.with_children(factors or edge.children[:1])
    return edge
