"""Hyperparameters and scores as records: scalars, primitives, and containers of them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from deap_kst.files import schema
from deap_kst.files.likelihoods import decode_likelihood, encode_likelihood
from deap_kst.files.primitives import PrimitiveTable
from deap_kst.objectives.likelihoods import CustomLoss, Likelihood
from deap_kst.primitives import Primitive, PrimitiveSet


def encode_value(value: Any, primitives: PrimitiveTable) -> schema.Value:
    """Return the record of ``value``, or raise ``TypeError`` if its type cannot be stored."""
    match value:
        case np.generic() | np.ndarray():
            return encode_value(value.tolist(), primitives)
        case float() if not math.isfinite(value):
            return schema.NonFiniteValue(
                "nan" if math.isnan(value) else "inf" if value > 0 else "-inf"
            )
        case None | bool() | int() | float() | str():
            return value
        case Primitive():
            return schema.PrimitiveValue(primitives.add_primitive(value))
        case Likelihood() if not isinstance(value, CustomLoss):
            return encode_likelihood(value)
        case tuple():
            return schema.TupleValue([encode_value(item, primitives) for item in value])
        case list() | PrimitiveSet():
            return schema.ListValue([encode_value(item, primitives) for item in value])
        case Mapping():
            items = [(_encode_key(k), encode_value(v, primitives)) for k, v in value.items()]
            return schema.DictValue(items)
    raise TypeError(f"a model file cannot hold a value of type {type(value).__name__}")


def decode_value(record: schema.Value, primitives: PrimitiveTable) -> Any:
    """Return the value that ``encode_value`` described. Arrays and primitive sets become lists."""
    match record:
        case schema.NonFiniteValue(text):
            return float(text)
        case schema.PrimitiveValue(index):
            return primitives.get_primitive(index)
        case schema.LikelihoodRecord():
            return decode_likelihood(record)
        case schema.TupleValue(items):
            return tuple(decode_value(item, primitives) for item in items)
        case schema.ListValue(items):
            return [decode_value(item, primitives) for item in items]
        case schema.DictValue(pairs):
            return {key: decode_value(item, primitives) for key, item in pairs}
    return record


def _encode_key(key: Any) -> str | int | float:
    key = key.item() if isinstance(key, np.generic) else key
    if not isinstance(key, str | int | float):
        raise TypeError(f"a model file cannot hold a dictionary key of type {type(key).__name__}")
    return key
