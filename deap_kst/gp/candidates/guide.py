"""The data and settings that the guided operators share."""

import weakref
from collections.abc import Callable
from functools import lru_cache
from random import Random
from typing import Any, TypeVar

from deap_kst.constraints.limits import Limits
from deap_kst.gp.allocator import raise_mmap_threshold
from deap_kst.gp.candidates.term_sampler import TermSampler
from deap_kst.gp.config import DEFAULT_CONFIG, SearchConfig
from deap_kst.gp.randomness import GLOBAL_RNG
from deap_kst.objectives.dataset import Dataset
from deap_kst.primitives.library import IDENTITY, POWER
from deap_kst.training import LamarckianEvaluator
from deap_kst.training.linearisation import Linearisation
from deap_kst.trees import PRODUCT, Edge, KSTTree, Node
from deap_kst.trees.edges import EXPONENT, plain, power, product_of
from deap_kst.trees.program import INPUT, Program

# The cache holds linearisations with about this many rows in total.
_CACHED_ROWS = 8192

Shared = TypeVar("Shared")


class Guide:
    """The context of the guided mutations: data, limits, and cached linearisations of parents.

    A linearisation predicts the gain of hundreds of changes in the time of training one child.

    :param release_pb: the probability that a mutation also frees the tree's exponents. The old
        values seldom suit the new structure, but free ones train slowly and overfit few rows.
    :param least_gain: the minimum predicted decrease of the loss, as a fraction, per unit of a
        new term's complexity. If no term reaches it, the mutation leaves the tree unchanged.
    """

    def __init__(
        self,
        evaluator: LamarckianEvaluator,
        limits: Limits,
        release_pb: float = 0.2,
        rng: Random = GLOBAL_RNG,
        least_gain: float = 0.0,
        *,
        config: SearchConfig = DEFAULT_CONFIG,
    ) -> None:
        raise_mmap_threshold()
        self.evaluator, self.data, self.least_gain = evaluator, evaluator.data, least_gain
        self.limits, self.release_pb, self.rng, self.config = limits, release_pb, rng, config
        self.features = limits.features(self.data.X)
        self.positive_features = [j for j in self.features if self.data.columns[j].min() > 0]
        columns = {j: self.data.columns[j] for j in self.features}
        self.term_sampler = TermSampler(columns, limits, rng, config)
        self._shared: dict[Any, Any] = {}
        # A cached method would put these large arrays in a reference cycle and delay their release.
        memoize = lru_cache(_CACHED_ROWS // len(self.data) + 2)
        self._linearise, self._free_exponents = memoize(Linearisation), memoize(_free_exponents)

    def get_shared(self, create: Callable[["Guide"], Shared]) -> Shared:
        """Return ``create(guide)``, which is computed once for all operators with this guide."""
        if create not in self._shared:
            # A proxy keeps the result out of a reference cycle with the large arrays here.
            self._shared[create] = create(weakref.proxy(self))
        return self._shared[create]

    def linearise(self, individual: KSTTree, release: bool = False) -> Linearisation:
        """Return the tree's linearisation, which all clones of one parent share."""
        tree = self._linearise(individual.index(), self.data)
        return self._free_exponents(tree, self.data) if release else tree

    def loosen(self, individual: KSTTree) -> Linearisation:
        """Return the linearisation, with the exponents freed with probability ``release_pb``."""
        release = self.limits.powers and self.rng.random() < self.release_pb
        return self.linearise(individual, release)

    def power_law(self) -> Edge:
        """Return the product of many positive features, each to a free power of 0."""
        count = min(len(self.positive_features), self.config.max_term_features)
        features = self.rng.sample(self.positive_features, count)
        return product_of(*(power(plain(feature), 0.0, pinned=False) for feature in features))


def _free_exponents(tree: Linearisation, data: Dataset) -> Linearisation:
    positive = iter((tree.values[INPUT].min(axis=1) > 0).tolist())

    def free_edge(edge: Edge, is_factor: bool) -> Edge:
        has_positive_input = next(positive)
        if isinstance(edge.source, Node):
            are_factors = edge.source.op == PRODUCT
            edge = edge.with_children([free_edge(child, are_factors) for child in edge.children])
        if not has_positive_input:
            return edge
        if edge.primitive is POWER:
            return edge._replace(pinned=edge.pinned & ~EXPONENT)
        if edge.primitive is IDENTITY and (is_factor or not edge.children):
            return edge._replace(primitive=POWER, params=(1.0,))
        return edge

    return Linearisation(Program(free_edge(tree.program.edges[0], False)), data)
