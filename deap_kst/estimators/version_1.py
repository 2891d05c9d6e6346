"""What resuming a checkpoint of format version 1 needs to know about the release that wrote it.

Such a checkpoint holds one digest of its data and settings, and no scaler. The values here are
those of release 0.1.0, and must not follow later changes to defaults or built-in primitives.
"""

import itertools
from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from deap_kst.estimators.fingerprints import (
    compute_digest,
    find_default_parameters,
    get_scoring_parameters,
)
from deap_kst.preprocessing.scaling import AffineScaler
from deap_kst.primitives import Primitive
from deap_kst.primitives.library import BUILT_IN

# The scoring parameters in the order of the digest, with their defaults.
_ISLAND_DEFAULTS = {"loss": "squared", "max_complexity": 280, "max_depth": 10, "products": True}
_SMPF_DEFAULTS = {"edge_penalty": 0.0}
_NAMED_SETS = {
    "paper": ("exponential", "sinusoid", "cubic", "logarithm", "rational"),
    "set1": ("exponential", "sinusoid", "cubic"),
    "set2": ("cubic", "arctangent", "mobius"),
    "default": ("power", "exp", "log", "sin", "tanh", "gaussian", "asin", "atan"),
}
_FORMULAS_AND_COSTS = {
    "exponential": ("a*exp(-b*x)", 6.0),
    "sinusoid": ("a*sin(b*x + c)", 7.0),
    "cubic": ("a*x**3 + b*x**2 + c*x + d", 12.0),
    "logarithm": ("a*log(b*x + c)", 7.0),
    "rational": ("a*x / (b*x**2 + c*x + d)", 12.0),
    "arctangent": ("a*atan(b*x + c)", 7.0),
    "mobius": ("(a*x + b) / (c*x + d)", 11.0),
    "linear": ("a*x + b", 4.0),
    "constant": ("1", 0.0),
    "identity": ("x", 0.0),
    "power": ("x**p", 2.0),
    "exp": ("exp(x)", 1.0),
    "log": ("log(x)", 1.0),
    "sin": ("sin(x)", 1.0),
    "tanh": ("tanh(x)", 1.0),
    "gaussian": ("exp(-x**2)", 3.0),
    "asin": ("asin(x)", 2.0),
    "atan": ("atan(x)", 2.0),
    "abs": ("abs(x)", 2.0),
}
_SEARCH_ROW_COUNT, _SAMPLE_ROW_COUNT = 4_096, 20_000


def generate_fit_digests(
    estimator: Any, data: tuple[np.ndarray, ...], is_warm: bool
) -> Iterator[str]:
    """Yield the digests that the program which built ``estimator`` may have written.

    A parameter at today's default was either passed explicitly, or left at the default of 0.1.0.
    """
    defaults = _ISLAND_DEFAULTS if hasattr(estimator, "n_islands") else _SMPF_DEFAULTS
    parameters, unset = get_scoring_parameters(estimator), find_default_parameters(estimator)
    if not parameters.keys() <= {"primitives", *defaults, *unset}:
        return
    if is_classifier(estimator):
        parameters["loss"], unset = "logistic", unset - {"loss"}
    choices = [{parameters[k], v} if k in unset else {parameters[k]} for k, v in defaults.items()]
    primitives = estimator.primitives
    if isinstance(primitives, str):
        primitives = _NAMED_SETS.get(primitives, ())
    definitions = [_describe_primitive(primitive) for primitive in primitives]
    seed = estimator.random_state if isinstance(estimator.random_state, Real) else None
    island_count = _format_settings([getattr(estimator, "n_islands", None)])
    for values in itertools.product(*choices):
        scoring_digest = compute_digest(*data, definitions, _format_settings(values))
        yield compute_digest(scoring_digest, is_warm, str(seed), island_count)


def rebuild_scaler(X: np.ndarray, y: np.ndarray | None, seed: int) -> AffineScaler:
    """Return the units of an island search's trees. ``y`` is ``None`` for a classifier."""
    if len(X) > _SEARCH_ROW_COUNT:
        rng = np.random.default_rng(seed)
        rows = rng.choice(len(X), min(len(X), _SAMPLE_ROW_COUNT), replace=False)
        X, y = X[rows], None if y is None else y[rows]
    return AffineScaler.from_magnitudes(X, y)


def _describe_primitive(primitive: Primitive | str) -> tuple[Any, ...]:
    if isinstance(primitive, Primitive) and primitive is not BUILT_IN.get(primitive.name):
        return primitive.name, primitive.formula, float(primitive.cost)
    name = str(getattr(primitive, "name", primitive))
    return name, *_FORMULAS_AND_COSTS.get(name, ())


def _format_settings(values: Any) -> list[float | str]:
    return [float(value) if isinstance(value, Real | np.bool_) else str(value) for value in values]
