"""Digests that tell whether a stored search belongs to a fit, and whether its scores are valid."""

import hashlib
import inspect
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from deap_kst.files.schema import FitRecord
from deap_kst.objectives.likelihoods import CustomLoss, Likelihood
from deap_kst.primitives import Primitive, PrimitiveSet

# Raise this in a release that changes the fitness of a tree, so that stored trees are rescored.
SCORING_VERSION = 3

# These leave every tree's fitness as it is. Any other parameter is taken to change it.
_SCHEDULE_PARAMETERS = {
    *("callback", "checkpoint", "customize_toolbox", "max_time", "random_state", "warm_start"),
    *("n_islands", "n_jobs", "n_rounds", "parsimony"),
    *("connect_pb", "crossover_pb", "delete_pb", "max_nodes", "min_nodes", "n_mutations"),
    *("generations", "learning_rate", "population_size", "steps", "survivors", "threshold"),
}


def compute_digest(*parts: Any) -> str:
    """Return a digest of arrays and of other objects' ``repr``, the same in every process."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(repr(part.shape).encode())
            digest.update(np.ascontiguousarray(part).data)
        else:
            digest.update(ascii(part).encode())
    return digest.hexdigest()


def get_scoring_parameters(estimator: Any) -> dict[str, Any]:
    """Return the hyperparameters on which a tree's fitness may depend."""
    parameters = estimator.get_params(deep=False)
    return {name: value for name, value in parameters.items() if name not in _SCHEDULE_PARAMETERS}


def find_default_parameters(estimator: Any) -> set[str]:
    """Return the names of the hyperparameters that have their default value."""
    signature = inspect.signature(type(estimator)).parameters
    return {
        name
        for name, value in estimator.get_params(deep=False).items()
        if _normalize(value) == _normalize(signature[name].default)
    }


def compute_scoring_fingerprint(estimator: Any, data_digest: str, pset: PrimitiveSet) -> str:
    """Return a digest of everything on which a tree's fitness depends."""
    parameters = get_scoring_parameters(estimator) | {"primitives": pset}
    return compute_digest(SCORING_VERSION, data_digest, _normalize(parameters))


def identify_fit(estimator: Any, data_digest: str, is_warm: bool) -> FitRecord:
    """Return what a checkpoint must match for ``estimator`` to resume from it."""
    seed = estimator.random_state
    settings = get_scoring_parameters(estimator) | {
        "random_state": seed if isinstance(seed, Real) else None,
        "warm_start": is_warm,
    }
    if hasattr(estimator, "n_islands"):
        settings["n_islands"] = estimator.n_islands
    digests = {name: compute_digest(_normalize(value)) for name, value in settings.items()}
    defaults = find_default_parameters(estimator) & settings.keys()
    return FitRecord(data_digest, digests, sorted(defaults))


def find_differences(stored: FitRecord, current: FitRecord) -> list[str]:
    """Return the names of the settings in which two fits differ, and ``"data"`` if that does.

    A setting that both leave at its default counts as equal, so that the same program resumes
    after an upgrade that changes a default or adds a parameter.
    """

    def is_default(fit: FitRecord, name: str) -> bool:
        return name in fit.default_settings or name not in fit.settings

    names = [
        name
        for name in sorted(stored.settings.keys() | current.settings.keys())
        if stored.settings.get(name) != current.settings.get(name)
        and not (is_default(stored, name) and is_default(current, name))
    ]
    return ["data"] * (stored.data != current.data) + names


def _normalize(value: Any) -> Any:
    """Return an object whose ``repr`` depends on neither addresses nor NumPy's scalar types."""
    match value:
        case None | str():
            return value and str(value)
        case Real() | np.bool_():
            return float(value)
        case Primitive():
            return value.name, value.formula, float(value.cost)
        case CustomLoss():
            return _normalize(value.function)
        case Likelihood():
            return repr(value)
        case Mapping():
            return sorted((str(key), _normalize(item)) for key, item in value.items())
        case list() | tuple() | PrimitiveSet():
            return [_normalize(item) for item in value]
        case _ if hasattr(value, "__array__"):
            return _normalize(np.asarray(value).tolist())
    return getattr(value, "__qualname__", type(value).__qualname__)
