"""Fit a tree together with its noise model, and measure the description length of both."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from deap_kst.constraints.domain import Domain
from deap_kst.constraints.extrapolation import ExtrapolationPrior
from deap_kst.constraints.limits import Predicate
from deap_kst.constraints.readability import MAX_TERM_NODES, has_readable_structure
from deap_kst.kernel import compilation
from deap_kst.objectives.dataset import Dataset
from deap_kst.objectives.description_length import (
    compute_parameter_length,
    compute_residual_length,
    correct_loss,
    differentiate_tree,
)
from deap_kst.objectives.likelihoods import Automatic, Gaussian, HeavyTailed, Likelihood
from deap_kst.objectives.noise_estimation import MAX_LAW_PARAMETER_COUNT, estimate_noise_model
from deap_kst.objectives.prior import StructurePrior
from deap_kst.objectives.residuals import has_smooth_residuals
from deap_kst.training.feasibility import backtrack
from deap_kst.training.thresholds import fit_thresholds
from deap_kst.trees import KSTTree
from deap_kst.trees.edges import EXPONENT

# Nats per row: a factor of 20,000 in the loss.
PROHIBITIVE_COST = 5.0
# Training and noise estimation alternate until a pass saves less than this many nats.
_MIN_GAIN, _MAX_PASSES = 1.0, 6
# About the nats that a constant's digits take, for ranking trees before they are measured.
_TYPICAL_DIGITS_COST = 3.0
# The logarithm of the errors' root mean square over their geometric mean.
_MAX_LOG_ERROR_SPREAD = 2.0
# Below this fraction of a constant's loss, a law's residuals may be the data's rounding error.
_MAX_ROUNDING_LOSS = 1e-13


class ScoredTree(NamedTuple):
    """A tree with its noise model, its training loss under that, and their description length.

    :ivar code_length: the part of that which the formula's structure and constants take.
    """

    tree: KSTTree
    likelihood: Likelihood
    loss: float
    description_length: float
    code_length: float = 0.0


@dataclass
class DescriptionLength:
    """The one criterion by which formulas are pruned, snapped and chosen, in nats.

    It is the negative log-likelihood, plus ``parsimony`` times the formula's code length: its
    structure under ``prior``, and its constants' digits. The prior also charges a formula that
    is unbounded on ``domain``, unless it is exact, and one that is not readable.

    :ivar data: the rows. Its loss is the family from which ``fit`` estimates a noise model.
    :ivar unreadable_cost: the nats per row that an unreadable formula pays.
    :ivar systematic_error_floor: an approximation gets no credit for a loss below this fraction
        of a constant's. That is an inexact formula with many constants or with smooth residuals.
    :ivar is_feasible: a tree that violates it has an infinite loss, and training backtracks.
    :ivar extrapolation_prior: adds its code length, where the formulas are approximations.
    """

    data: Dataset
    family: Likelihood
    domain: Domain | None = None
    prior: StructurePrior = StructurePrior()
    parsimony: float = 1.0
    unreadable_cost: float = 0.0
    systematic_error_floor: float = 0.0
    steps: int = 30
    tolerance: float = 1e-4
    is_feasible: Predicate | None = None
    extrapolation_prior: ExtrapolationPrior | None = None

    @np.errstate(all="ignore")
    def measure(self, tree: KSTTree, data: Dataset, loss: float | None = None) -> ScoredTree:
        """Score a tree as it is, under the noise model of ``data``.

        :param loss: its loss on the table of which ``data`` is a sample.
        """
        if self.is_feasible and not self.is_feasible(tree):
            return ScoredTree(tree, data.likelihood, math.inf, math.inf)
        derivatives = differentiate_tree(tree, data)
        predictions = derivatives.predictions
        loss = data.compute_loss(predictions) if loss is None else loss
        corrected_loss = correct_loss(data, loss, len(tree.program.free))
        floor = self.systematic_error_floor * data.null_loss
        if data.resolution < loss < floor and _is_approximation(tree, predictions, data, loss):
            corrected_loss = max(corrected_loss, floor)
        if not (loss < math.inf and corrected_loss < math.inf):
            return ScoredTree(tree, data.likelihood, loss, math.inf)
        code_length = self.prior.compute_code_length(tree.root, data.X.shape[1])
        code_length += compute_parameter_length(tree, derivatives, data, corrected_loss)
        code_length *= self.parsimony
        length = compute_residual_length(data, corrected_loss) + code_length
        if self.unreadable_cost and not self._is_readable(tree):
            length += self.unreadable_cost * data.effective_sample_size
        if self.domain and (data.has_labels or loss > data.resolution):
            length += self.domain.compute_penalty(tree, loss / data.null_loss)
        if self.extrapolation_prior:
            length += self.extrapolation_prior.compute_code_length(tree)
        if not length < math.inf:
            return ScoredTree(tree, data.likelihood, loss, math.inf)
        return ScoredTree(tree, data.likelihood, loss, length, code_length)

    def select_approximation_model(self, scored: ScoredTree) -> Likelihood:
        """Return the noise model under which to fit approximations such as ``scored``.

        Their residuals are mostly misfit and not noise. Least squares then gives the best estimate
        of the mean, unless there are outliers or the errors span orders of magnitude.
        """
        if not isinstance(self.family, Automatic) or isinstance(scored.likelihood, HeavyTailed):
            return scored.likelihood
        additive = self.data.get_variant(Gaussian(unit=self.family.unit))
        profile = scored.likelihood.compute_noise_profile(additive.y)
        spread = math.log(additive.weights @ profile**2) / 2 - additive.weights @ np.log(profile)
        return scored.likelihood if spread > _MAX_LOG_ERROR_SPREAD else additive.likelihood

    def train(self, tree: KSTTree, data: Dataset) -> KSTTree:
        """Return a copy of the tree, trained under the noise model of ``data``."""
        copy = KSTTree(tree)
        compilation.train_tree(copy, data.blocks, self.steps, self.tolerance, data.null_loss)
        if fit_thresholds(copy, data):
            compilation.train_tree(copy, data.blocks, self.steps, self.tolerance, data.null_loss)
        if self.is_feasible:
            backtrack(copy, tree.numbers, self.is_feasible)
        return copy

    def fit(self, tree: KSTTree, likelihood: Likelihood) -> ScoredTree:
        """Return a trained copy with its best noise model, starting from ``likelihood``."""
        data = self.data.with_loss(likelihood)
        trained = self.train(tree, data)
        best: ScoredTree | None = None
        for index in range(_MAX_PASSES):
            predictions = differentiate_tree(trained, data).predictions
            count = len(trained.program.free)
            estimated = estimate_noise_model(self.family, self.data, predictions, count)
            is_unchanged = estimated.likelihood == data.likelihood
            data, trained = estimated, trained if is_unchanged else self.train(trained, estimated)
            previous_length = best.description_length if best else math.inf
            scored = self.measure(trained, data)
            if best is None or scored.description_length < previous_length:
                best = scored
            # Only the scale of a heavy-tailed model goes on shrinking as the fit improves.
            is_converged = is_unchanged or (index and not isinstance(data.likelihood, HeavyTailed))
            if is_converged or not scored.description_length < previous_length - _MIN_GAIN:
                break
        assert best is not None
        return best

    def fit_best(self, trees: Sequence[KSTTree], count: int, data: Dataset) -> list[ScoredTree]:
        """Train and score the ``count`` most promising trees, whose fitness is on ``data``."""

        def estimate_length(tree: KSTTree) -> float:
            size, free_count = len(data), len(tree.program.free)
            error = tree.fitness.values[0] * size / max(size - free_count, 1e-9)
            length = self.prior.compute_code_length(tree.root, data.X.shape[1])
            return size / 2 * math.log(error) + length + _TYPICAL_DIGITS_COST * free_count

        if not (best := sorted(trees, key=estimate_length)[:count]):
            return []
        # Rivals leave similar residuals, so one estimate of the noise model serves them all.
        first = self.fit(best[0], data.likelihood)
        data = self.data.with_loss(first.likelihood)
        return [first, *(self.measure(self.train(tree, data), data) for tree in best[1:])]

    def _is_readable(self, tree: KSTTree) -> bool:
        if self.requires_readable:
            return has_readable_structure(tree)
        # In a short formula the prior already charges a high exponent.
        is_short = tree.complexity - len(tree.program.free) <= MAX_TERM_NODES
        return is_short or has_readable_structure(tree)

    @property
    def requires_readable(self) -> bool:
        """Whether only an exact fit can outweigh ``unreadable_cost``."""
        return self.unreadable_cost >= PROHIBITIVE_COST


def _is_approximation(tree: KSTTree, predictions: np.ndarray, data: Dataset, loss: float) -> bool:
    """Whether an inexact tree's small loss comes from many constants, or leaves a smooth misfit."""
    is_long = len(tree.program.free) > MAX_LAW_PARAMETER_COUNT
    if loss < _MAX_ROUNDING_LOSS * data.null_loss:
        return is_long and has_smooth_residuals(data, predictions)
    return is_long or has_smooth_residuals(data, predictions)


def select_shortest(trees: list[ScoredTree], count: int) -> list[ScoredTree]:
    """Return the ``count`` trees of the shortest description length, one of each structure."""
    shortest: dict[object, ScoredTree] = {}
    for scored in sorted(trees, key=lambda each: each.description_length):
        if shortest and scored.description_length == math.inf:
            break
        program = scored.tree.program
        leaves = (edge.source for edge in program.edges if not edge.children)
        names = sorted(
            (edge.primitive.name, edge.params if edge.pinned & EXPONENT else ())
            for edge in program.edges
        )
        shortest.setdefault((program.complexity, *names, *sorted(leaves)), scored)
    return list(shortest.values())[:count]
