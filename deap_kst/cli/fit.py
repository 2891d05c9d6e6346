"""``deap-kst fit``"""

import json
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from deap_kst.cli.constraints import add_constraint_options
from deap_kst.cli.options import INPUT_PATH, OUTPUT_PATH, add_file_options
from deap_kst.cli.output import check_output_path, print_notes

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

# R² is undefined on one row, and a smaller table needs all its rows for training.
_MIN_TEST_ROW_COUNT = 2
_MIN_SPLIT_ROW_COUNT = 10
_INTERRUPTED_STATUS = 130
# Each option that names a column, and the argument of ``fit`` that receives its values.
_COLUMN_OPTIONS = {"weights": "sample_weight", "sigma": "sigma"}


@click.command()
@click.argument("file", type=INPUT_PATH)
@click.option("--target", metavar="NAME|INDEX", help="The column to predict; by default the last.")
@click.option("--drop", metavar="NAME|INDEX", multiple=True, help="A column to leave out.")
@click.option(
    "--categorical", metavar="NAME|INDEX", multiple=True, help="A column of numbers that are codes."
)
@click.option("--weights", metavar="NAME|INDEX", help="The column of the rows' weights.")
@click.option("--sigma", metavar="NAME|INDEX", help="The column of the target's known errors.")
@click.option("-o", "--output", type=OUTPUT_PATH, help="Save the model here, as JSON.")
@click.option(
    "--max-time",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    help="Search for this long. Without it, the same seed gives the same formula.",
)
@click.option("--rounds", "n_rounds", type=click.IntRange(1), help="Or for this many rounds.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="For split and search.")
@click.option(
    "--test-size",
    type=click.FloatRange(0, 1, max_open=True),
    default=0.2,
    help="The fraction of rows held out for the score.",
)
@click.option(
    "--loss",
    metavar="NAME",
    help="The noise model: auto (the default), squared, multiplicative, mixed, heavy_tailed, "
    "poisson, absolute, huber or relative.",
)
@click.option("--max-complexity", type=int, help="About the most symbols and numbers in a formula.")
@click.option("--parsimony", type=float, help="Above 1 prefers shorter formulas; below, longer.")
@click.option("--primitives", metavar="NAMES", help="The functions to use, such as power,exp,log.")
@click.option(
    "--initial-formula",
    "initial_formulas",
    metavar="FORMULA",
    multiple=True,
    callback=lambda _context, _option, formulas: list(formulas) or None,
    help="A formula to start from, such as a*exp(-b/T). Repeat it for more.",
)
@click.option("--template", metavar="FORM", help="The outer form, such as m*g*f(h, v) + c.")
@click.option(
    "--group-by", metavar="NAME|INDEX", help="A column of groups, whose constants may differ."
)
@click.option(
    "--formula", metavar="FORMULA", help="Fit only this one, such as V*S/(K+S), with no search."
)
@click.option(
    "--initial",
    "initial_values",
    metavar="NAME=VALUE",
    multiple=True,
    help="An estimate of a constant of --formula. None are needed.",
)
@add_constraint_options
@click.option("--jobs", "n_jobs", type=int, default=1, help="Worker processes; -1 is one a core.")
@click.option(
    "--checkpoint",
    type=OUTPUT_PATH,
    help="Keep the search in this file. If it is killed, the same command resumes it.",
)
@click.option("--digits", type=click.IntRange(1, 17), help="Minimum significant digits.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
@add_file_options
def fit(
    file: Path,
    target: str | None,
    drop: tuple[str, ...],
    categorical: tuple[str, ...],
    output: Path | None,
    seed: int,
    test_size: float,
    digits: int | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Find a formula for one column of FILE from the others.

    FILE is CSV or other delimited text, an Excel workbook, or Parquet. Indices count from 0.
    Ctrl-C ends the search early, and keeps the best formula so far.
    """
    check_output_path(output, file, options["checkpoint"])

    from deap_kst.cli.progress import show_progress
    from deap_kst.cli.summary import build_summary, format_summary, record_held_out_losses
    from deap_kst.tables import read_table, training_data
    from deap_kst.text.messages import format_count, quote

    model = _create_estimator(seed, options)
    columns = {name: options.pop(name) for name in _COLUMN_OPTIONS}
    table = read_table(file, **options)
    if getattr(model, "group_by", None) is not None:
        model.group_by = table.find(model.group_by, "--group-by")
        categorical += (model.group_by,)
    data = training_data(
        table,
        target,
        drop,
        categorical=categorical,
        auxiliary={name: column for name, column in columns.items() if column is not None},
    )
    is_test = _select_test_rows(data.frame, test_size, seed)
    if test_size and len(data.y) < _MIN_SPLIT_ROW_COUNT:
        data.notes.append(f"No rows are held out: that needs {_MIN_SPLIT_ROW_COUNT}.")
    size = f"{format_count(len(data.y), 'row')} and {format_count(data.X.shape[1], 'feature')}"
    print_notes([*data.notes, f"Predicting {quote(str(data.y.name))} from {size}."])

    arguments = {_COLUMN_OPTIONS[name]: values[~is_test] for name, values in data.auxiliary.items()}
    with show_progress() as callback, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The fit was interrupted")
        model.set_params(callback=callback).fit(data.frame[~is_test], data.y[~is_test], **arguments)
    if model.interrupted_:
        print_notes(["Interrupted: this is the best formula so far."])
    model.table_layout_ = {
        "target": data.encoding["target"],
        "positions": data.encoding["positions"],
    }
    try:
        if is_test.any():
            record_held_out_losses(model, data, is_test)
        if output is not None:
            model.save(output)
            print_notes([f"Saved the model in {output}."])
    finally:  # print the formula even if saving fails
        summary = build_summary(model, data, is_test)
        click.echo(json.dumps(summary) if as_json else format_summary(summary, model, digits))
    if model.interrupted_:
        raise SystemExit(_INTERRUPTED_STATUS)


def _create_estimator(seed: int, options: dict[str, Any]) -> Any:
    """Return the estimator that ``options`` describe, and remove its options from them."""
    from deap_kst.estimators.given_formula import FormulaRegressor
    from deap_kst.estimators.regressor import KSTRegressor

    formula, assignments = options.pop("formula"), options.pop("initial_values")
    parameters, context = _pop_estimator_parameters(options), click.get_current_context()
    if formula is None:
        if assignments:
            raise click.UsageError("--initial needs --formula.")
        return KSTRegressor(random_state=seed, **parameters)
    model = FormulaRegressor(formula=formula, initial=_parse_assignments(assignments) or None)
    search_names = parameters.keys() - model.get_params().keys()
    for option in context.command.params:
        source = context.get_parameter_source(option.name or "")
        if option.name in search_names and source is not click.core.ParameterSource.DEFAULT:
            raise click.UsageError(f"{option.opts[0]} is for a search, and --formula runs none.")
    return model.set_params(**{name: parameters[name] for name in parameters.keys() - search_names})


def _parse_assignments(assignments: tuple[str, ...]) -> dict[str, float]:
    values = {}
    for assignment in assignments:
        name, _, value = assignment.partition("=")
        try:
            values[name.strip()] = float(value)
        except ValueError:
            message = f"{assignment!r} is not NAME=VALUE, such as K=0.1."
            raise click.BadParameter(message, param_hint="--initial") from None
    return values


def _pop_estimator_parameters(options: dict[str, Any]) -> dict[str, Any]:
    """Move the estimator's parameters out of ``options``, which leaves those for the file."""
    from deap_kst.estimators.parameters import check_parameters
    from deap_kst.estimators.regressor import KSTRegressor
    from deap_kst.primitives.sets import NAMED_SETS

    parameters = {name: options.pop(name) for name in options.keys() & KSTRegressor().get_params()}
    if parameters["max_time"] is not None and parameters["n_rounds"] is not None:
        raise click.UsageError("Give either --max-time or --rounds.")
    if (primitives := parameters["primitives"]) is not None and primitives not in NAMED_SETS:
        parameters["primitives"] = [name.strip() for name in primitives.split(",")]
    given = {name: value for name, value in parameters.items() if value is not None}
    for option in click.get_current_context().command.params:
        if option.name in given:
            try:
                check_parameters(KSTRegressor(**{option.name: given[option.name]}))
            except ValueError as error:
                reason = str(error).rpartition("KSTRegressor ")[2]
                raise click.BadParameter(reason, param=option) from None
    return given


def _select_test_rows(frame: "pd.DataFrame", test_size: float, seed: int) -> "np.ndarray":
    """Return a mask of the held-out rows. A row of every category stays in training."""
    import numpy as np
    from sklearn.model_selection import train_test_split

    from deap_kst.preprocessing.encoding import find_representative_rows

    if not 0 <= test_size < 1:  # click's range accepts NaN
        message = f"{test_size} is not a fraction of the rows."
        raise click.BadParameter(message, param_hint="--test-size")
    row_count = len(frame)
    is_test = np.zeros(row_count, dtype=bool)
    if test_size and row_count >= _MIN_SPLIT_ROW_COUNT:
        test_count = min(max(round(test_size * row_count), _MIN_TEST_ROW_COUNT), row_count - 2)
        _, indices = train_test_split(np.arange(row_count), test_size=test_count, random_state=seed)
        is_test[indices] = True
        is_test[find_representative_rows(frame, np.argsort(is_test, kind="stable"))] = False
        is_test &= is_test.sum() >= _MIN_TEST_ROW_COUNT
    return is_test
