"""Choose features by masking them in the frozen model, with no refits."""

import numpy as np

from vtf.effects import RemovalEffects, compute_removal_effects
from vtf.objective import Objective

# When the base loss is tiny, a removal loss below the tolerance can still be significant.
_MAX_LOSS_GROWTH = 5
_ROUNDING_TOLERANCE = 1e-9
_BACKTRACKING_FACTOR = 0.75


def select_within_budget(
    objective: Objective,
    effects: RemovalEffects,
    order: np.ndarray,
    tolerance: float,
    budget: float,
) -> np.ndarray:
    """Try to drop each feature in `order`, and return which are kept.

    A drop is accepted if it adds at most `tolerance` to the loss, and all drops together at most
    `budget`. The two limits differ because a network depends slightly on every noise feature,
    and dozens of such costs add up to more than one tolerance.

    Drops are planned by adding up `effects`, and one pass of the model verifies the whole plan.
    If the model's loss exceeds the prediction, the plan is shortened until it holds, and the rest
    is planned again from there.
    """
    max_cost = min(
        tolerance, _MAX_LOSS_GROWTH * objective.base_loss + _ROUNDING_TOLERANCE * tolerance
    )
    mask, outputs, excess = np.ones(objective.n_features), objective.base_outputs, 0.0
    pending = order
    while len(pending):
        plan, costs = _plan_drops(objective, effects, outputs, pending, max_cost, budget - excess)
        count = len(plan)
        while count:
            trial_mask, trial_outputs = _drop(objective, mask, outputs, pending[plan[:count]])
            cost = objective.convert_to_excess(trial_outputs, objective.all_rows).mean() - excess
            # Each approximated effect has an error of its own.
            max_error = max_cost * (1 if effects.is_measured else count)
            if cost <= min(
                costs[count - 1] + max_error if count > 1 else max_cost, budget - excess
            ):
                break
            count = int(_BACKTRACKING_FACTOR * count)
        if not count:
            if not plan or budget - excess < max_cost:
                break
            pending = pending[plan[0] + 1 :]
            continue

        mask, outputs, excess = trial_mask, trial_outputs, excess + cost
        if effects.is_measured:
            # Interacting features' effects do not add up, so those kept are tried again.
            pending = np.delete(pending, plan[:count])
        elif count < len(plan):
            pending = pending[plan[count - 1] + 1 :]
        else:
            break
        effects = compute_removal_effects(objective, mask, outputs, pending)
    if not mask.any():
        mask[order[-1]] = 1
    return mask == 1


def _plan_drops(
    objective: Objective,
    effects: RemovalEffects,
    outputs: np.ndarray,
    pending: np.ndarray,
    max_cost: float,
    budget: float,
) -> tuple[list[int], list[float]]:
    """Return the indices in `pending` to drop, and the predicted cost after each drop."""
    outputs = outputs.copy()
    row_excess = objective.convert_to_excess(outputs, objective.all_rows)
    plan, costs, total = [], [], 0.0
    for index, feature in enumerate(pending):
        pairs = effects.find_pairs(feature)
        rows = effects.rows[pairs]
        trial = outputs[rows] - effects.values[pairs] @ effects.basis
        trial_excess = objective.convert_to_excess(trial, rows)
        cost = (trial_excess - row_excess[rows]).sum() / objective.n_rows
        if cost <= min(max_cost, budget - total):
            outputs[rows], row_excess[rows] = trial, trial_excess
            total += cost
            plan.append(index)
            costs.append(total)
    return plan, costs


def _drop(
    objective: Objective, mask: np.ndarray, outputs: np.ndarray, features: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mask without `features`, and the model's outputs under it."""
    mask, outputs = mask.copy(), outputs.copy()
    mask[features] = 0
    rows = np.unique(objective.masking.affected_rows[features].indices)
    outputs[rows] = objective.compute_outputs(mask, rows)
    return mask, outputs
