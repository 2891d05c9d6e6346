"""The functions of a ``deap.gp`` primitive set, and the formulas that they compute.

A formula names its arguments ``a``, ``b``, ``c``, ... in order. The reference for what a function
computes is its value on Python floats; it is undefined where it raises or is not finite.
"""

import contextlib
import functools
import math
import operator
import string
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import sympy
from deap import gp

from deap_kst.primitives.parsing import parse_formula

# The keys are names or functions.
Formulas = Mapping[Any, str]

_BINARY_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "a + b": (operator.add, np.add),
    "a - b": (operator.sub, np.subtract),
    "a*b": (operator.mul, np.multiply),
    "a/b": (operator.truediv, np.divide),
    "a**b": (operator.pow, pow, math.pow, np.power, np.float_power),
    "max(a, b)": (max, np.maximum, np.fmax),
    "min(a, b)": (min, np.minimum, np.fmin),
    "1 if a < b else 0": (operator.lt, np.less),
    "1 if a <= b else 0": (operator.le, np.less_equal),
    "1 if a > b else 0": (operator.gt, np.greater),
    "1 if a >= b else 0": (operator.ge, np.greater_equal),
}
_UNARY_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "a": (operator.pos, np.positive),
    "-a": (operator.neg, np.negative),
    "a**2": (np.square,),
    "1/a": (np.reciprocal,),
    "abs(a)": (abs, operator.abs, math.fabs, np.abs, np.fabs),
    "sign(a)": (np.sign,),
    "-floor(-a)": (math.ceil, np.ceil),
    "2**a": (math.exp2, np.exp2),
    "log(a)/log(2)": (math.log2, np.log2),
    "erf(a)": (math.erf,),
    "gamma(a)": (math.gamma,),
} | {
    f"{name}(a)": (getattr(math, name), getattr(np, name))
    for name in ("exp", "log", "log10", "sqrt", "floor", "sin", "cos", "tan")
    + ("asin", "acos", "atan", "sinh", "cosh", "tanh")
}
# The formula of each standard function, by the function and its arity.
KNOWN_FORMULAS = {
    (function, arity): formula
    for arity, table in ((1, _UNARY_FUNCTIONS), (2, _BINARY_FUNCTIONS))
    for formula, functions in table.items()
    for function in functions
}

_ORDINARY_VALUES = (0.3, 0.7, 1.9, 3.1)
_PROBES_PER_VALUE = 20


class Operation(NamedTuple):
    """A primitive of a ``deap.gp`` set. ``formula`` is ``None`` if it is not known.

    :ivar is_mapped: whether the formula is the user's, and so still has to be checked.
    """

    name: str
    function: Callable[..., Any]
    argument_types: tuple[type, ...]
    formula: str | None
    is_mapped: bool

    @property
    def arity(self) -> int:
        return len(self.argument_types)

    def evaluate(self, arguments: np.ndarray) -> np.ndarray:
        """Call the function on each column of ``arguments``; NaN where it is undefined."""
        values = np.full(arguments.shape[1], np.nan)
        is_defined = np.isfinite(arguments).all(axis=0)
        columns = [
            row.tolist() if kind is float else list(map(kind, row))
            for kind, row in zip(self.argument_types, arguments[:, is_defined], strict=True)
        ]
        with np.errstate(all="ignore"):
            values[is_defined] = list(map(self._call, *columns))
        return values

    def _call(self, *arguments: Any) -> float:
        try:
            value = self.function(*arguments)
            return math.nan if isinstance(value, complex) else float(value)
        except (ArithmeticError, ValueError):
            return math.nan


def resolve_operations(pset: Any, formulas: Formulas | None) -> dict[str, Operation]:
    """Return each primitive of ``pset`` by name, with its formula from ``formulas`` or built in."""
    if not isinstance(pset, gp.PrimitiveSetTyped):
        raise TypeError(f"pset must be a deap.gp.PrimitiveSet, not {type(pset).__qualname__}")
    formulas, operations = formulas or {}, {}
    for name, node in pset.mapping.items():
        if not isinstance(node, gp.Primitive):
            continue
        if name not in pset.context:
            raise ValueError(f"{name!r} is an automatically defined function, which is unsupported")
        function = pset.context[name]
        types = tuple(kind if kind in (bool, int) else float for kind in node.args)
        mapped = [text for key, text in formulas.items() if key == name or key is function]
        known = [text for key, text in KNOWN_FORMULAS.items() if key == (function, node.arity)]
        formula = next(iter(mapped + known), None)
        operations[name] = Operation(name, function, types, formula, bool(mapped))
    for key in formulas:
        if not any(key == name or key is op.function for name, op in operations.items()):
            raise ValueError(f"formulas has {key!r}, but pset's primitives are {list(operations)}")
    return operations


def resolve_named_constants(pset: gp.PrimitiveSetTyped) -> dict[str, float]:
    """Return the values of the terminals that were added with a name, such as ``pi``."""
    constants = {}
    for name, node in pset.mapping.items():
        if isinstance(node, gp.Terminal) and name not in pset.arguments:
            value = pset.context.get(name, node.value)
            if not isinstance(value, Real):
                raise ValueError(f"the terminal {name!r} must be a number, not {value!r}")
            constants[name] = float(value)
    return constants


def get_argument_symbols(arity: int) -> list[sympy.Symbol]:
    """Return the symbols of an operation's formula."""
    return [sympy.Symbol(name, real=True) for name in string.ascii_lowercase[:arity]]


@functools.cache
def parse_operation(formula: str, arity: int) -> sympy.Expr:
    """Return the expression of an operation's formula, which may have conditionals."""
    symbols = {symbol.name: symbol for symbol in get_argument_symbols(arity)}
    try:
        return parse_formula(formula, symbols, allow_conditionals=True)
    except ValueError as error:
        raise ValueError(f"{error}. The arguments are named {', '.join(symbols)}") from error


def build_probes(operation: Operation, include_extremes: bool) -> np.ndarray:
    """Return columns of test arguments: ordinary positive values, or also the extreme ones.

    The extreme values are zero, magnitudes from 1e-100 to 1e100, and both sides of every constant
    in the formula and in the function's code, since those are where a guard takes effect.
    """
    values = np.array(_ORDINARY_VALUES)
    if include_extremes:
        constants = np.array([1.0, *_list_constants(operation)])
        neighbours = np.outer(constants, [1 - 1e-9, 1, 1 + 1e-9]).ravel()
        magnitudes = np.r_[0, values, neighbours, 10.0 ** np.r_[-100, -30, -16:17, 30, 100]]
        values = np.unique(np.r_[magnitudes, -magnitudes])
    # Random combinations, and then each value in all arguments at once.
    shape = operation.arity, _PROBES_PER_VALUE * len(values)
    combinations = np.random.default_rng(0).choice(values, shape)
    probes = np.hstack([combinations, np.tile(values, (operation.arity, 1))])
    for row, kind in zip(probes, operation.argument_types, strict=True):
        row[:] = row > 1 if kind is bool else np.trunc(row).clip(-99, 99) if kind is int else row
    return probes


def _list_constants(operation: Operation) -> list[float]:
    assert operation.formula is not None
    function = operation.function
    candidates = list(parse_operation(operation.formula, operation.arity).atoms(sympy.Number))
    if code := getattr(function, "__code__", None):
        candidates += [*code.co_consts, *(function.__defaults__ or ())]
        candidates += [function.__globals__.get(name) for name in code.co_names]
        candidates += [cell.cell_contents for cell in function.__closure__ or ()]
    numbers: list[Any] = [value for value in candidates if isinstance(value, Real)]
    return [float(value) for value in numbers if abs(value) < 1e100]


def check_formula(operation: Operation, probes: np.ndarray, values: np.ndarray) -> None:
    """Raise ``ValueError`` unless the formula's ``values`` at ``probes`` equal the function's."""
    expected = operation.evaluate(probes)
    is_equal = _are_equal(values, expected)
    if not is_equal.all():
        index = int(is_equal.argmin())
        call = _format_call(operation, probes[:, index].tolist())
        raise ValueError(
            f"{call} gives {expected[index]:.12g}, but its formula {operation.formula!r} "
            f"gives {values[index]:.12g}"
        )


def check_elementwise(operation: Operation) -> None:
    """Raise ``ValueError`` if the function's value on a row depends on the other rows."""
    probes = build_probes(operation, include_extremes=False)
    try:
        by_row = operation.evaluate(probes)
    except (TypeError, AttributeError, IndexError) as error:
        raise ValueError(f"{operation.name} must map floats to a float: {error}") from error
    by_column = by_row
    # Functions written for floats need not accept arrays.
    with np.errstate(all="ignore"), contextlib.suppress(TypeError, ValueError):
        by_column = np.asarray(operation.function(*probes.copy()), dtype=float)
    if not (_are_equal(by_column, by_row) | ~np.isfinite(by_column)).all():
        raise ValueError(f"{operation.name} must be elementwise, but arrays change its values")


@np.errstate(all="ignore")
def _are_equal(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    are_undefined = ~np.isfinite(first) & ~np.isfinite(second)
    return are_undefined | np.isclose(first, second, rtol=1e-9, atol=1e-14)


def _format_call(operation: Operation, arguments: Sequence[float]) -> str:
    return f"{operation.name}({', '.join(f'{value:.12g}' for value in arguments)})"
