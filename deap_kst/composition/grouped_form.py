"""One form whose constants may differ between groups, as a tree over the groups' indicators."""

import itertools
import string
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import sympy

from deap_kst.primitives.library import CONSTANT, POWER
from deap_kst.trees import SUM, Edge, KSTTree, Node
from deap_kst.trees.building import build_negation, build_power, build_product, build_sum, get_terms
from deap_kst.trees.constants import to_exact_expression
from deap_kst.trees.edges import constant, plain, sum_of
from deap_kst.trees.program import Program

# A reader could take the other letters for Euler's number, a function or a digit.
_CONSTANT_LETTERS = [letter for letter in string.ascii_lowercase if letter not in "efilo"]


@dataclass(frozen=True)
class GroupedForm:
    """A form, and each group's values for some of its free numbers. The others are shared.

    :ivar indicators: for each group, an edge that is 1 on its rows and 0 on all others.
    :ivar values: an array with a value for each group, by index in ``form.numbers``.
    :ivar negated: the indices of the weights that are written as minus a positive constant.
    """

    form: KSTTree
    indicators: Sequence[Edge]
    values: Mapping[int, np.ndarray]
    negated: frozenset[int] = frozenset()

    @property
    def shared_indices(self) -> list[int]:
        """The indices of the free numbers that are the same in all groups."""
        return [index for index in self.form.program.free.tolist() if index not in self.values]

    @property
    def parameters(self) -> np.ndarray:
        return np.concatenate([self.form.numbers[self.shared_indices], *self.values.values()])

    def with_parameters(self, parameters: np.ndarray) -> Self:
        shared, numbers = self.shared_indices, self.form.numbers.copy()
        numbers[shared] = parameters[: len(shared)]
        rows = parameters[len(shared) :].reshape(-1, len(self.indicators))
        form = KSTTree(self.form.program.rebuild(numbers).children)
        return replace(self, form=form, values=dict(zip(self.values, rows, strict=True)))

    def list_separable_indices(self) -> list[int]:
        """Return the free numbers that may differ between groups: weights and exponents."""
        program = self.form.program
        locations = program.locate_numbers()
        return [
            index
            for index in program.free.tolist()
            if not locations[index][1] or program.edges[locations[index][0]].primitive is POWER
        ]

    def toggle_sharing(self, index: int) -> Self:
        """Return the form with a shared number separated by group, or the reverse."""
        if index not in self.values:
            row = np.full(len(self.indicators), self.form.numbers[index])
            return replace(self, values={**self.values, index: row})
        values, numbers = dict(self.values), self.form.numbers.copy()
        numbers[index] = np.median(values.pop(index))
        form = KSTTree(self.form.program.rebuild(numbers).children)
        return replace(self, form=form, values=values)

    def extract_signs(self) -> Self:
        """Return the same formula with a minus sign before each weight that is always negative."""
        program, numbers, values = self.form.program, self.form.numbers.copy(), dict(self.values)
        locations = program.locate_numbers()
        negated = frozenset(
            index
            for index in program.free.tolist()
            if not locations[index][1] and np.max(values.get(index, numbers[index])) < 0
        )
        numbers[list(negated)] *= -1
        values = {index: -row if index in negated else row for index, row in values.items()}
        form = KSTTree(program.rebuild(numbers).children)
        return replace(self, form=form, values=values, negated=negated)

    def build_group_tree(self, group: int) -> KSTTree:
        """Return the form with the constants of one group."""
        tree, numbers = KSTTree(self.form), self.form.numbers.copy()
        for index, row in self.values.items():
            numbers[index] = row[group]
        numbers[list(self.negated)] *= -1
        tree.numbers = numbers
        return tree

    def build_tree(self) -> KSTTree:
        """Return the tree for all groups, in which a separate number is a sum over indicators."""
        counter = itertools.count()

        def convert(edge: Edge) -> Edge:
            indices = list(itertools.islice(counter, 1 + len(edge.params)))
            if edge.children:
                edge = edge.with_children([convert(child) for child in edge.children])
            weight = constant(edge.weight, pinned=bool(edge.pinned & 1))
            if indices[0] in self.values:
                weight = self._build_lookup(self.values[indices[0]])
            if indices[0] in self.negated:
                weight = build_negation(weight)
            if edge.primitive is CONSTANT:
                return weight
            unit = edge.weighted(1.0, pinned=True)
            if edge.params and indices[1] in self.values:
                unit = self._build_power(unit, self.values[indices[1]])
            return build_product(weight, unit)

        terms = convert(self.form.root)
        return KSTTree(get_terms(terms))

    def name_constants(
        self, names: Sequence[str]
    ) -> tuple[sympy.Expr, dict[int, str], dict[str, KSTTree]]:
        """Return the form with a symbol for each free number, their names, and each one's tree."""
        counter, unused_names = itertools.count(), _generate_names(names)
        free, name_by_index, parts = set(self.form.program.free.tolist()), {}, {}

        def convert_number(value: float) -> sympy.Expr:
            if (index := next(counter)) not in free:
                return to_exact_expression(float(value))
            edge = (
                self._build_lookup(self.values[index]) if index in self.values else constant(value)
            )
            name = name_by_index[index] = next(unused_names)
            parts[name] = KSTTree(get_terms(edge))
            return -sympy.Symbol(name) if index in self.negated else sympy.Symbol(name)

        def convert(edge: Edge) -> sympy.Expr:
            weight, *params = map(convert_number, (edge.weight, *edge.params))
            if not isinstance(edge.source, Node):
                return weight * edge.primitive.sympy(sympy.Symbol(names[edge.source]), params)
            join = sympy.Add if edge.source.op == SUM else sympy.Mul
            return weight * edge.primitive.sympy(join(*map(convert, edge.children)), params)

        return convert(self.form.root), name_by_index, parts

    def _build_lookup(self, row: np.ndarray) -> Edge:
        pairs = zip(self.indicators, row.tolist(), strict=True)
        return sum_of(*(indicator.weighted(value) for indicator, value in pairs))

    def _build_power(self, edge: Edge, exponents: np.ndarray) -> Edge:
        base = plain(edge.source)
        if len(Program(base).free):
            return build_power(base, self._build_lookup(exponents))
        # Unlike exp(p*log(x)), this has derivatives where x is 0. It repeats no free number.
        pairs = zip(self.indicators, exponents.tolist(), strict=True)
        return build_sum(*(build_product(g, edge.with_number(1, p, False)) for g, p in pairs))


def _generate_names(taken: Sequence[str]) -> Iterator[str]:
    suffixes = itertools.chain([""], map(str, itertools.count(2)))
    names = (letter + suffix for suffix in suffixes for letter in _CONSTANT_LETTERS)
    return (name for name in names if name not in taken)
