"""``deap-kst export``"""

from pathlib import Path

import click

from deap_kst.cli.models import load_model_formulas
from deap_kst.cli.options import INPUT_PATH, OUTPUT_PATH, row_option
from deap_kst.cli.output import check_output_path, write_result


@click.command()
@click.argument("model_file", metavar="MODEL", type=INPUT_PATH)
@click.option(
    "--to", "language", type=click.Choice(["sympy", "latex", "numpy", "c"]), required=True
)
@click.option("--digits", type=click.IntRange(1, 17), help="Minimum digits for SymPy or LaTeX.")
@click.option("--errors", is_flag=True, help="Give each constant its standard error, in LaTeX.")
@click.option("-o", "--output", type=OUTPUT_PATH, help="Write here, not to standard output.")
@row_option
def export(
    model_file: Path,
    language: str,
    digits: int | None,
    errors: bool,
    output: Path | None,
    row: int | None,
) -> None:
    """Write a saved model's formula in another language."""
    if digits is not None and language in ("numpy", "c"):
        raise click.UsageError("--digits is for sympy and latex: code is never rounded.")
    if errors and (language != "latex" or digits is not None):
        raise click.UsageError("--errors is for latex, and sets the digits itself.")
    check_output_path(output, model_file)

    from deap_kst.exports.latex import to_latex
    from deap_kst.exports.text import format_parsable

    model = load_model_formulas(model_file, row)
    if language in ("numpy", "c"):
        text = model.numpy_code() if language == "numpy" else model.c_code()
    else:
        printer = format_parsable if language == "sympy" else to_latex
        text = "".join(f"{each}\n" for each in model._format_formulas(printer, digits, errors))
    write_result(text, output)
