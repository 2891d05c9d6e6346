"""How removing one feature changes the model's output, for each row that the feature affects.

The contributions, the selection and the ranking all start from these effects.
"""

from typing import NamedTuple

import numpy as np

from vtf.objective import Objective

# The pairs that are affordable to evaluate, as a multiple of `Objective.sample_size`.
_PAIR_SAMPLE_FACTOR = 48
# Effects on more outputs than this are stored as principal components.
_MAX_DIRECTION_COUNT = 10
# Bounds the outputs that are held at once, before their projection.
_MAX_CHUNK_VALUES = 2**22


class RemovalEffects(NamedTuple):
    """One entry for each (feature, row) pair, sorted by feature.

    Removing a pair's feature subtracts `values @ basis` from its row's outputs and adds `excess`
    to its loss. If `is_measured` is false, both are first-order approximations.
    """

    features: np.ndarray
    rows: np.ndarray
    values: np.ndarray
    basis: np.ndarray
    excess: np.ndarray
    is_measured: bool

    def find_pairs(self, feature: int) -> slice:
        return slice(*np.searchsorted(self.features, [feature, feature + 1]))


def get_pair_budget(objective: Objective) -> float:
    """Return how many (feature, row) pairs are affordable to evaluate with the model."""
    return _PAIR_SAMPLE_FACTOR * objective.sample_size


def compute_removal_effects(
    objective: Objective,
    mask: np.ndarray | None = None,
    outputs: np.ndarray | None = None,
    candidates: np.ndarray | None = None,
) -> RemovalEffects:
    """Return the effects of removing each of `candidates` from a binary mask with these `outputs`.

    The defaults are every feature of the unmasked model. Where measuring every pair is
    unaffordable, one backward pass for each output approximates them all.
    """
    if mask is None or outputs is None:
        mask, outputs = np.ones(objective.n_features), objective.base_outputs
    pairs = objective.masking.affected_rows.tocoo()
    is_candidate = slice(None) if candidates is None else np.isin(pairs.row, candidates)
    features, rows = pairs.row[is_candidate], pairs.col[is_candidate]
    basis = _find_output_basis(objective.base_outputs)
    # A forward and backward pass costs about three forward passes.
    budget = max(get_pair_budget(objective), 3 * len(basis) * objective.n_rows)
    is_measured = not objective.network.has_gradient or pairs.nnz <= budget

    values, excess = np.empty((len(rows), len(basis))), np.empty(len(rows))
    if not is_measured:
        for column, direction in zip(values.T, basis, strict=True):
            column[:] = objective.compute_output_derivatives(mask, rows, features, direction)
    chunk_size = max(1, _MAX_CHUNK_VALUES // outputs.shape[1])
    for start in range(0, len(rows), chunk_size):
        part = slice(start, start + chunk_size)
        if is_measured:
            removed = objective.compute_scaled_outputs(mask, rows[part], features[part], 0.0)
            values[part] = (outputs[rows[part]] - removed) @ basis.T
        else:
            removed = outputs[rows[part]] - values[part] @ basis
        excess[part] = objective.convert_to_excess(removed, rows[part])
    return RemovalEffects(features, rows, values, basis, excess, is_measured)


def _find_output_basis(outputs: np.ndarray) -> np.ndarray:
    if outputs.shape[1] <= _MAX_DIRECTION_COUNT:
        return np.eye(outputs.shape[1])
    centred = outputs - outputs.mean(axis=0)
    return np.linalg.svd(centred, full_matrices=False).Vh[:_MAX_DIRECTION_COUNT]
