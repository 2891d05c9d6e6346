"""The trainable functions that edges carry."""

from deap_kst.primitives.library import polynomial
from deap_kst.primitives.primitive import Primitive
from deap_kst.primitives.sets import PrimitiveSet, default_primitives, paper_primitives

__all__ = [
    "Primitive",
    "PrimitiveSet",
    "default_primitives",
    "paper_primitives",
    "polynomial",
]
