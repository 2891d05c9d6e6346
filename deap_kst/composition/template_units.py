"""The physical dimensions that a template requires of its unknown functions."""

import numpy as np

from deap_kst.composition.template import Template, UnknownFunction
from deap_kst.constraints.dimensions import (
    TOLERANCE,
    DimensionConstraint,
    select_independent_rows,
)
from deap_kst.trees import Edge, KSTTree
from deap_kst.trees.ties import build_tie_matrix


def infer_function_constraints(
    template: Template, constraint: DimensionConstraint
) -> list[DimensionConstraint]:
    """Return each function's constraint on trees of its arguments, or raise ``ValueError``.

    Where functions can exchange a factor, as in ``f(x)*g(x, z)``, the first takes what it can.
    """
    features, target = constraint.dimensions[:-1], constraint.dimensions[-1]
    arguments = [
        np.array([_infer_dimension(edge, function, constraint) for edge in function.arguments])
        for function in template.functions
    ]
    placeholders = np.zeros((len(arguments), len(target)))
    outer = constraint.with_dimensions(np.vstack([features, placeholders, target]))
    by_weights, by_variables = outer.build_equations(template.outer)
    # A function has the dimension of a monomial of its arguments, unless constants supply others.
    identity = np.eye(len(target))
    spans = [identity if constraint.dimensional_constants else each for each in arguments]
    unknowns = [(by_variables[:, len(features) + k], span) for k, span in enumerate(spans)]
    if constraint.dimensional_constants:
        ties = build_tie_matrix(template.outer, list(template.constant_indices.values()))
        unknowns += [(column, identity) for column in (by_weights @ ties).T]
    columns = np.vstack([np.kron(column, span) for column, span in unknowns])
    exponents = _solve_equations(columns, -(by_variables @ outer.dimensions).ravel())
    if exponents is None:
        advice = "" if constraint.dimensional_constants else ", or set dimensional_constants=True"
        raise ValueError(
            f"The units are inconsistent: no functions give template={template.text!r:.80} the "
            f"dimension {constraint.format_dimension(target)} of target_unit. The arguments have "
            f"{_describe_arguments(template, arguments, constraint)}. Change the template{advice}"
        )
    slices = np.split(exponents, np.cumsum([len(span) for span in spans]))
    return [
        constraint.with_dimensions(np.vstack([dimensions, powers @ span]))
        for dimensions, span, powers in zip(arguments, spans, slices, strict=False)
    ]


def _infer_dimension(
    argument: Edge, function: UnknownFunction, constraint: DimensionConstraint
) -> np.ndarray:
    """Return the dimension of an argument. It has no fitted constants."""
    by_variables = constraint.build_equations(KSTTree([argument]))[1]
    known = by_variables[:, :-1] @ constraint.dimensions[:-1]
    columns = np.kron(by_variables[:, -1], np.eye(known.shape[1]))
    if (dimension := _solve_equations(columns, -known.ravel())) is None:
        raise ValueError(f"The units are inconsistent within an argument of {function.text:.80}")
    return dimension


def _solve_equations(columns: np.ndarray, goal: np.ndarray) -> np.ndarray | None:
    """Return coefficients with which the first independent rows of ``columns`` sum to ``goal``."""
    solution, indices = np.zeros(len(columns)), select_independent_rows(columns)
    if indices:
        solution[indices] = np.linalg.lstsq(columns[indices].T, goal)[0]
    return solution if (np.abs(solution @ columns - goal) < TOLERANCE).all() else None


def _describe_arguments(
    template: Template, arguments: list[np.ndarray], constraint: DimensionConstraint
) -> str:
    return "; ".join(
        f"{', '.join(map(constraint.format_dimension, rows))} in {function.text:.80}"
        for function, rows in zip(template.functions, arguments, strict=True)
    )
