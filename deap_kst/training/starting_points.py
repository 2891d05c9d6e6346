"""Draw starting values for a tree's constants, on the scales that its structure and data imply.

Each draw makes the terms of a sum comparable at a random row, lets a function's argument vary by
about 1 over the rows, and gives the output the target's magnitude. No unit is assumed.
"""

from collections.abc import Collection, Sequence

import numpy as np

from deap_kst.primitives.library import CONSTANT, IDENTITY, POWER, SQRT
from deap_kst.trees import PRODUCT, KSTTree, Node
from deap_kst.trees.program import FIRST_NUMBER

PERIODIC_FUNCTIONS = frozenset({"sin", "cos", "tan"})
# The standard deviation of a function's argument over the rows, and of a periodic function's.
_ARGUMENT_RANGE, _PHASE_RANGE = (0.1, 10.0), (0.5, 150.0)
_EXPONENT_RANGE = (0.3, 5.0)
# In half of the draws, the ratio of two terms lies in this range. In the others it is 1.
_TERM_RATIO_RANGE = (0.03, 30.0)
# The probability that a constant's sign is flipped is uniform up to this, for each draw.
_MAX_FLIP_PROBABILITY = 0.5

# An edge's value is multiplied by k when each of these constants is multiplied by k**exponent.
_Scaling = dict[int, np.ndarray]


@np.errstate(all="ignore")
def draw_starting_points(
    tree: KSTTree,
    groups: Sequence[Sequence[int]],
    X: np.ndarray,
    y: np.ndarray,
    count: int,
    rng: np.random.Generator,
    kept: Collection[int] = (),
) -> np.ndarray:
    """Return ``count`` rows, each with a value for each group of indices in ``tree.numbers``.

    :param kept: the positions in ``groups`` of the constants that keep the tree's value.
    """
    sampler = _Sampler(tree, groups, X, count, rng, kept)
    if scaling := sampler.balance_edge(0):
        log_ratios = np.log(np.abs(y / sampler.evaluate_edge(0)))
        is_finite = np.isfinite(log_ratios)
        mean = np.where(is_finite, log_ratios, 0).sum(axis=1) / is_finite.sum(axis=1)
        sampler.rescale(scaling, np.exp(mean))
    return sampler.numbers[:, [group[0] for group in groups]]


class _Sampler:
    """Holds all draws. An edge's values are an array with a row for each draw."""

    def __init__(
        self,
        tree: KSTTree,
        groups: Sequence[Sequence[int]],
        X: np.ndarray,
        count: int,
        rng: np.random.Generator,
        kept: Collection[int],
    ) -> None:
        self.program, self.groups, self.X, self.count, self.rng = (
            tree.index(),
            groups,
            X,
            count,
            rng,
        )
        self.numbers = np.tile(tree.numbers, (count, 1))
        self.group_indices = {i: k for k, group in enumerate(groups) for i in group}
        self.unscaled = set(range(len(groups))) - set(kept)
        self.children: list[list[int]] = [[] for _ in self.program.edges]
        for index, parent in enumerate(self.program.parents[1:], 1):
            self.children[parent].append(index)
        flip_probabilities = rng.uniform(0, _MAX_FLIP_PROBABILITY, count)
        positions = self.program.locate_numbers()
        for k in sorted(self.unscaled):
            values = np.where(rng.random(count) < flip_probabilities, -1.0, 1.0)
            values *= np.copysign(1.0, tree.numbers[groups[k][0]])
            if any(positions[index][1] for index in groups[k]):
                values *= self._draw_log_uniform(_EXPONENT_RANGE)
                self.unscaled.remove(k)
            self.numbers[:, groups[k]] = values[:, None]

    def balance_edge(self, index: int) -> _Scaling:
        """Scale the constants below an edge. Return those that can still scale its value."""
        edge, first = self.program.edges[index], self.program.links[index, FIRST_NUMBER]
        scalings = [self.balance_edge(child) for child in self.children[index]]
        scalings = [each if each.keys() <= self.unscaled else {} for each in scalings]
        if isinstance(edge.source, Node) and edge.source.op != PRODUCT and len(scalings) > 1:
            scaling = self._balance_terms(self.children[index], scalings)
        else:
            scaling = next(filter(None, scalings), {})
        if edge.primitive is POWER or edge.primitive is SQRT:
            degree = self.numbers[:, first + 1] if edge.params else 0.5
            scaling = {k: exponent / degree for k, exponent in scaling.items()}
        elif edge.primitive is not IDENTITY and scaling:
            self._scale_argument(index, scaling)
            scaling = {}
        group_index = self.group_indices.get(first, -1)
        return {group_index: np.ones(self.count)} if group_index in self.unscaled else scaling

    def rescale(self, scaling: _Scaling, factors: np.ndarray) -> None:
        """Multiply an edge's value by ``factors``, in the draws in which that is possible."""
        for k, exponent in scaling.items():
            multipliers = np.abs(factors) ** exponent
            is_valid = (multipliers > 0) & (multipliers < np.inf)
            self.numbers[:, self.groups[k]] *= np.where(is_valid, multipliers, 1.0)[:, None]

    def evaluate_edge(self, index: int) -> np.ndarray:
        edge, first = self.program.edges[index], self.program.links[index, FIRST_NUMBER]
        x, function = self._evaluate_argument(index), edge.primitive.numpy_function
        params = self.numbers[:, first + 1 : first + 1 + len(edge.params)]
        if edge.primitive is CONSTANT:
            values = np.ones(x.shape)
        elif edge.primitive is POWER:
            values = x**params
        elif edge.params:
            values = np.array([function(row, *each) for row, each in zip(x, params, strict=True)])
        else:
            values = np.reshape(function(x.ravel()), x.shape)
        return self.numbers[:, first, None] * values

    def _evaluate_argument(self, index: int) -> np.ndarray:
        source = self.program.edges[index].source
        if not isinstance(source, Node):
            return np.broadcast_to(self.X[:, source], (self.count, len(self.X)))
        operands = [self.evaluate_edge(child) for child in self.children[index]]
        return (np.prod if source.op == PRODUCT else np.sum)(operands, axis=0)

    def _balance_terms(self, terms: list[int], scalings: list[_Scaling]) -> _Scaling:
        """Give each term the magnitude of a reference term, which has no free scale if possible."""
        position = min(range(len(terms)), key=lambda k: bool(scalings[k]))
        shared = scalings[position]
        is_scalable = bool(shared)
        for term, scaling in zip(terms, scalings, strict=True):
            if term == terms[position]:
                continue
            if common := scaling.keys() & shared.keys():
                # In (s/r)**12 - (s/r)**6 the constant changes both terms, and fixes their ratio.
                relative = {k: 1 / (1 / scaling[k] - 1 / shared[k]) for k in common}
                scaling = {k: each for k, each in relative.items() if np.isfinite(each).all()}
                is_scalable &= not scaling
            ratios = self.evaluate_edge(terms[position]) / self.evaluate_edge(term)
            factors = ratios[np.arange(self.count), self.rng.integers(len(self.X), size=self.count)]
            jitter = self._draw_log_uniform(_TERM_RATIO_RANGE)
            self.rescale(scaling, factors * np.where(self.rng.random(self.count) < 0.5, jitter, 1))
        merged = {k: exponent for scaling in scalings for k, exponent in scaling.items()}
        if is_scalable:
            return merged
        self.unscaled -= merged.keys()
        return {}

    def _scale_argument(self, index: int, scaling: _Scaling) -> None:
        x = self._evaluate_argument(index)
        spread = np.where(np.ptp(x, axis=1) > 0, x.std(axis=1), np.abs(x[:, 0]))
        is_periodic = self.program.edges[index].primitive.name in PERIODIC_FUNCTIONS
        targets = self._draw_log_uniform(_PHASE_RANGE if is_periodic else _ARGUMENT_RANGE)
        self.rescale(scaling, targets / spread)
        self.unscaled -= scaling.keys()
        for child in self.children[index] if is_periodic else ():
            k = self.group_indices.get(self.program.links[child, FIRST_NUMBER], -1)
            if k in scaling and self.program.edges[child].primitive is CONSTANT:
                self.numbers[:, self.groups[k]] = self.rng.uniform(-np.pi, np.pi, (self.count, 1))

    def _draw_log_uniform(self, bounds: tuple[float, float]) -> np.ndarray:
        return np.exp(self.rng.uniform(np.log(bounds[0]), np.log(bounds[1]), self.count))
