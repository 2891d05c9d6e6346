"""The built-in primitives."""

import random
from functools import cache

from deap_kst.primitives.built_in import BuiltInPrimitive
from deap_kst.primitives.primitive import Initialiser, Primitive

BUILT_IN: dict[str, Primitive] = {}


def _define(name: str, formula: str, cost: float, init: Initialiser | None = None) -> Primitive:
    BUILT_IN[name] = BuiltInPrimitive(name, formula, cost, init).register(name)
    return BUILT_IN[name]


def _draw_logarithm_parameters(rng: random.Random) -> tuple[float, float, float]:
    # Normal draws would leave b*x + c negative somewhere on [0, 1] five times in eight.
    return rng.gauss(0, 1), abs(rng.gauss(0, 1)), abs(rng.gauss(0, 1))


@cache
def polynomial(degree: int) -> Primitive:
    """Return the polynomial of a degree, highest coefficient first. Cost grows with degree."""
    if not 1 <= degree <= 50:
        raise ValueError(f"a polynomial's degree must be from 1 to 50, not {degree}")
    formula = " + ".join(f"c{i:02}*x**{degree - i}" for i in range(degree + 1))
    return Primitive(f"polynomial{degree}", formula).register(f"polynomial{degree}")


# The paper's five.
EXPONENTIAL = _define("exponential", "a*exp(-b*x)", cost=6)
SINUSOID = _define("sinusoid", "a*sin(b*x + c)", cost=7)
CUBIC = _define("cubic", "a*x**3 + b*x**2 + c*x + d", cost=12)
LOGARITHM = _define("logarithm", "a*log(b*x + c)", cost=7, init=_draw_logarithm_parameters)
RATIONAL = _define("rational", "a*x / (b*x**2 + c*x + d)", cost=12)

# The paper's appendix C, and the affine function.
ARCTANGENT = _define("arctangent", "a*atan(b*x + c)", cost=7)
MOBIUS = _define("mobius", "(a*x + b) / (c*x + d)", cost=11)
LINEAR = _define("linear", "a*x + b", cost=4)

# Elementary functions. In a deep tree the weights of the adjacent edges scale and shift them, so
# no parameter is redundant.
CONSTANT = _define("constant", "1", cost=0)
IDENTITY = _define("identity", "x", cost=0)
POWER = _define("power", "x**p", cost=2, init=lambda rng: [rng.choice((-2, -1, -0.5, 0.5, 2, 3))])
EXP = _define("exp", "exp(x)", cost=1)
LOG = _define("log", "log(x)", cost=1)
SIN = _define("sin", "sin(x)", cost=1)
TANH = _define("tanh", "tanh(x)", cost=1)
GAUSSIAN = _define("gaussian", "exp(-x**2)", cost=3)
ASIN = _define("asin", "asin(x)", cost=2)
ATAN = _define("atan", "atan(x)", cost=2)
ABS = _define("abs", "abs(x)", cost=2)
HINGE = _define("hinge", "max(x, 0)", cost=2)
STEP = _define("step", "step(x)", cost=2)
SAWTOOTH = _define("sawtooth", "x - floor(x)", cost=4)
COS = _define("cos", "cos(x)", cost=1)
SQRT = _define("sqrt", "sqrt(x)", cost=2)
for _name in "tan", "acos", "sinh", "cosh", "log10", "erf", "gamma", "sign", "floor":
    _define(_name, f"{_name}(x)", cost=2)

# The primitives that are not smooth. Scans of the residual locate their breakpoints.
PIECEWISE = ABS, HINGE, STEP, SAWTOOTH

# The parser's other function names. A maximum or a minimum is a sum with a hinge.
SYNONYMS = {"arcsin": "asin", "arccos": "acos", "arctan": "atan", "Abs": "abs", "Heaviside": "step"}
SYNONYMS |= dict.fromkeys(("max", "Max", "min", "Min"), "hinge") | {"mod": "sawtooth"}
