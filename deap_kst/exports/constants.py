"""The constants of a formula as it is printed, with their standard errors."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
import sympy

from deap_kst.exports.display import FormulaDisplay, Printer
from deap_kst.exports.measurements import build_measurement, format_measurement
from deap_kst.exports.text import format_name, readable
from deap_kst.model_selection.front import Decomposition
from deap_kst.primitives.parsing import FUNCTIONS, parse_formula
from deap_kst.trees import KSTTree
from deap_kst.trees.ties import NamedConstants, build_tie_matrix, group_free_numbers
from deap_kst.uncertainty.summary import Uncertainty

_RELATIVE_STEP = 1e-7
# A relative change below this is the rounding of SymPy's arithmetic.
_ROUNDING_ERROR = 1e-13
# A constant is undetermined unless its derivatives along a null direction cancel to this fraction.
_CANCELLATION_TOLERANCE = 1e-4

_Measured = tuple[sympy.Float, float]


class Constant(NamedTuple):
    """``standard_error`` is infinite if the data does not determine the constant."""

    name: str
    value: float
    standard_error: float


class FormulaConstants:
    """A formula in the symbols of its fitted constants.

    Those are the user's, if ``named`` has them. Otherwise they are the distinct numbers of the
    printed formula, ``c1``, ``c2``, ... from left to right. Printing centres and merges the tree's
    numbers, so their covariance is propagated to the printed ones. With a ``decomposition`` they
    are those of its parts, which the whole formula may merge or repeat.
    """

    def __init__(
        self,
        display: FormulaDisplay,
        uncertainty: Uncertainty | None,
        named: NamedConstants | None,
        decomposition: Decomposition | None = None,
    ) -> None:
        tree, self._uncertainty = display.tree, uncertainty
        self._replacements: dict[sympy.Expr, sympy.Expr] = {}
        self.constants: list[Constant] = []
        if named is not None:
            free = tree.program.free
            for name, indices in named.indices.items():
                if decomposition and not (decomposition.is_grouped or name in decomposition.parts):
                    continue  # this name only ties a number of a function that is called twice
                gradient = (free == indices[0]).astype(float)
                value = float(tree.numbers[indices[0]])
                self.constants.append(Constant(name, value, self._propagate_error(gradient)))
        if named is not None and named.formula is not None:
            self.formula = _parse_named_formula(named.formula, tree, display.names, self.constants)
            for name, value, error in self.constants:
                self._replacements[sympy.Symbol(name)] = build_measurement(value, error)
        else:
            self.formula = display.centre_tree(tree)
            groups = group_free_numbers(tree, named.indices.values() if named else ())
            printed = list(self._measure_floats(tree, groups, display.centre_tree))
            for number, error in printed:
                for sign in 1, -1:
                    self._replacements[sign * number] = build_measurement(
                        sign * float(number), error
                    )
            if decomposition is not None:
                printed = list(self._measure_functions(display, decomposition))
            self._add_constants(printed, display.names)

    def format_formula(self, printer: Printer) -> str:
        """Return the formula with each constant as its value and standard error."""
        return printer(self.formula.xreplace(self._replacements), None)

    def format_equation(self, quantity: str) -> str:
        """Return ``quantity = formula``, and below it a line for each constant."""
        lines = [f"{quantity} = {readable(self.formula)}"]
        for name, value, error in self.constants:
            comment = "  # not determined by the data" * (error == math.inf)
            lines.append(f"  {format_name(name)} = {format_measurement(value, error)}{comment}")
        return "\n".join(lines)

    def _add_constants(self, printed: list[_Measured], feature_names: Sequence[str]) -> None:
        taken = {*feature_names, *(constant.name for constant in self.constants)}
        names = (name for index in count(1) if (name := f"c{index}") not in taken)
        listed = {abs(constant.value) for constant in self.constants}
        for number, error in printed:
            if abs(value := float(number)) not in listed:
                self.constants.append(Constant(next(names), value, error))

    def _measure_floats(
        self,
        tree: KSTTree,
        groups: list[list[int]],
        render: Callable[[KSTTree], sympy.Expr],
        chain_rule: np.ndarray | None = None,
    ) -> Iterator[_Measured]:
        """Yield each fitted number that ``render`` prints, with its standard error.

        :param chain_rule: the derivatives of the free numbers of a part by the whole formula's.
        """
        formula = render(tree)
        gradients = _differentiate_floats(tree, groups, _list_floats(formula), render)
        for number in _order_as_printed(formula):
            if (gradient := gradients.pop(abs(float(number)), None)) is not None:
                gradient = gradient if chain_rule is None else gradient @ chain_rule
                yield number, self._propagate_error(gradient)

    def _measure_functions(
        self, display: FormulaDisplay, decomposition: Decomposition
    ) -> Iterator[_Measured]:
        """Yield the numbers of a template's functions. The whole tree has a copy of each."""
        numbers = display.tree.numbers[display.tree.program.free]
        for part in () if decomposition.is_grouped else decomposition.parts.values():
            is_copy = part.numbers[part.program.free, None] == numbers
            chain_rule = is_copy & (is_copy.cumsum(axis=1) == 1)
            yield from self._measure_floats(
                part, group_free_numbers(part), lambda tree: tree.sympy(display.names), chain_rule
            )

    def _propagate_error(self, gradient: np.ndarray) -> float:
        if self._uncertainty is None:
            return math.inf
        null = self._uncertainty.null_directions
        changes, magnitudes = np.abs(gradient @ null), np.abs(gradient) @ np.abs(null)
        if (changes > _CANCELLATION_TOLERANCE * magnitudes).any():
            return math.inf
        return math.hypot(*gradient @ self._uncertainty.covariance_root)


def _parse_named_formula(
    text: str, tree: KSTTree, features: Sequence[str], constants: Sequence[Constant]
) -> sympy.Expr:
    names = [*features, *(constant.name for constant in constants)]
    primitives = {edge.primitive.name for edge in tree.program.edges} - FUNCTIONS.keys()
    functions = {name: sympy.Function(name) for name in primitives}
    return parse_formula(text, {name: sympy.Symbol(name) for name in names}, functions=functions)


def _list_floats(formula: sympy.Expr) -> Counter[float]:
    return Counter(abs(float(each)) for each in sympy.preorder_traversal(formula) if each.is_Float)


def _differentiate_floats(
    tree: KSTTree,
    groups: list[list[int]],
    values: Counter[float],
    render: Callable[[KSTTree], sympy.Expr],
) -> dict[float, np.ndarray]:
    """Return the derivatives, by the free numbers, of each printed magnitude that has any."""
    tie_matrix, gradients = build_tie_matrix(tree, groups), dict[float, np.ndarray]()
    for group, column in zip(groups, tie_matrix.T, strict=True):
        numbers = tree.numbers.copy()
        step = _RELATIVE_STEP * abs(numbers[group[0]])
        numbers[group] += step
        shifted = _list_floats(render(KSTTree(tree.program.rebuild(numbers).children)))
        changed = list(shifted - values)
        for value in values - shifted if changed else ():
            change = min((each - value for each in changed), key=abs)
            if abs(change) > _ROUNDING_ERROR * value:
                gradient = gradients.setdefault(value, np.zeros(len(column)))
                gradient += change / step * column / len(group)
    return gradients


def _order_as_printed(formula: sympy.Expr) -> Iterator[sympy.Float]:
    text = readable(formula)

    def find_position(number: sympy.Float) -> tuple[int, float]:
        return text.find(readable(abs(number))), -float(number)

    return iter(sorted(formula.atoms(sympy.Float), key=find_position))
