"""The task of an exploration island in the few variables that a formula's symmetries leave."""

from dataclasses import replace
from random import Random
from typing import NamedTuple

import numpy as np

from deap_kst.constraints.domain import Domain
from deap_kst.gp.candidates.short_ratios import MAX_VARIABLE_COUNT
from deap_kst.gp.candidates.symmetries import Reduction, find_reduction
from deap_kst.gp.islands.task import Task
from deap_kst.gp.randomness import to_log_uniform
from deap_kst.objectives.likelihoods import Bernoulli, Gaussian, Likelihood
from deap_kst.trees import KSTTree

# Beyond this magnitude a variable or a weight would overflow in training.
_MAX_MAGNITUDE = 1e100


class ReducedTask(NamedTuple):
    """Least squares in the variables of ``reduction``. The removed features are constant."""

    task: Task
    reduction: Reduction


@np.errstate(all="ignore")
def reduce_task(
    task: Task, pilot: KSTTree, likelihood: Likelihood, rng: Random
) -> ReducedTask | None:
    """Return the task under the symmetries of ``pilot``, or None if too many variables remain."""
    config, limits = task.config, task.limits
    is_allowed = limits.products and limits.powers and not isinstance(likelihood, Bernoulli)
    if not is_allowed or not 0 < len(pilot.features) <= config.max_term_features:
        return None
    data = task.scout_evaluator(config.symmetry_row_count, rng.getrandbits(63), likelihood).data
    # The accuracy of the pilot's derivatives is unknown, so each attempt draws a tolerance.
    tolerance = to_log_uniform(rng.random(), *config.symmetry_tolerance_range)
    reduction = find_reduction(pilot, data.X, limits.units, tolerance)
    if len(reduction.variables) > MAX_VARIABLE_COUNT:
        return None
    X, units, factor = np.ones(data.X.shape), [1.0] * data.X.shape[1], reduction.factor
    for j, variable in reduction.variables.items():
        X[:, j], units[j] = variable.values, variable.unit
    # These weights keep the residuals of the original target under its noise model.
    scales = factor.values / data.likelihood.compute_noise_profile(pilot.predict(data.X))
    y, weights = data.y / factor.values, data.weights * (scales / np.abs(scales).max()) ** 2
    if not np.abs(np.column_stack([X, y, 1 / weights])).max() < _MAX_MAGNITUDE:
        return None
    limits = replace(
        limits,
        units=units,
        target_unit=limits.target_unit / factor.unit,
        constraints=(),
        max_interaction_order=None,
        restore_units=None,
    )
    domain = Domain(X, y)
    task = replace(task, X=X, y=y, weights=weights, loss=Gaussian(), domain=domain, limits=limits)
    return ReducedTask(task, reduction)
