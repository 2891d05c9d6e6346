"""``deap-kst predict``"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from deap_kst.cli.models import load_model_formulas, read_inputs
from deap_kst.cli.options import INPUT_PATH, OUTPUT_PATH, add_file_options, row_option
from deap_kst.cli.output import check_output_path, escape_cell, print_notes, write_result

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd


@click.command()
@click.argument("model_file", metavar="MODEL", type=INPUT_PATH)
@click.argument("file", type=INPUT_PATH)
@click.option("-o", "--output", type=OUTPUT_PATH, help="Write here, not to standard output.")
@click.option(
    "--interval",
    "coverage",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="COVERAGE",
    help="Add bounds of this coverage, such as 0.9, and mark rows outside the training range.",
)
@row_option
@add_file_options
def predict(
    model_file: Path,
    file: Path,
    output: Path | None,
    coverage: float | None,
    row: int | None,
    **file_options: Any,
) -> None:
    """Apply a saved model to FILE.

    Prints CSV, with a line for each of the file's rows. Columns are matched by name. A row gets NaN
    if the formula is undefined there, or it has a category or a missing value unseen in training.
    """
    check_output_path(output, model_file, file)

    from deap_kst.tables import read_table

    model = load_model_formulas(model_file, row)
    if coverage is not None and hasattr(model, "classes_"):
        raise click.UsageError("--interval is for regression. A classifier gives probabilities.")
    _, X = read_inputs(model, read_table(file, **file_options))
    predictions = _compute_predictions(model, X.dropna()).reindex(X.index)
    is_outside = model._find_extrapolated_rows(X.to_numpy())
    if is_outside.any():
        print_notes(
            [f"A feature is outside its training range in {_describe_rows(X, is_outside)}."]
        )
    if coverage is not None:
        predictions = _add_bounds(predictions, model, X.dropna(), coverage)
        predictions["outside_training_range"] = is_outside.astype(int)
    write_result(predictions.to_csv(index=False, na_rep="NaN", lineterminator="\n"), output)


def _describe_rows(X: "pd.DataFrame", mask: "np.ndarray") -> str:
    from deap_kst.text.messages import format_count

    rows = X.index[mask]
    return f"{format_count(len(rows), 'row')}, first data row {rows[0] + 1}"


def _add_bounds(
    predictions: "pd.DataFrame", model: Any, X: "pd.DataFrame", coverage: float
) -> "pd.DataFrame":
    """Return the predictions and each one's bounds. ``X`` has the rows that can be encoded."""
    import pandas as pd

    names = [
        name.replace("prediction", side) for name in predictions for side in ("lower", "upper")
    ]
    bounds = model._compute_intervals(X.to_numpy(), coverage).reshape(len(X), len(names))
    return predictions.join(pd.DataFrame(bounds, X.index, names))


def _compute_predictions(model: Any, X: "pd.DataFrame") -> "pd.DataFrame":
    """Return the predictions for each row of ``X`` at which the formulas are defined."""
    import numpy as np
    import pandas as pd

    from deap_kst.estimators.formulas import compute_probabilities

    values = np.column_stack([tree.predict(X) for tree in model.trees_])
    is_defined = np.isfinite(values).all(axis=1)
    if not is_defined.all():
        print_notes([f"The formula is undefined in {_describe_rows(X, ~is_defined)}."])
    if not hasattr(model, "classes_"):
        names = [f"prediction_{k}" for k in range(values.shape[1])]
        values[~np.isfinite(values)] = np.nan
        return pd.DataFrame(values, X.index, names if len(names) > 1 else ["prediction"])

    probabilities = compute_probabilities(values[is_defined])
    predictions = pd.DataFrame(
        probabilities, X.index[is_defined], [f"probability_{label}" for label in model.classes_]
    )
    labels = np.array([escape_cell(label) for label in model.classes_.tolist()], dtype=object)
    predictions.insert(0, "prediction", labels[probabilities.argmax(axis=1)])
    return predictions
