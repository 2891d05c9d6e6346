"""The distribution of the guided operators' candidate terms."""

from functools import lru_cache
from itertools import accumulate
from random import Random

import numpy as np

from deap_kst.constraints.limits import Limits
from deap_kst.gp.candidates.terms import (
    COEFFICIENT_COST,
    POWER_COST,
    Batch,
    TermLibrary,
    Terms,
    estimate_subtree_costs,
    has_one_sign,
)
from deap_kst.gp.config import SearchConfig
from deap_kst.gp.randomness import to_log_uniform
from deap_kst.kernel import screening as kernel
from deap_kst.kernel.compilation import get_routine_address
from deap_kst.primitives.library import CONSTANT, EXP, IDENTITY, LOG, POWER
from deap_kst.training.linearisation import Linearisation
from deap_kst.trees.edges import constant, plain, power, sum_of
from deap_kst.trees.program import Program
from deap_kst.trees.sites import Site

_SIGNS = np.array([-1.0, -1.0, 1.0])

# A feature's entries in the sampling table of factors. Its powers have fewer, by their odds.
_FEATURE_DRAWS = 4


class TermSampler:
    """Draws batches of random terms within the limits."""

    def __init__(
        self, columns: dict[int, np.ndarray], limits: Limits, rng: Random, config: SearchConfig
    ) -> None:
        self.limits, self.rng, self.config = limits, rng, config
        self._batch_size, self._callback_batch_size = config.term_batch_sizes
        self._cumulative_weights = list(
            accumulate(map(config.prior.compute_primitive_odds, limits.pset))
        )
        self._width = kernel.PARAMETERS + max(len(p.parameters) for p in limits.pset)
        self._numpy_rng = np.random.default_rng(rng.getrandbits(64))
        edges, values, costs, counts = zip(
            *_list_factors(columns, limits.powers, config), strict=True
        )
        self._library = TermLibrary(
            edges, np.array(values), {get_routine_address(p): p for p in limits.pset}
        )
        self._costs, self._sampling_table = np.array(costs), np.repeat(range(len(edges)), counts)

    def draw(self, tree: Linearisation, count: int = 1) -> Terms:
        """Return batches of candidates, each of one random kind."""
        batches = [self._draw_bases(tree) for _ in range(count)]
        for index, batch in enumerate(batches):
            if self.rng.random() < self.config.term_primitive_pb:
                batches[index] = self._apply_random_primitive(batch)
        joined = (
            Batch(*map(np.concatenate, zip(*batches, strict=True))) if count > 1 else batches[0]
        )
        return Terms(self._library, tree, joined, self.rng)

    def draw_logarithms(self, tree: Linearisation) -> Terms:
        """Return candidates whose values are the logarithms of their edges'."""
        batch = self._apply_random_primitive(self._draw_bases(tree))
        return Terms(self._library, tree, batch, self.rng, get_routine_address(LOG))

    def draw_wrappers(self, tree: Linearisation, site: Site) -> Terms:
        """Return a random primitive of the subtree at ``site``, with many scales and shifts."""
        batch, subtree = self._create_empty_batch(), site.side * len(tree.program.edges) + site.edge
        batch.descriptors[:, kernel.A] = len(self._costs) + subtree
        return Terms(self._library, tree, self._apply_random_primitive(batch), self.rng)

    def _create_empty_batch(self) -> Batch:
        descriptors = np.zeros((self._batch_size, kernel.DESCRIPTOR_WIDTH), np.int64)
        return Batch(
            descriptors, np.zeros((self._batch_size, self._width)), np.zeros(self._batch_size)
        )

    def _draw_bases(self, tree: Linearisation) -> Batch:
        """Return products of features and of the tree's subtrees, or differences of two."""
        descriptors, numbers, costs = batch = self._create_empty_batch()
        if self.rng.random() < self.config.term_difference_pb:
            slots = [kernel.A, kernel.B]
            numbers[:, kernel.K] = self._draw_elements(_SIGNS) * self._draw_log_uniform(0.7, 1.4)
            costs += COEFFICIENT_COST + 1
        else:
            extra = self.rng.choice(self.config.extra_factor_counts) if self.limits.products else 0
            slots = [kernel.A, kernel.C, kernel.D][: 1 + extra]
        # Physical formulas often contain a subexpression twice.
        if len(tree.program.edges) > 3 and self.rng.random() < self.config.term_subtree_pb:
            pool, pool_costs = _list_reusable_subtrees(tree.program)
            subtrees = self._draw_elements(pool)
            descriptors[:, slots.pop(0)] = len(self._costs) + subtrees
            descriptors[:, kernel.IS_INVERTED] = self.limits.powers and self.rng.random() < 0.25
            costs += pool_costs[subtrees]
        for slot in slots:
            descriptors[:, slot] = factors = self._draw_elements(self._sampling_table)
            costs += self._costs[factors]
        return batch

    def _apply_random_primitive(self, bases: Batch) -> Batch:
        """Apply a random primitive to the bases, mapped to a range where it is nonlinear."""
        descriptors, numbers, costs = bases
        primitives, variate = self.limits.pset.primitives, self.rng.random()
        (primitive,) = self.rng.choices(primitives, cum_weights=self._cumulative_weights)
        sign = np.where(self._numpy_rng.random(self._batch_size) < 0.5, -1.0, 1.0)
        if primitive is EXP or variate < 0.35:
            placement = kernel.FROM_ZERO
            span = self._draw_log_uniform(0.7, 15)
            numbers[:, kernel.SPAN] = sign * span if primitive is EXP else span
        elif primitive in (POWER, LOG) and variate < 0.85:
            placement = kernel.FROM_OFFSET
            numbers[:, kernel.SPAN] = sign
            numbers[:, kernel.OFFSET] = self._draw_log_uniform(0.02, 2)
        else:
            placement = kernel.AROUND_OFFSET
            numbers[:, kernel.SPAN] = self._draw_log_uniform(1.5, 20)
            numbers[:, kernel.OFFSET] = self._numpy_rng.uniform(-1.6, 1.6, self._batch_size)
            descriptors[:, kernel.CENTRE_ROW] = self.rng.randrange(self._library.values.shape[1])
        descriptors[:, kernel.ROUTINE] = get_routine_address(primitive)
        descriptors[:, kernel.PLACEMENT] = placement
        if params := primitive.draw(self.rng):
            numbers[:, kernel.PARAMETERS : kernel.PARAMETERS + len(params)] = params
        costs += primitive.cost + COEFFICIENT_COST * (1 + (placement != kernel.FROM_ZERO))
        if primitive.formula is None:
            return Batch(*(array[: self._callback_batch_size] for array in bases))
        return bases

    def _draw_elements(self, options: np.ndarray) -> np.ndarray:
        variates = self._numpy_rng.random(self._batch_size)
        variates *= len(options)
        return options.take(variates.astype(np.intp))

    def _draw_log_uniform(self, low: float, high: float) -> np.ndarray:
        return to_log_uniform(self._numpy_rng.random(self._batch_size), low, high)


def _list_factors(
    columns: dict[int, np.ndarray], powers: bool, config: SearchConfig
) -> list[tuple]:
    """Return 1 and each feature's simplest functions, as edge, values, cost and weight."""
    factors = [(constant(1.0), np.ones_like(next(iter(columns.values()))), 0, 0)]
    for j, column in columns.items():
        mean = column.mean()
        factors.append((plain(j), column, 1, _FEATURE_DRAWS))
        factors.append((sum_of(plain(j).scaled(1), constant(-mean)), column - mean, 4, 1))
        factors += [
            (
                power(plain(j), exponent),
                column ** float(exponent),
                POWER_COST,
                int(_FEATURE_DRAWS * odds),
            )
            for exponent, odds in config.prior.list_exponent_odds().items()
            if powers and exponent in (-1, 2, -2) and (exponent > 0 or has_one_sign(column))
        ]
    return factors


@lru_cache(16)
def _list_reusable_subtrees(program: Program) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the reusable edge outputs and inputs, and the costs of all."""
    edges = program.edges
    pool = [len(edges) + i for i, edge in enumerate(edges) if i and edge.children]
    pool += [i for i, edge in enumerate(edges) if edge.primitive not in (IDENTITY, CONSTANT)]
    return np.array(pool or [1]), np.tile(estimate_subtree_costs(program), 2)
