"""The prior over formula structures, as code lengths in nats.

The operators propose a part with odds that fall with its code length, and the description length
adds up the same code lengths.
"""

import math
from dataclasses import dataclass
from itertools import filterfalse

from deap_kst.primitives import Primitive
from deap_kst.primitives.library import CONSTANT, IDENTITY, PIECEWISE, POWER, SIN
from deap_kst.trees import SUM, Edge, Node
from deap_kst.trees.edges import EXPONENT, WEIGHT

# The code length of "power" is that of a free exponent.
_FUNCTION_COSTS = {"power": 2.0, "exp": 2.5, "log": 3.5, "sin": 3.5, "gaussian": 4.5, "tanh": 5.0}
_EXPONENT_COSTS = {-1.0: 0.7, 2.0: 1.2, -2.0: 2.0, 0.5: 2.0, -0.5: 2.3, 3.0: 3.0, 1.5: 3.5}


@dataclass(frozen=True)
class StructurePrior:
    """Code lengths of the parts of a formula. The forms that are common in science are short.

    :ivar variable: of a feature, beside ``log(n_features)`` for naming it.
    :ivar repetition: extra for a feature that the formula has already used.
    :ivar product: of each multiplication; ``sum`` is that of each addition.
    :ivar free_number: of a fitted constant, beside the digits that the data determines.
    :ivar exact_number: of a pinned constant other than ±1, or of an exponent that is not listed.
    :ivar exponent_magnitude: extra for each unit by which an exponent's magnitude exceeds 2.
    :ivar nesting: extra for each function around a function.
    :ivar compound_power: extra for a power of a function, or an unusual power of a sum.
    :ivar other_function: of a primitive that is not listed.
    :ivar temperature: flattens the proposal odds, since the search must also try rare parts.
    """

    variable: float = 0.7
    repetition: float = 1.5
    product: float = 0.7
    sum: float = 1.8
    free_number: float = 1.2
    exact_number: float = 4.0
    exponent_magnitude: float = 0.6
    nesting: float = 3.5
    compound_power: float = 3.0
    other_function: float = 6.5
    temperature: float = 2.5

    def get_function_cost(self, primitive: Primitive) -> float:
        """Return the code length of applying a primitive."""
        return _FUNCTION_COSTS.get(primitive.name, self.other_function)

    def get_exponent_cost(self, exponent: float, is_pinned: bool = True) -> float:
        """Return the code length of raising to a power."""
        if is_pinned and exponent in _EXPONENT_COSTS:
            return _EXPONENT_COSTS[exponent]
        cost = self.exact_number if is_pinned else _FUNCTION_COSTS["power"] + self.free_number
        return cost + self.exponent_magnitude * max(abs(exponent) - 2, 0.0)

    def compute_odds(self, cost: float) -> float:
        """Return the relative frequency, at most 1, of proposing a part of this code length."""
        return math.exp(-cost / self.temperature)

    def compute_primitive_odds(self, primitive: Primitive) -> float:
        """Return the frequency of proposing a primitive, relative to that of ``power``.

        A piecewise primitive is rarer still: a scan locates a breakpoint better than a random draw.
        """
        cost = self.get_function_cost(primitive) * (2 if primitive in PIECEWISE else 1)
        return self.compute_odds(cost - _FUNCTION_COSTS["power"])

    def list_exponent_odds(self) -> dict[float, float]:
        """Return the frequency of proposing each common power of a feature, relative to itself."""
        return {exponent: self.compute_odds(cost) for exponent, cost in _EXPONENT_COSTS.items()}

    def compute_code_length(self, root: Edge, n_features: int) -> float:
        """Return the code length of a formula's structure, without its constants' digits."""
        used_features: set[int] = set()

        def measure(edge: Edge, enclosing_cost: float) -> float:
            primitive, source, weight, params, pinned = edge
            cost = self._get_number_cost(weight, bool(pinned & WEIGHT))
            if primitive is CONSTANT:
                return cost
            cost += self.product * (cost > 0)
            if primitive is POWER:
                cost += self.get_exponent_cost(params[0], bool(pinned & EXPONENT))
                is_common = pinned & EXPONENT and abs(params[0]) in (0.5, 1, 2)
                cost += self.compound_power * (len(edge.children) > 1 and not is_common)
                if len(edge.children) == 1:
                    enclosing_cost = max(enclosing_cost, self.compound_power)
            elif primitive is not IDENTITY:
                cost += self.get_function_cost(primitive) + enclosing_cost
                cost += sum(
                    self._get_number_cost(value, bool(pinned >> position & 1))
                    for position, value in enumerate(params, 1)
                )
                enclosing_cost += self.nesting
            if isinstance(source, Node):
                children = list(source.edges)
                if primitive is SIN and source.op == SUM:
                    # A cosine is as short as a sine.
                    children = list(filterfalse(_is_cosine_phase, children)) or children
                cost += (len(children) - 1) * (self.sum if source.op == SUM else self.product)
                return cost + sum(measure(child, enclosing_cost) for child in children)
            cost += self.variable + math.log(n_features)
            cost += self.repetition * (source in used_features)
            used_features.add(source)
            return cost

        return measure(root, 0.0)

    def _get_number_cost(self, value: float, is_pinned: bool) -> float:
        if not is_pinned:
            return self.free_number
        return 0.0 if abs(value) == 1 else self.exact_number


def _is_cosine_phase(edge: Edge) -> bool:
    is_exact = edge.primitive is CONSTANT and bool(edge.pinned & WEIGHT)
    return is_exact and math.isclose(abs(edge.weight), math.pi / 2)
