"""Validation of the constructor parameters of `VarianceTolerance`."""

from collections.abc import Mapping
from math import isfinite
from numbers import Integral, Real
from typing import Any

from sklearn.utils import check_scalar

from vtf.losses import LOSSES

_POSITIVE = {"target_type": Real, "min_val": 0, "include_boundaries": "neither"}
_NON_NEGATIVE = {"target_type": Real, "min_val": 0}
_COUNT = {"target_type": Integral, "min_val": 1}
_RANGES: dict[str, dict[str, Any]] = {
    "tolerance": _POSITIVE | {"max_val": 1},
    "absolute_tolerance": _POSITIVE,
    "n_masks": _COUNT,
    "max_masks": _COUNT | {"min_val": 2},
    "threshold": _POSITIVE,
    "selection_budget": _POSITIVE,
    "contribution_knots": _COUNT | {"min_val": 3},
    "contribution_shrinkage": _NON_NEGATIVE,
    "l2": _NON_NEGATIVE,
    "learning_rate": _POSITIVE,
    "batch_size": _COUNT,
    "max_steps": _COUNT,
    "validation_fraction": _NON_NEGATIVE | {"max_val": 1, "include_boundaries": "left"},
    "working_memory": _POSITIVE,
}
_OPTIONAL = {"absolute_tolerance", "n_masks", "threshold", "contribution_knots", "working_memory"}
_CHOICES: dict[str, list[Any]] = {
    "loss": [*LOSSES, None],
    "signed": [True, False, None],
    "subsample": [True, False],
}


def check_parameters(parameters: Mapping[str, Any]) -> None:
    """Raise TypeError or ValueError, naming the parameter, if a value is invalid."""
    for name, bounds in _RANGES.items():
        value = parameters[name]
        if value is None and name in _OPTIONAL:
            continue
        if not isfinite(check_scalar(value, name, **bounds)):
            raise ValueError(f"{name} must be finite, not {value}.")
    for name, choices in _CHOICES.items():
        if parameters[name] not in choices:
            raise ValueError(f"{name} must be one of {choices}, not {parameters[name]!r}.")
    origin = parameters["origin"]
    if origin is None or (isinstance(origin, str) and origin != "mean"):
        raise ValueError(f"origin must be 'mean', a number or a row, not {origin!r}.")
