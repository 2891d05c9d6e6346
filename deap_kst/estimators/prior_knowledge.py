"""The hyperparameters that state prior knowledge, and their conversion into constraints."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Annotated, Any, cast

import numpy as np
import pandas as pd

from deap_kst.constraints.dimensions import TOLERANCE, DimensionConstraint
from deap_kst.constraints.interval_programs import compile_primitive
from deap_kst.constraints.limits import Predicate
from deap_kst.constraints.shape import Bounds, ShapeConstraint, resolve_bounds
from deap_kst.constraints.structure import StructureConstraint
from deap_kst.estimators.base import FormulaModel
from deap_kst.estimators.parameters import BOOLEAN, COUNT, Constraint, allow_integers, allow_types
from deap_kst.primitives import PrimitiveSet
from deap_kst.text.messages import format_list
from deap_kst.trees import KSTTree
from deap_kst.trees.edges import constant


def _is_bounds(value: Any) -> bool:
    if not isinstance(value, list | tuple) or len(value) != 2:
        return False
    if not all(end is None or isinstance(end, Real) for end in value):
        return False
    low, high = resolve_bounds((value[0], value[1]))
    return low <= high and low < math.inf and high > -math.inf


def _allow_mappings(values: str, accepts: Callable[[Any], bool]) -> Constraint:
    return Constraint(
        f"a dict from column names or indices to {values}",
        lambda value: isinstance(value, Mapping) and all(map(accepts, value.values())),
    )


_BOUNDS = Constraint("a pair (low, high) with low <= high, where an open end is None", _is_bounds)
_SIGNS = _allow_mappings("1, -1 or 0", lambda v: isinstance(v, Real) and v in (-1, 0, 1))
_UNITS = _allow_mappings("strings", lambda v: isinstance(v, str))


@dataclass(kw_only=True, eq=False, repr=False)
class EstimatorWithUnits(FormulaModel):
    """An estimator that can be given physical units. ``KSTRegressor`` describes the parameters."""

    units: Annotated[Mapping[Any, str] | None, _UNITS] = None
    target_unit: Annotated[str | None, allow_types("a string", str)] = None
    dimensional_constants: Annotated[bool, BOOLEAN] = False

    @property
    def constant_units_(self) -> pd.DataFrame:
        """The ``value`` and ``unit`` of each fitted constant in use, after a fit with ``units``."""
        trees, constraint = self.trees_, self._build_dimension_constraint()
        if constraint is None:
            raise AttributeError("constant_units_ needs a fit with units")
        rows = [
            (output, *pair)
            for output, tree in enumerate(trees)
            for pair in zip(
                tree.numbers[tree.program.free], constraint.infer_constant_units(tree), strict=True
            )
        ]
        # A constant that occurs twice has two numbers in the tree.
        table = pd.DataFrame(list(dict.fromkeys(rows)), columns=["output", "value", "unit"])
        return table.iloc[:, int(len(trees) == 1) :]

    def _build_dimension_constraint(self) -> DimensionConstraint | None:
        if self.units is None and self.target_unit is None:
            return None
        is_classifier, names = hasattr(self, "classes_"), self._get_feature_names()
        if self.target_unit is None and not is_classifier:
            raise ValueError("units needs target_unit. Pass '' if the target is dimensionless")
        given = self._resolve_feature_keys("units")
        units, target_unit = [given.get(j, "") for j in range(len(names))], self.target_unit or ""
        constraint = DimensionConstraint(units, target_unit, self.dimensional_constants)
        features, target = constraint.dimensions[:-1], constraint.dimensions[-1]
        if is_classifier and target.any():
            raise ValueError(f"log-odds are dimensionless, but target_unit is {target_unit!r}")
        if target.any() and not self.dimensional_constants:
            residual = target - features.T @ np.linalg.lstsq(features.T, target)[0]
            if np.abs(residual).max() > TOLERANCE:
                listed = format_list(f"{names[j]}: {unit}" for j, unit in given.items())
                raise ValueError(
                    f"The units are inconsistent: no product of powers of the features "
                    f"({listed or 'all dimensionless'}) has the dimension of target_unit="
                    f"{target_unit!r}, which is {constraint.format_dimension(target)}. "
                    "Add the missing quantity as a column, or set dimensional_constants=True"
                )
        return constraint

    def _resolve_feature_keys(self, parameter: str) -> dict[int, Any]:
        """Return a mapping hyperparameter with feature indices as its keys."""
        names, columns, resolved = self._get_feature_names(), self._get_column_names(), {}
        for key, value in (getattr(self, parameter) or {}).items():
            is_index = isinstance(key, Integral) and 0 <= int(key) < len(columns)
            name = columns[int(key)] if is_index else key
            if name not in names:
                reason = "is not numeric" if name in columns else "is not a column"
                raise ValueError(
                    f"{parameter} has the key {key!r:.60}, which {reason}. The features are "
                    f"{format_list(names)}"
                )
            if names.index(name) in resolved:
                raise ValueError(f"{parameter} has two keys for the column {name!r}")
            resolved[names.index(name)] = value
        return resolved


@dataclass(kw_only=True, eq=False, repr=False)
class ConstrainedEstimator(EstimatorWithUnits):
    """An estimator whose formulas obey constraints. ``KSTRegressor`` describes the parameters."""

    max_nesting: Annotated[int | None, allow_integers(0)] = None
    max_constants: Annotated[int | None, COUNT] = None
    exponent_range: Annotated[Bounds | None, _BOUNDS] = None
    monotonic: Annotated[Mapping[Any, int] | None, _SIGNS] = None
    output_range: Annotated[Bounds | None, _BOUNDS] = None

    # Set on the copy that searches for one part of a template or for the groups' form.
    _part_constraints = cast(Sequence[Predicate], ())

    def _build_constraints(self, pset: PrimitiveSet, X: np.ndarray) -> tuple[Predicate, ...]:
        """Return the predicates on trees in the user's units, cheapest first."""
        structure = StructureConstraint(self.max_nesting, self.max_constants, self.exponent_range)
        constraints = [
            None if structure == StructureConstraint() else structure,
            self._build_dimension_constraint(),
            self._build_shape_constraint(X, pset),
            *self._part_constraints,
        ]
        return tuple(each for each in constraints if each is not None)

    def _build_shape_constraint(self, X: np.ndarray, pset: PrimitiveSet) -> ShapeConstraint | None:
        signs = self._resolve_feature_keys("monotonic")
        if not any(signs.values()) and self.output_range is None:
            return None
        if any(signs.values()) and len(getattr(self, "classes_", ())) > 2:
            raise ValueError("monotonic needs two classes: it applies to the second's log-odds")
        for primitive in pset:
            compile_primitive(primitive)
        constraint = ShapeConstraint(X, signs, self.output_range)
        constraint(KSTTree([constant(1.0)]))  # compiles the kernel
        return constraint
