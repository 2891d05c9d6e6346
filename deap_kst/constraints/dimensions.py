"""Dimensional analysis of a tree: whether it is consistent, and the units of its constants."""

import copy
from collections.abc import Sequence
from functools import cache

import numpy as np
import sympy

from deap_kst.constraints.units import format_unit, parse_unit, stack_exponents
from deap_kst.primitives import Primitive
from deap_kst.primitives.library import CONSTANT, POWER
from deap_kst.trees import KSTTree
from deap_kst.trees.algebra import HOMOGENEITY_DEGREES
from deap_kst.trees.edges import EXPONENT
from deap_kst.trees.program import FROM_PRODUCT

TOLERANCE = 1e-9


class DimensionConstraint:
    """A predicate: whether a tree is dimensionally consistent and has the target's dimension.

    :param units: each feature's unit, as text for Pint; ``""`` is dimensionless.
    :param dimensional_constants: whether free weights may have units.
    :ivar dimensions: the exponents of the base dimensions: a row per feature, then the target's.
    """

    def __init__(
        self, units: Sequence[str], target_unit: str, dimensional_constants: bool = False
    ) -> None:
        parsed = [parse_unit(text) for text in (*units, target_unit)]
        self.dimensional_constants = dimensional_constants
        self.dimension_names, self.dimensions = stack_exponents([u.dimensions for u in parsed])
        self._symbol_names, self._symbols = stack_exponents([u.symbols for u in parsed])

    def __call__(self, tree: KSTTree) -> bool:
        by_weights, by_variables = self.build_equations(tree)
        residuals = by_variables @ self.dimensions
        if by_weights.size:
            residuals -= by_weights @ np.linalg.lstsq(by_weights, residuals, TOLERANCE)[0]
        return bool((np.abs(residuals) < TOLERANCE).all())

    def with_dimensions(self, dimensions: np.ndarray) -> "DimensionConstraint":
        """Return the constraint for other features and another target, in base dimensions."""
        other = copy.copy(self)
        other.dimensions = other._symbols = dimensions
        other._symbol_names = self.dimension_names
        return other

    def format_dimension(self, exponents: np.ndarray) -> str:
        """Return a row such as those of ``dimensions`` as text."""
        return format_unit(self.dimension_names, exponents)

    def infer_constant_units(self, tree: KSTTree) -> list[str]:
        """Return the unit of each of a consistent tree's free numbers, in the program's order."""
        by_weights, by_variables = self.build_equations(tree)
        # Independent equations give each constant a unit in the user's own symbols.
        rows = select_independent_rows(by_weights)
        columns = select_independent_rows(by_weights[rows].T)
        exponents = np.zeros((len(tree.program.free), len(self._symbol_names)))
        if rows:
            square = by_weights[np.ix_(rows, columns)]
            exponents[columns] = np.linalg.solve(square, -by_variables[rows] @ self._symbols)
        return [format_unit(self._symbol_names, row) for row in exponents]

    def build_equations(self, tree: KSTTree) -> tuple[np.ndarray, np.ndarray]:
        """Return the matrices of ``A @ free_number_dimensions + B @ self.dimensions == 0``.

        An edge's dimension is a linear form in the free numbers' and the variables' dimensions.
        """
        program, variable_count = tree.index(), len(self.dimensions)
        free = program.free.tolist() if self.dimensional_constants else []
        basis = np.eye(variable_count + len(free))
        columns = {index: variable_count + k for k, index in enumerate(free)}
        equations, zero = [], np.zeros(len(basis))
        # The dimensions of each node's inputs. Zero has any dimension, so it is left out.
        inputs: list[list[np.ndarray]] = [[] for _ in range(len(program.edges) + 1)]
        for index, (source, parent, first, _) in reversed(list(enumerate(program.links.tolist()))):
            edge, operands = program.edges[index], inputs[index]
            if edge.primitive is CONSTANT:
                if edge.weight == 0 and first not in program.free:
                    continue
                argument = zero
            elif source >= 0:
                argument = basis[source]
            elif source == FROM_PRODUCT:
                argument = sum(operands, zero)
            elif not operands:
                continue
            else:
                argument = operands[0]
                equations += [operand - argument for operand in operands[1:]]
            degree = _get_homogeneity_degree(edge.primitive)
            # A fitted exponent of a quantity gives a unit that only a constant can balance.
            if edge.primitive is POWER and (edge.pinned & EXPONENT or free):
                degree = edge.params[0]
            if degree is None:
                equations.append(argument)
            weight = basis[columns[first]] if first in columns else zero
            inputs[parent].append(weight + (degree or 0.0) * argument)
        equations += [output - basis[variable_count - 1] for output in inputs[-1]]
        matrix = np.array(equations).reshape(-1, len(basis))
        return matrix[:, variable_count:], matrix[:, :variable_count]


@cache
def _get_homogeneity_degree(primitive: Primitive) -> float | None:
    """Return d if ``f(k*x) == k**d * f(x)`` for positive k. Otherwise x must be dimensionless."""
    return (
        0.0 if isinstance(primitive.expression, sympy.sign) else HOMOGENEITY_DEGREES.get(primitive)
    )


def select_independent_rows(matrix: np.ndarray) -> list[int]:
    """Return the indices of the rows that are independent of all earlier ones."""
    rows: list[int] = []
    for index in range(len(matrix) if matrix.size else 0):
        if np.linalg.matrix_rank(matrix[[*rows, index]], TOLERANCE) > len(rows):
            rows.append(index)
    return rows
