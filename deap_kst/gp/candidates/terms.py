"""Candidate terms for the guided operators. Only the selected term's edge is built."""

from dataclasses import dataclass
from random import Random
from typing import NamedTuple

import numpy as np

from deap_kst.kernel import compilation, screening
from deap_kst.kernel.screening import IS_INVERTED, PARAMETERS, ROUTINE, A, B, C, D, K
from deap_kst.primitives import Primitive
from deap_kst.primitives.library import POWER
from deap_kst.training.linearisation import Linearisation
from deap_kst.trees import Edge
from deap_kst.trees.edges import apply, constant, power, product_of, sum_of
from deap_kst.trees.program import Program
from deap_kst.trees.sites import Site, get_subtree

# The approximate complexity of a feature's power, of a free coefficient, and of an edge.
POWER_COST, COEFFICIENT_COST, _EDGE_COST = 3, 3, 3


def estimate_subtree_costs(program: Program) -> np.ndarray:
    """Return the approximate complexity of each edge's subtree."""
    return _EDGE_COST * (1 + np.array(program.sizes))


def has_one_sign(values: np.ndarray) -> bool:
    """Whether a reciprocal of these values has no pole between them."""
    return bool(values.min() > 0 or values.max() < 0)


class TermLibrary(NamedTuple):
    """The factors of terms, as edges and as values, and the primitives by routine address."""

    edges: tuple[Edge, ...]
    values: np.ndarray
    primitives: dict[int, Primitive]


class Batch(NamedTuple):
    """One row per term in the screening kernel's layout, and its approximate complexity."""

    descriptors: np.ndarray
    numbers: np.ndarray
    costs: np.ndarray


@dataclass
class Terms:
    """Candidates built from ``library`` and the subtrees of ``tree``.

    :ivar outer: the address of a routine that is applied to their values but not their edges.
    """

    library: TermLibrary
    tree: Linearisation
    batch: Batch
    rng: Random
    outer: int = 0

    def __len__(self) -> int:
        return len(self.batch.costs)

    def compute_values(self, chosen: np.ndarray | None = None) -> np.ndarray:
        """Return a row for each chosen term; by default for all."""
        return self._evaluate(np.arange(len(self)) if chosen is None else chosen)[0]

    def compute_matches(self, sites: np.ndarray) -> np.ndarray:
        """Return how well ``sites[s] * term`` matches the tree's residual, as ``[s, term]``."""
        matches = screening.match_terms(
            self._get_kernel_tables(), *self.tree.compute_weighted_residuals(sites)
        )
        compilation.raise_pending_error()
        return matches

    def build(self, index: int) -> Edge:
        """Return one term's edge."""
        descriptor, numbers = (
            self.batch.descriptors[index].tolist(),
            self.batch.numbers[index].tolist(),
        )
        base = self._build_base(descriptor, numbers[K])
        if not descriptor[ROUTINE]:
            return base
        primitive = self.library.primitives[descriptor[ROUTINE]]
        params = tuple(numbers[PARAMETERS:][: len(primitive.parameters)])
        ((scale, shift, min_argument),) = self._evaluate(np.array([index]))[1].tolist()
        argument = sum_of(base.scaled(scale), *[constant(shift)] * bool(shift))
        if primitive is POWER:
            is_exponent_free = min_argument > 0 and self.rng.random() < 0.5
            return power(argument, params[0], pinned=not is_exponent_free)
        return apply(primitive, argument, params)

    def _build_base(self, descriptor: list[int], k: float) -> Edge:
        edges, program = self.library.edges, self.tree.program
        if descriptor[A] < len(edges):
            base = edges[descriptor[A]]
        else:
            base = get_subtree(
                program, Site(*divmod(descriptor[A] - len(edges), len(program.edges)))
            )
        if descriptor[IS_INVERTED]:
            base = power(base, -1.0)
        if descriptor[B]:
            base = sum_of(base.scaled(1), edges[descriptor[B]].scaled(k))
        return product_of(base, *(edges[i] for i in (descriptor[C], descriptor[D]) if i))

    def _evaluate(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        evaluated = screening.evaluate_terms(self._get_kernel_tables(), chosen)
        compilation.raise_pending_error()
        return evaluated

    def _get_kernel_tables(self) -> tuple:
        subtree_values = self.tree.values.reshape(-1, self.library.values.shape[1])
        return (
            self.library.values,
            subtree_values,
            self.batch.descriptors,
            self.batch.numbers,
            self.outer,
        )
