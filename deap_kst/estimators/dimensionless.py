"""Run a search with ``units`` in dimensionless variables, and convert its trees back."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace

import numpy as np

from deap_kst.constraints.dimensions import DimensionConstraint
from deap_kst.constraints.limits import Limits
from deap_kst.constraints.pi_groups import PiGroups, find_pi_groups
from deap_kst.dimensional.enumeration import enumerate_consistent_trees
from deap_kst.dimensional.noise import estimate_noise_profile
from deap_kst.dimensional.prior import DimensionalPrior
from deap_kst.estimators.jobs import Job
from deap_kst.gp.config import SearchConfig
from deap_kst.gp.islands.task import build_refit_task, restore_units
from deap_kst.objectives.dataset import Dataset
from deap_kst.objectives.likelihoods import Automatic, Loss
from deap_kst.objectives.prior import StructurePrior
from deap_kst.preprocessing.sampling import TrainingSample
from deap_kst.preprocessing.scaling import AffineScaler
from deap_kst.training.scoring import ScoredTree, select_shortest
from deap_kst.trees import KSTTree

_ENUMERATION_ROW_COUNT = 128
# No stage of the enumeration starts with less than this fraction of the time left.
_SEARCH_TIME_FRACTION = 0.6
# Every row must keep a positive weight.
_MIN_ROW_SCALE = 1e-50


class _IdentityScaler(AffineScaler):
    def unscale_tree(self, tree: KSTTree) -> KSTTree:
        return tree


_IDENTITY_SCALER = _IdentityScaler(np.zeros(0), np.ones(0), 0.0, 1.0)


@dataclass(frozen=True)
class _TreeExpander:
    """A picklable map from a tree of the groups to the tree that model selection starts from."""

    groups: PiGroups

    def __call__(self, tree: KSTTree) -> KSTTree:
        return restore_units(_IDENTITY_SCALER, self.groups.expand_tree(tree))


def reduce_job(job: Job, limits: Limits, config: SearchConfig) -> Job:
    """Return the job in dimensionless variables, or ``job`` if its units allow no reduction."""
    constraint = next((c for c in limits.constraints if isinstance(c, DimensionConstraint)), None)
    if not constraint or constraint.dimensional_constants or not limits.products:
        return job
    groups = find_pi_groups(constraint.dimensions, job.X, job.y) if limits.powers else None
    if groups is None:
        return job
    X, monomial, rows = groups.transform(job.X)
    X, monomial, y, weights = X[rows], monomial[rows], job.y[rows], job.weights[rows]
    features, likelihood = job.X[rows], job.likelihood
    sample = np.random.default_rng(job.run.seed).permutation(len(y))[:_ENUMERATION_ROW_COUNT]
    data = Dataset(features[sample], y[sample], weights[sample], "squared")
    reserve = job.remaining_seconds * _SEARCH_TIME_FRACTION
    trees = enumerate_consistent_trees(
        groups, data, limits, build_prior(config, groups), lambda: job.remaining_seconds < reserve
    )
    if constraint.dimensions[-1].any():
        # The user's noise model describes y, not y / monomial. It applies in the final refit.
        pilot = trees[0].predict(features) if trees else monomial * np.median(y / monomial)
        scales = np.abs(monomial) / estimate_noise_profile(pilot, y, weights)
        weights = weights * np.maximum(scales / scales.max(), _MIN_ROW_SCALE) ** 2
        likelihood = Automatic()
    reduced = replace(
        job, X=X, y=y / monomial, weights=weights, likelihood=likelihood, _sample=None
    )
    reduced.pi_groups, reduced.user_features, reduced.enumerated_trees = groups, job.X, trees
    return reduced


def build_prior(config: SearchConfig, groups: PiGroups) -> DimensionalPrior:
    """Return the prior on trees in the user's variables, whose units dictate some powers."""
    costs = {field.name: getattr(config.prior, field.name) for field in fields(StructurePrior)}
    return DimensionalPrior(**costs, bases=groups.bases)


def reduce_limits(limits: Limits, groups: PiGroups) -> Limits:
    """Return the limits on trees of the groups, which are all dimensionally consistent."""
    others = [each for each in limits.constraints if not isinstance(each, DimensionConstraint)]
    # A group holds several features, so only model selection can count those of a term.
    limits = replace(limits, constraints=others, max_interaction_order=None)
    return limits.transform_constraints(_TreeExpander(groups))


def expand_trees(trees: Iterable[KSTTree], scaler: AffineScaler, groups: PiGroups) -> list[KSTTree]:
    """Return the search's trees in the user's variables and units."""
    return [_TreeExpander(groups)(restore_units(scaler, tree)) for tree in trees]


def build_archive(
    trees: list[KSTTree], sample: TrainingSample, limits: Limits, config: SearchConfig
) -> list[ScoredTree]:
    """Return the best of ``trees``, each refitted with its own noise model."""
    criterion = build_refit_task(sample, limits, config).criterion
    likelihood = criterion.data.likelihood
    # Long trees are slow to refit, and need it only if they are good under the initial model.
    measured = [criterion.measure(tree, criterion.data) for tree in trees]
    chosen = [each.tree for each in select_shortest(measured, config.archive_size // 2)]
    chosen += sorted(trees, key=lambda tree: tree.complexity)[: config.archive_size]
    unique = {id(tree): tree for tree in chosen}.values()
    return select_shortest(
        [criterion.fit(tree, likelihood) for tree in unique], config.archive_size
    )


def draw_unscaled_sample(job: Job, loss: Loss) -> TrainingSample:
    """Return the sample for ``select_model`` on trees that are in the user's units."""
    sample = TrainingSample(job.X, job.y, job.weights, loss, job.run.seed)
    sample.scaler = _IDENTITY_SCALER
    return sample
