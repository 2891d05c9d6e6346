"""Local explanations from a formula's derivatives."""

from collections.abc import Hashable
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import sympy
from numpy.typing import ArrayLike

from deap_kst.estimators.base import FormulaModel
from deap_kst.explain.arguments import get_tree, label_rows, validate_rows
from deap_kst.trees.derivatives import compute_gradient, compute_hessian


def sensitivities(
    model: FormulaModel, X: ArrayLike, reference: ArrayLike | None = None, output: Hashable = None
) -> pd.DataFrame:
    """Return the gradient per standard deviation of each feature, which ranks them in any units.

    :param reference: the rows from which standard deviations are computed; by default ``X``.
    """
    rows = validate_rows(model, X)
    reference_rows = rows if reference is None else validate_rows(model, reference)
    if len(reference_rows) < 2:
        raise ValueError("standard deviations need at least 2 rows: pass more rows as reference=")
    gradient = compute_gradient(get_tree(model, output), rows)
    return label_rows(X, gradient * np.nanstd(reference_rows, axis=0), model.names_)


def taylor(
    model: FormulaModel, point: ArrayLike, order: int = 2, output: Hashable = None
) -> sympy.Expr:
    """Return the formula's Taylor polynomial of order 1 or 2 about one row."""
    if order not in (1, 2):
        raise ValueError(f"order must be 1 or 2, not {order!r}")
    tree, row = get_tree(model, output), validate_rows(model, point)
    if len(row) != 1:
        raise ValueError(f"point must be one row, but has {len(row)} rows")
    offsets = [
        sympy.Symbol(name) - coordinate
        for name, coordinate in zip(model.names_, row[0], strict=True)
    ]
    first_derivatives = compute_gradient(tree, row)[0]
    terms = [(tree.predict(row)[0], sympy.S.One), *zip(first_derivatives, offsets, strict=True)]
    if order == 2:
        second_derivatives = compute_hessian(tree, row)[0]
        for i, j in combinations_with_replacement(tree.features, 2):
            terms.append((second_derivatives[i, j] / (1 + (i == j)), offsets[i] * offsets[j]))
    if not np.isfinite([coefficient for coefficient, _ in terms]).all():
        raise ValueError("the formula, or one of its derivatives, is undefined at this row")
    # SymPy would otherwise distribute c*(x - a), which hides the expansion point.
    with sympy.core.parameters.distribute(False):
        return sympy.Add(*(float(c) * monomial for c, monomial in terms if c))
