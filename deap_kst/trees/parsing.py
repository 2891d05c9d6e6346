"""Parse a formula into a tree. The text is never evaluated as Python."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import sympy

from deap_kst.primitives import Primitive, PrimitiveSet
from deap_kst.primitives.library import BUILT_IN
from deap_kst.primitives.parsing import (
    FUNCTIONS,
    list_variable_names,
    normalise_name,
    parse_formula,
)
from deap_kst.primitives.sets import PrimitiveChoice
from deap_kst.trees.building import get_terms
from deap_kst.trees.edges import plain
from deap_kst.trees.symbolic import SympyConverter
from deap_kst.trees.tree import KSTTree


class ParametricTree(NamedTuple):
    """A tree, and for each named constant the indices in ``tree.numbers`` that hold its value.

    A constant has several indices if it occurs more than once. Training ``tree`` directly would
    give each its own value.
    """

    tree: KSTTree
    constant_indices: dict[str, list[int]]


class _NamedValue(float):
    """A constant's value, by which its occurrences are found among the edges."""

    name: str


def parse_tree(
    text: str, names: Sequence[str] | None = None, primitives: PrimitiveChoice = ()
) -> KSTTree:
    """Return the tree of a formula. Its decimals are trained, while integers and ``pi`` are exact.

    >>> tree = parse_tree("1.5*sin(1.2*t) + u**2", ["t", "u"])
    >>> tree.numbers[tree.program.free].tolist()
    [1.5, 1.2]

    :param text: arithmetic on the features and the functions that formula primitives accept.
    :param names: the features, in column order; by default ``x0``, ``x1``, ... In ``text``, a name
        that is not an identifier goes in quotes.
    :param primitives: more functions, called as ``name(argument, parameter, ...)``. ``sqrt`` and
        ``cos`` become the primitives of those names if listed, and otherwise ``power`` and ``sin``.
    """
    variables = list_variable_names(text)
    if names is None:
        matches = [re.fullmatch(r"x(0|[1-9][0-9]{0,4})", name) for name in variables]
        names = [f"x{j}" for j in range(1 + max((int(m[1]) for m in matches if m), default=0))]
    if unknown := _list_constant_names(text, names):
        raise ValueError(
            f"the formula uses {', '.join(unknown):.80}, but the features are "
            f"{', '.join(names):.200}. Write a constant as a decimal, such as 1.0"
        )
    return parse_parametric_tree(text, names, primitives=primitives).tree


def parse_parametric_tree(
    text: str,
    names: Sequence[str],
    initial: Mapping[str, float] | None = None,
    primitives: PrimitiveChoice = (),
    train_decimals: bool = True,
) -> ParametricTree:
    """Parse like ``parse_tree``, but make each name that is not a feature a free constant.

    :param initial: the values of some constants; the others are 1.
    :param train_decimals: whether decimals are free too, or pinned like integers.
    """
    if isinstance(names, str) or len(set(names)) < len(names):
        raise ValueError(f"names must be a sequence of distinct strings, not {names!r:.200}")
    values = _assign_initial_values(_list_constant_names(text, names), initial or {})
    symbols = {name: sympy.Symbol(name) for name in (*names, *values)}
    listed = list(PrimitiveSet(primitives, 1)) if primitives else []
    functions = {p.name: sympy.Function(p.name) for p in listed if _is_user_function(p)}
    decimals: dict[sympy.Symbol, float] = {}

    def parse(convert_decimal: Callable[[float], sympy.Expr]) -> sympy.Expr:
        return parse_formula(text, symbols, functions=functions, convert_decimal=convert_decimal)

    def create_decimal_symbol(value: float) -> sympy.Symbol:
        decimals[symbol := sympy.Dummy(f"c{len(decimals):05}")] = value
        return symbol

    # With numbers in place the parser checks their range. With symbols, SymPy cannot distribute
    # or drop a decimal, which would change the number of free constants.
    formula = parse(sympy.Float)
    if train_decimals:
        formula = parse(create_decimal_symbol)
    parameters = {symbols[name]: value for name, value in values.items()}
    features = {symbols[name]: plain(index) for index, name in enumerate(names)}
    converter = SympyConverter(features, decimals, parameters, listed)
    try:
        return _locate_constants(KSTTree(get_terms(converter.convert(formula))), values)
    except RecursionError as error:
        raise ValueError("the formula is nested too deeply") from error


def _is_user_function(primitive: Primitive) -> bool:
    is_built_in = primitive is BUILT_IN.get(primitive.name)
    return not (is_built_in and primitive.name in FUNCTIONS)


def _list_constant_names(text: str, features: Sequence[str]) -> list[str]:
    known = set(map(normalise_name, features))
    return [name for name in list_variable_names(text) if name not in known]


def _assign_initial_values(names: list[str], initial: Mapping[str, float]) -> dict[str, float]:
    initial = {normalise_name(name): value for name, value in initial.items()}
    if unused := sorted(initial.keys() - names):
        raise ValueError(f"initial has {unused}, but the formula's constants are {names}")
    values: dict[str, float] = {}
    for name in names:
        values[name] = value = _NamedValue(initial.get(name, 1.0))
        value.name = name
        if not math.isfinite(value):
            raise ValueError(f"initial[{name!r}] must be finite, not {value}")
    return values


def _locate_constants(tree: KSTTree, names: Iterable[str]) -> ParametricTree:
    indices: dict[str, list[int]] = {name: [] for name in names}
    numbers = (value for edge in tree.program.edges for value in (edge.weight, *edge.params))
    for index, value in enumerate(numbers):
        if isinstance(value, _NamedValue):
            indices[value.name].append(index)
    # Rebuilding leaves plain floats in the edges.
    return ParametricTree(KSTTree(tree.program.rebuild(tree.numbers).children), indices)
