"""Translation of a method's formula into the names of the problem's columns."""

import numpy as np
import pandas as pd
import sympy

from baselines.formulas import evaluate_formula, parse_foreign_formula

_POSITIONAL_PREFIXES = ("x", "X", "x_", "X_")
_COMPARED_ROW_COUNT = 100


def read_formula(formula: object, X: pd.DataFrame, predictions: np.ndarray) -> sympy.Expr:
    """Return a method's SymPy expression or string as an expression in X's column names.

    A formula may name columns, or their positions from 0 or from 1 (x0, X1, x_2). Where several
    readings are possible, the one closest to the method's ``predictions`` on X is taken.
    """
    columns = [sympy.Symbol(name) for name in X.columns]
    mappings = [dict(zip(X.columns, columns, strict=True))]
    for origin in (0, 1):
        positions = enumerate(columns, start=origin)
        mappings.append({f"{p}{i}": x for i, x in positions for p in _POSITIONAL_PREFIXES})
    if isinstance(formula, str):
        formula = parse_foreign_formula(formula, set().union(*mappings))
    expression = sympy.sympify(formula, strict=True)
    symbols = expression.free_symbols
    readings = dict.fromkeys(
        expression.xreplace({symbol: mapping[symbol.name] for symbol in symbols})
        for mapping in mappings
        if all(symbol.name in mapping for symbol in symbols)
    )
    if not readings:
        raise ValueError(
            f"the formula's variables {sorted(map(str, symbols))} are neither all columns "
            f"of {list(X.columns)} nor all positions such as x0"
        )
    if len(readings) == 1:
        return next(iter(readings))

    def compute_distance(reading: sympy.Expr) -> float:
        rows = X.to_numpy(float)[:_COMPARED_ROW_COUNT]
        errors = np.abs(evaluate_formula(reading, columns, rows) - predictions[: len(rows)])
        return float(np.median(np.nan_to_num(errors, nan=np.inf)))

    return min(readings, key=compute_distance)
