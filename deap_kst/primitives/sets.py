"""Sets of primitives, from which the operators draw."""

from collections.abc import Iterable, Iterator

from deap_kst.primitives.library import BUILT_IN, SYNONYMS
from deap_kst.primitives.primitive import Primitive

NAMED_SETS = {
    "paper": ("exponential", "sinusoid", "cubic", "logarithm", "rational"),
    "set1": ("exponential", "sinusoid", "cubic"),
    "set2": ("cubic", "arctangent", "mobius"),
    "default": (
        *("power", "exp", "log", "sin", "tanh", "gaussian", "asin", "atan"),
        *("abs", "hinge", "step", "sawtooth"),
    ),
}

PrimitiveChoice = str | Iterable[Primitive | str]


class PrimitiveSet:
    """The primitives that edges may carry, and the number of features that they may read.

    :param primitives: ``Primitive`` objects and names of built-in ones; or the name of a whole
        set: ``"paper"``, appendix C's ``"set1"`` and ``"set2"``, or ``"default"``.
    """

    def __init__(self, primitives: PrimitiveChoice, n_features: int) -> None:
        if isinstance(primitives, str):
            if primitives not in NAMED_SETS:
                raise ValueError(f"no set is named {primitives!r}: choose from {list(NAMED_SETS)}")
            primitives = NAMED_SETS[primitives]
        self.primitives = [_resolve_primitive(primitive) for primitive in primitives]
        self.n_features = n_features
        if not self.primitives:
            raise ValueError("a primitive set needs at least one primitive")
        if n_features < 1:
            raise ValueError(f"a primitive set needs at least one feature, not {n_features}")

    def add(self, primitive: Primitive | str) -> None:
        """Add a primitive, or a built-in one by name."""
        self.primitives.append(_resolve_primitive(primitive))

    def __iter__(self) -> Iterator[Primitive]:
        return iter(self.primitives)

    def __len__(self) -> int:
        return len(self.primitives)

    def __repr__(self) -> str:
        return f"PrimitiveSet({[primitive.name for primitive in self]}, {self.n_features})"


def paper_primitives(n_features: int) -> PrimitiveSet:
    """Return the paper's five: exponential, sinusoid, cubic, logarithm and rational."""
    return PrimitiveSet("paper", n_features)


def default_primitives(n_features: int) -> PrimitiveSet:
    """Return the elementary functions from which ``KSTRegressor`` builds deep trees."""
    return PrimitiveSet("default", n_features)


def _resolve_primitive(primitive: Primitive | str) -> Primitive:
    if isinstance(primitive, Primitive):
        return primitive
    primitive = SYNONYMS.get(primitive, primitive)
    if primitive not in BUILT_IN:
        raise ValueError(f"no primitive is named {primitive!r}: choose from {list(BUILT_IN)}")
    return BUILT_IN[primitive]
