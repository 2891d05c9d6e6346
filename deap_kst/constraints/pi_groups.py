"""Buckingham's Pi theorem: a consistent formula is a monomial times a function of Pi groups.

The *repeating* features are a basis of the features' dimensions. Dividing each other feature, and
the target, by a monomial in them makes it dimensionless.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from deap_kst.constraints.dimensions import TOLERANCE
from deap_kst.constraints.units import round_exponent
from deap_kst.primitives.library import CONSTANT
from deap_kst.trees import PRODUCT, Edge, KSTTree, Node
from deap_kst.trees.algebra import normalise, normalise_terms
from deap_kst.trees.edges import constant, plain, power, product_of, sum_of, transform
from deap_kst.trees.factoring import shorten_products

_MAX_BASIS_COUNT, _PILOT_ROW_COUNT, _MAX_SINGULAR_ROW_COUNT = 500, 1_000, 64
# The cost of an exponent that is not an integer, in units of an exponent's magnitude.
_FRACTION_COST = 2.0
# Beyond this magnitude a group or the monomial would overflow in training.
_MAX_MAGNITUDE = 1e100


@dataclass(frozen=True)
class PiGroups:
    """A change of variables that keeps the columns: the repeating ones become 1.

    A consistent tree in the user's variables is therefore also a tree in the new ones.

    :ivar exponents: for each feature and then the target, the exponents of the repeating features
        in the monomial that has its dimension.
    :ivar singular_rows: some rows of the data on which a group or the monomial has a pole or a
        zero, such as one with ``t == 0``. A formula can still be defined there.
    :ivar bases: the sets of features that could be the repeating ones, or the first of many.
    """

    repeating: tuple[int, ...]
    exponents: np.ndarray
    singular_rows: np.ndarray
    bases: tuple[tuple[int, ...], ...] = ()

    def get_monomial_exponents(self, index: int = -1) -> np.ndarray:
        """Return all features' exponents in the monomial of a feature, or else of the target."""
        exponents = np.zeros(len(self.exponents) - 1)
        exponents[list(self.repeating)] = self.exponents[index]
        return exponents

    def list_varying_groups(self, X: np.ndarray) -> dict[int, np.ndarray]:
        """Return all features' exponents in each group that varies, by the group's own feature."""
        varying = np.flatnonzero(np.ptp(self.transform(X)[0], axis=0) > 0).tolist()
        return {j: np.eye(X.shape[1])[j] - self.get_monomial_exponents(j) for j in varying}

    @np.errstate(all="ignore")
    def transform(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the groups, the monomial that divides the target, and a mask of regular rows."""
        bases = X[:, list(self.repeating)]
        *divisors, monomial = (np.prod(bases**row, axis=1) for row in self.exponents)
        features = X / np.column_stack(divisors)
        magnitudes = np.abs(np.column_stack([features, monomial, 1 / monomial]))
        return features, monomial, (magnitudes < _MAX_MAGNITUDE).all(axis=1)

    def expand_tree(self, tree: KSTTree) -> KSTTree:
        """Return the tree in the user's variables for a tree in the dimensionless ones."""

        def build_monomial(exponents: np.ndarray) -> Edge:
            pairs = zip(self.repeating, exponents.tolist(), strict=True)
            return product_of(constant(1.0, pinned=True), *(power(plain(j), p) for j, p in pairs))

        def substitute_group(edge: Edge) -> Edge:
            if isinstance(edge.source, Node) or edge.primitive is CONSTANT:
                return edge
            divisor = build_monomial(-self.exponents[edge.source])
            return edge._replace(source=Node(PRODUCT, (plain(edge.source), divisor)))

        inner, monomial = transform(tree.root, substitute_group), build_monomial(self.exponents[-1])
        factored = product_of(monomial, inner)
        expanded = sum_of(*(product_of(monomial, term) for term in inner.children))
        forms = [normalise(factored), normalise(expanded)]
        forms += [shorten_products(form, self.repeating) for form in forms]
        return min((KSTTree(normalise_terms(form)) for form in forms), key=self._rank_form)

    def _rank_form(self, tree: KSTTree) -> tuple[bool, float]:
        return not np.isfinite(tree.predict(self.singular_rows)).all(), tree.complexity


def find_pi_groups(dimensions: np.ndarray, X: np.ndarray, y: np.ndarray) -> PiGroups | None:
    """Return the groups with the smallest exponents, or ``None`` if all are singular on most rows.

    :param dimensions: as in ``DimensionConstraint``. The features' must span the target's.
    """
    dimensional = np.flatnonzero(dimensions[:-1].any(axis=1)).tolist()
    if not dimensional:
        return None
    rank = np.linalg.matrix_rank(dimensions[:-1], TOLERANCE)
    is_positive = X.min(axis=0) > 0
    dimensional.sort(key=lambda j: not is_positive[j])
    rows = slice(None, None, math.ceil(len(y) / _PILOT_ROW_COUNT))
    ranked = []
    bases = tuple(
        itertools.islice(_generate_bases(dimensions, dimensional, rank), _MAX_BASIS_COUNT)
    )
    for repeating in bases:
        solution = np.linalg.lstsq(dimensions[list(repeating)].T, dimensions.T)[0].T
        groups = PiGroups(repeating, np.vectorize(round_exponent)(solution), X[:0])
        is_fraction = groups.exponents % 1 != 0
        cost = np.abs(groups.exponents).sum() + _FRACTION_COST * is_fraction.sum()
        # Among equally short groups, prefer a monomial that alone explains most of the target.
        _, monomial, is_regular = groups.transform(X[rows])
        with np.errstate(all="ignore"):
            cosine = np.nan_to_num(abs(monomial @ y[rows]) / np.linalg.norm(monomial))
        has_sign = not is_positive[list(repeating)].all()
        ranked.append(((-is_regular.mean(), has_sign, cost, -cosine), groups))
    groups = min(ranked, key=lambda pair: pair[0])[1]
    is_regular = groups.transform(X)[2]
    if is_regular.sum() < max(len(y) / 2, 2):
        return None
    return replace(groups, singular_rows=X[~is_regular][:_MAX_SINGULAR_ROW_COUNT], bases=bases)


def _generate_bases(
    dimensions: np.ndarray, candidates: Sequence[int], rank: int, chosen: tuple[int, ...] = ()
) -> Iterator[tuple[int, ...]]:
    """Yield the independent sets of ``rank`` features. Pruning keeps the delay polynomial."""
    if len(chosen) == rank:
        yield chosen
        return
    for k, j in enumerate(candidates):
        if np.linalg.matrix_rank(dimensions[[*chosen, *candidates[k:]]], TOLERANCE) < rank:
            return
        if np.linalg.matrix_rank(dimensions[[*chosen, j]], TOLERANCE) > len(chosen):
            yield from _generate_bases(dimensions, candidates[k + 1 :], rank, (*chosen, j))
