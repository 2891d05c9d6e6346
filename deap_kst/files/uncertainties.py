"""A formula's named constants and its uncertainty, as records."""

import math

import numpy as np

from deap_kst.files.schema import NamedConstantsRecord, UncertaintyRecord
from deap_kst.trees import KSTTree
from deap_kst.trees.ties import NamedConstants
from deap_kst.uncertainty.summary import QUANTILE_LEVELS, Uncertainty


def encode_finite(value: float | None) -> float | None:
    """Return ``None`` in place of infinity, which JSON lacks."""
    return float(value) if value is not None and math.isfinite(value) else None


def encode_named_constants(named: NamedConstants | None) -> NamedConstantsRecord | None:
    if named is None:
        return None
    indices = {name: list(map(int, group)) for name, group in named.indices.items()}
    return NamedConstantsRecord(indices, named.formula)


def decode_named_constants(
    record: NamedConstantsRecord | None, tree: KSTTree
) -> NamedConstants | None:
    if record is None:
        return None
    free = set(tree.program.free.tolist())
    if not all(group and free.issuperset(group) for group in record.indices.values()):
        raise ValueError("'named_constants' must give indices of free numbers")
    return NamedConstants(record.indices, record.formula)


def encode_uncertainty(uncertainty: Uncertainty | None) -> UncertaintyRecord | None:
    if uncertainty is None:
        return None
    return UncertaintyRecord(
        covariance_root=uncertainty.covariance_root.T.tolist(),
        null_directions=np.nan_to_num(uncertainty.null_directions).T.tolist(),
        degrees_of_freedom=encode_finite(uncertainty.degrees_of_freedom),
        noise_std=float(uncertainty.noise_std),
        residual_quantiles=list(uncertainty.residual_quantiles),
        row_count=float(uncertainty.row_count),
        leave_one_out_loss=encode_finite(uncertainty.leave_one_out_loss),
    )


def decode_uncertainty(record: UncertaintyRecord | None, tree: KSTTree) -> Uncertainty | None:
    if record is None:
        return None
    if len(record.residual_quantiles) != len(QUANTILE_LEVELS):
        raise ValueError(f"'residual_quantiles' must have {len(QUANTILE_LEVELS)} values")
    count, loss = len(tree.program.free), record.leave_one_out_loss
    return Uncertainty(
        covariance_root=_decode_columns(record.covariance_root, count),
        null_directions=_decode_columns(record.null_directions, count),
        degrees_of_freedom=record.degrees_of_freedom or math.inf,
        noise_std=record.noise_std,
        residual_quantiles=tuple(record.residual_quantiles),
        row_count=record.row_count,
        leave_one_out_loss=math.inf if loss is None else loss,
    )


def _decode_columns(columns: list[list[float]], length: int) -> np.ndarray:
    if len(columns) > 2 * length or any(len(column) != length for column in columns):
        raise ValueError(f"'uncertainty' needs at most {2 * length} columns of {length} numbers")
    return np.array(columns, dtype=np.float64).reshape(len(columns), length).T
