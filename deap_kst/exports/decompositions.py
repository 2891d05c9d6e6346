"""Show a formula as a form with named parts: constants per group, or a template's unknowns."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import sympy

from deap_kst.exports.numbers import MAX_DIGITS, Digits, format_float
from deap_kst.exports.text import format_name, readable
from deap_kst.model_selection.front import Decomposition
from deap_kst.preprocessing.encoding import TableEncoder
from deap_kst.preprocessing.encoding.columns import IndicatorColumn


def tabulate_constants(decomposition: Decomposition, encoder: TableEncoder) -> pd.DataFrame:
    """Return each constant's value in each group; in one row, ``all``, if all are shared."""
    trees = decomposition.parts
    columns = encoder.get_column_indices(j for tree in trees.values() for j in tree.features)
    X, index = np.zeros((1, len(encoder.feature_names))), pd.Index(["all"])
    if columns and isinstance(column := encoder.columns[columns[0]], IndicatorColumn):
        labels = [*column.categories, *[""] * bool(column.missing_indicator)]
        X, index = X.repeat(len(labels), axis=0), pd.Index(labels, name=column.name)
        X[:, encoder.feature_groups[columns[0]]] = np.transpose(column.encode(pd.Series(labels)))
    return pd.DataFrame({name: tree.predict(X) for name, tree in trees.items()}, index)


def format_decomposition(
    quantity: str, decomposition: Decomposition, encoder: TableEncoder, digits: Digits
) -> str:
    """Return ``quantity = form``, a line for each part, and a table of those that vary by group."""
    lines, varying = [f"{quantity} = {decomposition.form}"], []
    # SymPy may merge a part's constant with others. It then gets the most digits that any needs.
    by_value = digits if isinstance(digits, Mapping) else {}
    max_digits = max(by_value.values(), default=None) if isinstance(digits, Mapping) else digits
    for name, tree in decomposition.parts.items():
        if decomposition.is_grouped and tree.features:
            varying.append(name)
        else:
            formula = tree.sympy(encoder.feature_names)
            counts = dict.fromkeys(map(abs, formula.atoms(sympy.Float)), max_digits or MAX_DIGITS)
            text = readable(formula, {**counts, **by_value} if by_value else max_digits)
            lines.append(f"  {name} = {text}")
    if varying:
        table = tabulate_constants(decomposition, encoder)[varying]
        rows = [[format_name(str(table.index.name)), *varying]]
        for label, values in zip(table.index, table.to_numpy().tolist(), strict=True):
            cells = (format_float(sympy.Float(value), max_digits) for value in values)
            rows.append([(label or "(missing)") if label.isprintable() else repr(label), *cells])
        lines += _align_columns(rows)
    return "\n".join(lines)


def _align_columns(rows: Sequence[Sequence[str]]) -> list[str]:
    first_width, *widths = (max(map(len, cells)) for cells in zip(*rows, strict=True))
    return [
        "  ".join(["", label.ljust(first_width), *map(str.rjust, cells, widths)])
        for label, *cells in rows
    ]
