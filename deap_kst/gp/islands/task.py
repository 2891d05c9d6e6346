"""The problem that all islands solve, and the factory of their evaluators and toolboxes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from random import Random
from typing import Any

import numpy as np
from deap import base

from deap_kst.constraints.domain import Domain
from deap_kst.constraints.limits import Limits
from deap_kst.gp.config import DEFAULT_CONFIG, SearchConfig
from deap_kst.gp.toolboxes import additive_toolbox, memetic_toolbox, scouting_toolbox
from deap_kst.objectives.dataset import Dataset
from deap_kst.objectives.likelihoods import (
    Automatic,
    Gaussian,
    Likelihood,
    Loss,
    Multiplicative,
    Relative,
    resolve_likelihood,
)
from deap_kst.preprocessing.sampling import TrainingSample
from deap_kst.preprocessing.scaling import AffineScaler
from deap_kst.simplification.pruning import find_smallest_variable_term
from deap_kst.training import LamarckianEvaluator
from deap_kst.training.scoring import DescriptionLength
from deap_kst.trees import KSTTree
from deap_kst.trees.algebra import normalise_terms
from deap_kst.trees.rewrites import fix_scales

_FINAL_PROBE_COUNT = 8192


@dataclass(frozen=True)
class Task:
    """The data and settings that all islands share. ``X`` and ``y`` should be scaled.

    :ivar make_toolbox: returns an exploitation island's toolbox. It is called like
        ``memetic_toolbox``, with the keyword ``config`` only if that is not the default.
    :ivar make_scout_toolbox: the same for an exploration island.
    :ivar customize_toolbox: called with each new toolbox, to change it or return another.
    """

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    loss: Loss
    domain: Domain
    limits: Limits
    make_toolbox: Callable[..., base.Toolbox] = memetic_toolbox
    make_scout_toolbox: Callable[..., base.Toolbox] = scouting_toolbox
    config: SearchConfig = DEFAULT_CONFIG
    customize_toolbox: Callable[[Any], base.Toolbox | None] | None = None

    @cached_property
    def criterion(self) -> DescriptionLength:
        """The description length on all the rows."""
        data, config = Dataset(self.X, self.y, self.weights, self.loss), self.config
        return DescriptionLength(
            data,
            resolve_likelihood(self.loss),
            self.domain,
            config.prior,
            unreadable_cost=config.unreadable_cost,
            steps=config.exploitation_steps,
            tolerance=self._compute_tolerance(len(data)),
            is_feasible=self.limits.satisfies_constraints if self.limits.constraints else None,
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "criterion"}

    def evaluator(
        self, n_rows: int | None = None, seed: int = 0, likelihood: Likelihood | None = None
    ) -> LamarckianEvaluator:
        """Return an evaluator with ``cautious=domain``, on all rows or a sample of ``n_rows``.

        :param likelihood: replaces the task's loss.
        """
        rows = self._sample_rows(n_rows or len(self.y), seed)
        return self._create_evaluator(rows, likelihood, self.config.exploitation_steps, self.domain)

    def scout_evaluator(
        self, n_rows: int, seed: int, likelihood: Likelihood | None = None
    ) -> LamarckianEvaluator:
        """Return an exploration island's evaluator: on a sample, with no domain check."""
        rows = self._sample_rows(n_rows, seed)
        return self._create_evaluator(rows, likelihood, self.config.exploration_steps, False)

    def draw_exploration_likelihood(
        self, estimate: Likelihood, is_settled: bool, rng: Random
    ) -> Likelihood:
        """Return the noise model of a new exploration island.

        An exact expression is optimal under any weights, and relative errors keep a few large rows
        from dominating. Each island therefore draws its own blend of relative and absolute error,
        or the estimated noise model: mostly that once the search ``is_settled`` on it.
        """
        if not isinstance(self.criterion.family, Automatic | Gaussian | Multiplicative):
            return estimate
        is_default = isinstance(estimate, Gaussian) and not is_settled
        if is_default or (rng.random() < self.config.blended_error_pb) == is_settled:
            spans_zero = self.y.min() <= 0 <= self.y.max()
            offset = self.config.relative_error_floors[1 if spans_zero else 0]
            offset *= (float(np.median(np.abs(self.y))) or 1.0) * 10 ** rng.random()
            return Relative(offset * estimate.unit, unit=estimate.unit)
        if isinstance(estimate, Multiplicative) and rng.random() < 0.5:
            # This lets a prediction change sign. A lower offset shows the terms of small rows.
            offset = min(estimate.offset, abs(rng.choice(self.y)) * estimate.unit or math.inf)
            return Relative(float(offset), unit=estimate.unit)
        return estimate

    def create_toolbox(
        self,
        is_exploring: bool,
        evaluator: LamarckianEvaluator,
        limits: Limits,
        penalty: float,
        rng: Random,
        is_additive: bool = False,
    ) -> base.Toolbox:
        make_toolbox = self.make_scout_toolbox if is_exploring else self.make_toolbox
        make_toolbox = additive_toolbox if is_additive else make_toolbox
        keywords = {} if self.config == DEFAULT_CONFIG else {"config": self.config}
        toolbox = make_toolbox(evaluator, limits, penalty, rng, **keywords)
        replacement = self.customize_toolbox(toolbox) if self.customize_toolbox else None
        return replacement if isinstance(replacement, base.Toolbox) else toolbox

    def _sample_rows(self, n_rows: int, seed: int) -> slice | np.ndarray:
        if n_rows >= len(self.y):
            return slice(None)
        return np.random.default_rng(seed).choice(len(self.y), n_rows, replace=False)

    def _compute_tolerance(self, row_count: int) -> float:
        return min(self.config.row_tolerance / row_count, self.config.max_tolerance)

    def _create_evaluator(
        self,
        rows: slice | np.ndarray,
        likelihood: Likelihood | None,
        steps: int,
        cautious: Domain | bool,
    ) -> LamarckianEvaluator:
        return LamarckianEvaluator(
            self.X[rows],
            self.y[rows],
            sample_weight=self.weights[rows],
            loss=likelihood or self.criterion.data.likelihood,
            steps=steps,
            tolerance=self._compute_tolerance(len(self.y[rows])),
            multi_objective=True,
            cautious=cautious,
        )


class _UncheckedDomain(Domain):
    """The domain of a search with ``check_domain=False``: every tree passes its check."""

    def is_tame(self, tree: KSTTree) -> bool:
        return True


def restore_units(scaler: AffineScaler, tree: KSTTree) -> KSTTree:
    """Unscale a tree. That frees weights, and redundant ones would lengthen the description."""
    return KSTTree(
        normalise_terms(fix_scales(scaler.unscale_tree(tree).root, find_smallest_variable_term))
    )


def build_search_task(
    sample: TrainingSample, limits: Limits, config: SearchConfig = DEFAULT_CONFIG
) -> Task:
    """Return the islands' task: the sample's search rows, scaled.

    :param limits: its ``constraints`` receive trees in the user's units.
    """
    (X, y, weights), scaler = sample.get_search_rows(), sample.scaler
    domain_class = Domain if config.check_domain else _UncheckedDomain
    tails, y_range = scaler.scale_features(sample.X_tails), scaler.scale_target(sample.y_range)
    X, y = scaler.scale_features(X), scaler.scale_target(y)
    max_scale = config.max_dimensionless_scale
    may_be_dimensionless = (scaler.scale > 1 / max_scale) & (scaler.scale < max_scale)
    units = np.where(may_be_dimensionless, scaler.scale, 1.0).tolist()
    restore = partial(restore_units, scaler)
    limits = replace(limits, units=units, target_unit=scaler.y_scale, restore_units=restore)
    limits = limits.transform_constraints(restore)
    domain = domain_class(tails, y_range, sample.loss)
    loss = replace(resolve_likelihood(sample.loss), unit=scaler.y_scale)
    return Task(X, y, weights, loss, domain, limits, config=config)


def build_refit_task(
    sample: TrainingSample, limits: Limits, config: SearchConfig = DEFAULT_CONFIG
) -> Task:
    """Return the task of the final refit: the whole sample, unscaled."""
    domain_class = Domain if config.check_domain else _UncheckedDomain
    domain = domain_class(sample.X_tails, sample.y_range, sample.loss, _FINAL_PROBE_COUNT)
    return Task(sample.X, sample.y, sample.weights, sample.loss, domain, limits, config=config)
