"""What the searches for a template and for groups share: scoring, and the final front."""

import copy
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from deap_kst.constraints.dimensions import DimensionConstraint
from deap_kst.constraints.domain import Domain
from deap_kst.constraints.limits import Limits, Predicate
from deap_kst.constraints.readability import has_readable_structure
from deap_kst.constraints.shape import ShapeConstraint
from deap_kst.gp.config import SearchConfig
from deap_kst.model_selection.front import Candidate, Front
from deap_kst.model_selection.selection import build_front, thin_front
from deap_kst.objectives.dataset import Dataset
from deap_kst.objectives.description_length import differentiate_tree
from deap_kst.objectives.likelihoods import Likelihood, resolve_likelihood
from deap_kst.objectives.noise_estimation import calibrate_mean, is_exact_fit
from deap_kst.objectives.prior import StructurePrior
from deap_kst.preprocessing.sampling import TrainingSample
from deap_kst.primitives import PrimitiveSet
from deap_kst.training.feasibility import backtrack
from deap_kst.training.scoring import DescriptionLength, ScoredTree
from deap_kst.training.tied_constants import TiedDescriptionLength
from deap_kst.trees import Edge, KSTTree

_TRAINING_STEPS, _TOLERANCE = 40, 1e-5
# Within the height that a model file may hold.
_MAX_DEPTH = 50


class Composition(Protocol):
    """The parts of a formula. Each parameter is the value of one or more of its free numbers."""

    @property
    def parameters(self) -> np.ndarray: ...

    def with_parameters(self, parameters: np.ndarray) -> Self: ...

    def build_tree(self) -> KSTTree: ...


C = TypeVar("C", bound=Composition)


class Scored(NamedTuple, Generic[C]):
    """A trained composition, and the score of its tree."""

    composition: C
    score: ScoredTree


def get_length(scored: Scored[C]) -> float:
    """Return the description length."""
    return scored.score.description_length


class PartSearch(Protocol):
    """Runs the ordinary search on some rows, and returns its best trees in their units.

    :param constraints: further predicates on those trees.
    :param time_fraction: its fraction of the remaining time.
    :param round_fraction: its fraction of ``n_rounds``, if there is no time limit.
    """

    def __call__(
        self,
        data: Dataset,
        initial_trees: Sequence[KSTTree],
        constraints: Sequence[Predicate],
        time_fraction: float,
        round_fraction: float,
    ) -> list[KSTTree]: ...


class _EmptyPrior(StructurePrior):
    def compute_code_length(self, root: Edge, n_features: int) -> float:
        return 0.0


class ComposedSearch(Generic[C]):
    """Trains compositions, keeps those within ``limits``, and chooses one by description length.

    The structure's code length is that of the parts, and not that of the composed tree.

    :ivar stop: returns true once the search must end.
    :ivar shape: the whole formula's constraint of that kind, if any; likewise ``units``.
    """

    def __init__(
        self,
        sample: TrainingSample,
        limits: Limits,
        config: SearchConfig,
        parsimony: float,
        stop: Callable[[], bool],
    ) -> None:
        self.sample, self.limits, self.config = sample, limits, config
        self.parsimony, self.stop = parsimony, stop
        # These three restrict the searched parts, and not the operations that join them.
        pset = PrimitiveSet("default", sample.X.shape[1])
        self._composed_limits = replace(limits, pset=pset, products=True, max_depth=_MAX_DEPTH)
        self.data = Dataset(*self.select_rows(is_final=False), sample.loss)
        self.shape = next((c for c in limits.constraints if isinstance(c, ShapeConstraint)), None)
        self.units = next(
            (c for c in limits.constraints if isinstance(c, DimensionConstraint)), None
        )
        self.pool: list[Scored[C]] = []

    def run(self, search: PartSearch) -> None:
        """Fill ``pool``."""
        raise NotImplementedError

    def compute_structure_length(self, composition: C, relative_loss: float | None) -> float:
        """Return the code length of the parts. ``relative_loss`` is None for an exact fit."""
        raise NotImplementedError

    def name_parts(self, composition: C, candidate: Candidate) -> Candidate:
        """Return the composition's candidate with its decomposition and its constants' names."""
        raise NotImplementedError

    def select_rows(self, is_final: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the features, targets and weights for the search, or for the final refit."""
        sample = self.sample
        return (sample.X, sample.y, sample.weights) if is_final else sample.get_search_rows()

    def compute_part_length(
        self, tree: KSTTree, feature_count: int, relative_loss: float | None
    ) -> float:
        """Return the code length of a searched tree's structure, as the ordinary search has it."""
        length = self.config.prior.compute_code_length(tree.root, feature_count)
        if not has_readable_structure(tree) and relative_loss is not None:
            length += self.config.unreadable_cost * self.data.effective_sample_size
        return self.parsimony * length

    def compute_domain_penalty(
        self, tree: KSTTree, domain: Domain, relative_loss: float | None
    ) -> float:
        """Return the code length that a searched tree pays for being unbounded."""
        is_checked = relative_loss is not None and self.config.check_domain
        return domain.compute_penalty(tree, relative_loss or 0.0) if is_checked else 0.0

    def train(self, composition: C, data: Dataset) -> Scored[C]:
        """Train all parameters together, under the noise model of ``data``."""
        return self._optimise(composition, data, lambda c, t: c.measure(c.train(t, data), data))

    def fit(self, composition: C, likelihood: Likelihood) -> Scored[C]:
        """Train all parameters together, and estimate the noise model."""
        return self._optimise(composition, self.data, lambda c, t: c.fit(t, likelihood))

    def keep(self, candidates: Iterable[Scored[C]]) -> None:
        """Add the candidates that are defined and within the limits to ``pool``."""
        self.pool += [c for c in candidates if c.score.loss < math.inf and self.is_feasible(c)]

    def is_exact(self, scored: Scored[C]) -> bool:
        """Whether a composition reproduces the targets up to rounding."""
        tree, likelihood, loss, *_ = scored.score
        return is_exact_fit(self.data.get_variant(likelihood), tree, loss)

    def compute_relative_error(self) -> float:
        """Return the best composition's loss as a fraction of a constant's, at most 1."""
        if not self.pool:
            return 1.0
        _, likelihood, loss, *_ = min(self.pool, key=get_length).score
        return min(loss / self.data.get_variant(likelihood).null_loss, 1.0)

    def select_front(self) -> Front | None:
        """Return the front under the best composition's noise model, or None if it is empty."""
        if not self.pool:
            return None
        best = min(self.pool, key=get_length)
        data = Dataset(*self.select_rows(is_final=True), best.score.likelihood)
        data = calibrate_mean(data, differentiate_tree(best.score.tree, data).predictions)
        compositions = {id(each.score.tree): each.composition for each in self.pool}
        scores = [
            score._replace(loss=self.data.get_variant(data.likelihood).compute_loss(predictions))
            for _, score in self.pool
            if np.isfinite(predictions := score.tree.predict(self.data.X)).all()
        ]
        trees = {id(each.tree) for each in (best.score, *thin_front(scores, self.config))}
        rows = [self._refit(compositions[key], data) for key in compositions if key in trees]
        rows = [row for row in rows if row.score.loss < math.inf and self.is_feasible(row)]
        if not rows:
            return None
        front = build_front(min(rows, key=get_length).score, [row.score for row in rows], data)
        compositions = {id(row.score.tree): row.composition for row in rows}
        candidates = [self.name_parts(compositions[id(c.tree)], c) for c in front.candidates]
        return front._replace(candidates=candidates)

    def is_feasible(self, scored: Scored[C]) -> bool:
        """Whether a composition is within the limits."""
        return self._composed_limits(scored.score.tree)

    def has_shape(self, composition: C) -> bool:
        """Whether a composition satisfies ``shape``."""
        return self.shape is None or self.shape(composition.build_tree())

    def compute_rank(self, scored: Scored[C]) -> tuple[bool, float]:
        """Return a sort key: the description length, after all that meet the constraints."""
        return bool(self.limits.constraints) and not self.is_feasible(scored), get_length(scored)

    def _flatten_tree(self, criterion: DescriptionLength, tree: KSTTree) -> KSTTree:
        """Return the tree fitted to a constant, which is its best chance to be in the range."""
        assert self.shape is not None
        data = criterion.data
        value = np.clip(data.y, *self.shape.output_range) @ data.weights
        return criterion.train(tree, Dataset(data.X, np.full(len(data), value), None, "squared"))

    def _refit(self, composition: C, data: Dataset) -> Scored[C]:
        """Train on the final rows, and score on the whole table."""
        if not self.sample.is_partial:
            return self.train(composition, data)

        def train(criterion: DescriptionLength, tree: KSTTree) -> ScoredTree:
            tree = criterion.train(tree, data)
            loss = self.sample.compute_full_loss(tree, data.likelihood)
            return criterion.measure(tree, data, loss)

        return self._optimise(composition, data, train)

    def _optimise(
        self,
        composition: C,
        data: Dataset,
        optimise: Callable[[DescriptionLength, KSTTree], ScoredTree],
    ) -> Scored[C]:
        indices = locate_parameters(composition)
        ties = [group for group in indices if len(group) > 1]
        create_criterion = partial(TiedDescriptionLength, ties=ties) if ties else DescriptionLength
        criterion = create_criterion(
            data,
            resolve_likelihood(self.sample.loss),
            prior=_EmptyPrior(),
            parsimony=self.parsimony,
            steps=_TRAINING_STEPS,
            tolerance=_TOLERANCE,
        )
        start, positions = composition.build_tree(), [group[0] for group in indices]

        def has_shape(tree: KSTTree) -> bool:
            return not self.shape or self.has_shape(
                composition.with_parameters(tree.numbers[positions])
            )

        score = optimise(criterion, start)
        if not has_shape(score.tree):
            # As in the ordinary search, the constants go back towards feasible values.
            anchor = start if has_shape(start) else self._flatten_tree(criterion, score.tree)
            if backtrack(restored := copy.deepcopy(score.tree), anchor.numbers, has_shape):
                score = optimise(replace(criterion, steps=0), restored)
        composition = composition.with_parameters(score.tree.numbers[positions])
        if (length := score.description_length) < math.inf:
            variant = data.get_variant(score.likelihood)
            is_exact = score.loss <= variant.resolution
            relative_loss = None if is_exact else score.loss / variant.null_loss
            length += self.compute_structure_length(composition, relative_loss)
        loss = score.loss if score.loss < math.inf else math.inf  # and not NaN
        return Scored(composition, score._replace(loss=loss, description_length=length))


def locate_parameters(composition: Composition) -> list[list[int]]:
    """Return, for each parameter, the indices in the tree's ``numbers`` that hold its value."""
    count = len(composition.parameters)
    tree = composition.with_parameters(np.arange(count, dtype=float)).build_tree()
    indices: list[list[int]] = [[] for _ in range(count)]
    for index in tree.program.free.tolist():
        indices[int(tree.numbers[index])].append(index)
    return indices
