"""``deap-kst explain``"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from deap_kst.cli.models import get_table_encoding, load_model, read_inputs
from deap_kst.cli.options import INPUT_PATH, OUTPUT_PATH, add_file_options, row_option
from deap_kst.cli.output import check_output_path, print_notes

if TYPE_CHECKING:
    import pandas as pd

    from deap_kst.tables import Table


@click.command()
@click.argument("model_file", metavar="MODEL", type=INPUT_PATH)
@click.argument("file", type=INPUT_PATH)
@click.option("-o", "--output", type=OUTPUT_PATH, required=True, help="The page to write.")
@click.option(
    "--target",
    metavar="NAME|INDEX",
    help="The column of true values; by default the one that `fit` predicted, if FILE has it.",
)
@row_option
@add_file_options
def explain(
    model_file: Path,
    file: Path,
    output: Path,
    target: str | None,
    row: int | None,
    **file_options: Any,
) -> None:
    """Write an HTML page that explains a saved model on the rows of FILE.

    The page holds the formula, its fit, simpler formulas and plots, and works offline.
    """
    check_output_path(output, model_file, file)

    from deap_kst.explain.report.page import report
    from deap_kst.tables import read_table

    model, table = load_model(model_file, row), read_table(file, **file_options)
    frame, features = read_inputs(model, table)
    X = frame[features.notna().all(axis=1)]
    y, notes = None, []
    if (column := _find_target_column(model, table, target)) is not None:
        y = _read_target(model, table, column)[X.index].dropna()
        X = X.loc[y.index]
    elif _has_one_target(model):
        notes.append("The fit is not shown: name a column of true values with --target.")
    if dropped_count := len(table.frame) - len(X):
        notes.append(
            f"Left out {dropped_count:,} of {len(table.frame):,} rows, which lack a usable value."
        )
    print_notes(notes)
    if len(X) < 2:
        raise ValueError(f"A report needs at least 2 usable rows, and {file} has {len(X)}.")

    rows = X if hasattr(model, "feature_names_in_") else X.set_axis(range(X.shape[1]), axis=1)
    try:
        report(model, rows, y, path=output, title=f"{model_file.name} on {file.name}", notes=notes)
    except ImportError as error:
        raise click.ClickException(str(error)) from None
    print_notes([f"Wrote {output}."])


def _has_one_target(model: Any) -> bool:
    return hasattr(model, "classes_") or len(model.trees_) == 1


def _find_target_column(model: Any, table: "Table", requested: str | None) -> str | None:
    from deap_kst.text.names import match_name

    if not _has_one_target(model):
        if requested is not None:
            raise click.UsageError("--target is for a model with one output.")
        return None
    if requested is not None:
        return table.find(requested, "--target")
    encoding = get_table_encoding(model)
    if table.has_header:
        features = {column["name"] for column in encoding["columns"]}
        return match_name(encoding["target"], set(table.columns) - features)
    positions = encoding["positions"] or []
    has_all_columns = len(positions) == len(table.columns)
    return table.columns[positions.index(encoding["target"])] if has_all_columns else None


def _read_target(model: Any, table: "Table", column: str) -> "pd.Series":
    """Return a column as the model's values or classes, with NaN where a cell is neither."""
    from deap_kst.tables.cells import parse_labels, parse_numbers
    from deap_kst.text.messages import quote
    from deap_kst.text.names import match_name

    classes = {str(label): label for label in getattr(model, "classes_", ())}
    values, _ = parse_numbers(table.frame[column], table.decimal)
    texts = parse_labels(table.frame[column], kept_markers=classes)
    found = sorted(texts.dropna().unique())
    if hasattr(model, "classes_"):
        by_text = texts.map({text: classes.get(match_name(text, classes) or "") for text in found})
        y = by_text.combine_first(values.map({label: label for label in classes.values()}))
    elif values.isna().all() and len(found) == 2:
        y = texts.map({found[0]: 0.0, found[1]: 1.0})  # as `fit` reads two categories
    else:
        y = values
    if y.isna().all():
        expected = "none of the model's classes" if hasattr(model, "classes_") else "no numbers"
        raise ValueError(
            f"The target {quote(column)} holds {expected}. Name another with --target."
        )
    return y.rename(column)
