"""Hyperparameter declarations and their validation.

An estimator is a keyword-only dataclass, so one field gives a hyperparameter its name, type,
default and valid values::

    generations: Annotated[int, COUNT] = 20

The constructor, ``get_params``, model files and fingerprints all follow from that. A value is
valid if any one constraint accepts it, or if it is ``None`` and the type includes ``None``.
"""

import dataclasses
import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NamedTuple, get_args

import numpy as np


class Constraint(NamedTuple):
    """A set of valid values. ``description`` completes the sentence "... must be"."""

    description: str
    accepts: Callable[[Any], bool]


def allow_integers(low: int, high: float = math.inf) -> Constraint:
    """Return the constraint ``low <= value <= high`` on integers."""
    bounds = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
    return Constraint(
        f"an integer {bounds}", lambda v: isinstance(v, Integral) and low <= int(v) <= high
    )


def allow_reals(description: str, accepts: Callable[[Any], bool]) -> Constraint:
    """Return a constraint on finite real numbers."""
    return Constraint(
        description, lambda v: isinstance(v, Real) and math.isfinite(v) and accepts(v)
    )


def allow_types(description: str, *types: type) -> Constraint:
    """Return the constraint that a value is an instance of one of ``types``."""
    return Constraint(description, lambda value: isinstance(value, types))


def allow_strings(*choices: str) -> Constraint:
    """Return the constraint that a value is one of ``choices``."""
    return Constraint(f"one of {list(choices)}", lambda v: isinstance(v, str) and v in choices)


COUNT = allow_integers(1)
POSITIVE = allow_reals("a finite number above 0", lambda value: value > 0)
NON_NEGATIVE = allow_reals("a finite number of at least 0", lambda value: value >= 0)
PROBABILITY = allow_reals("a number from 0 to 1", lambda value: 0 <= value <= 1)
BOOLEAN = allow_types("True or False", bool, np.bool_)
CALLABLE = Constraint("a callable", callable)


def check_parameters(estimator: Any) -> None:
    """Raise ``ValueError`` for the first hyperparameter whose value is invalid."""
    for field in dataclasses.fields(estimator):
        if not (constraints := getattr(field.type, "__metadata__", ())):
            continue
        if type(None) in get_args(get_args(field.type)[0]):
            constraints += (allow_types("None", type(None)),)
        value = getattr(estimator, field.name)
        if not any(constraint.accepts(value) for constraint in constraints):
            expected = " or ".join(constraint.description for constraint in constraints)
            raise ValueError(
                f"The {field.name!r} parameter of {type(estimator).__name__} must be {expected}, "
                f"not {value!r:.80}."
            )
