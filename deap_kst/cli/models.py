"""Loading of a saved model, and of its features from a data file."""

from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from deap_kst.cli.output import print_notes

if TYPE_CHECKING:
    import pandas as pd

    from deap_kst.estimators.base import FormulaModel
    from deap_kst.estimators.formulas import FittedFormulas
    from deap_kst.tables import Table
    from deap_kst.tables.encoding import Encoding

Model = TypeVar("Model", bound="FittedFormulas")


def load_model(path: Path, row: int | None = None) -> "FormulaModel":
    """Return a saved model, with another row of its front in use if one is given."""
    from deap_kst.estimators.loading import load

    return _select_row(load(path), row)


def load_model_formulas(path: Path, row: int | None = None) -> "FittedFormulas":
    """Like `load_model`, but without the estimator, whose libraries are slow to import."""
    from deap_kst.estimators.formulas import load_formulas

    return _select_row(load_formulas(path), row)


def _select_row(model: "Model", row: int | None) -> "Model":
    try:
        return model if row is None else model.select(row)
    except IndexError as error:
        raise click.BadParameter(str(error), param_hint="--row") from None


def get_table_encoding(model: "FittedFormulas") -> "Encoding":
    """Return how a file's columns give the model's features.

    A model fitted in Python reads the columns of its ``X``; by position if those had no names.
    """
    from deap_kst.text.names import make_unique_name

    encoder = model.encoder_
    target = make_unique_name("y", encoder.column_names)
    positions = None if hasattr(model, "feature_names_in_") else [*encoder.column_names, target]
    if layout := getattr(model, "table_layout_", None):
        target, positions = layout["target"], layout["positions"]
    return {"columns": encoder.to_records(), "target": target, "positions": positions}


def read_inputs(model: "FittedFormulas", table: "Table") -> tuple["pd.DataFrame", "pd.DataFrame"]:
    """Return the model's columns and features for each row of a table, and print the notes.

    Columns that the formulas do not read are NaN, and such features are 0. The other features are
    NaN in a row that cannot be encoded.
    """
    from deap_kst.tables.prediction import read_model_inputs

    names = model.names_
    used = sorted({feature for tree in model.trees_ for feature in tree.features})
    frame, X = read_model_inputs(table, get_table_encoding(model), [names[j] for j in used])
    print_notes(X.attrs["notes"])
    column_names = model.encoder_.column_names
    return frame.reindex(columns=column_names), X.reindex(columns=names, fill_value=0.0)
