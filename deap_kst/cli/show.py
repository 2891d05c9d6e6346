"""``deap-kst show``"""

import math
from pathlib import Path

import click

from deap_kst.cli.models import load_model_formulas
from deap_kst.cli.options import INPUT_PATH


@click.command()
@click.argument("model_file", metavar="MODEL", type=INPUT_PATH)
@click.option("--digits", type=click.IntRange(1, 17), default=4, help="Minimum significant digits.")
def show(model_file: Path, digits: int) -> None:
    """List a saved model's formulas, simplest first.

    A star marks the one in use. Other commands take another with --row. If it has many terms,
    they follow, one a line. Then come its constants.

    The losses are those of the noise model in use. Without held-out rows, the second one is the
    leave-one-out loss.
    """
    from deap_kst.exports.text import readable

    model = load_model_formulas(model_file)
    front = model.front_
    candidates = [candidate for each in model.fronts_ for candidate in each.candidates]
    score_name = "held-out loss" if "held_out_loss" in front else "leave-one-out"
    scores = front.get("held_out_loss")
    if scores is None:
        scores = [each.uncertainty and each.uncertainty.leave_one_out_loss for each in candidates]
    headers = f"row {'output ' * ('output' in front)}size training loss {score_name} support"
    headers += " fidelity" * ("fidelity" in front)
    click.echo(f"  {headers}  formula, to at least {digits} digits")
    for row, candidate, score in zip(front.itertuples(), candidates, scores, strict=True):
        output = f"{row.output:6} " if "output" in front else ""
        cells = f"{row.Index:3} {output}{row.size:4} {row.loss:13.4g} "
        cells += f"{math.nan if score is None else score:13.4g} {row.support:7.3f}"
        cells += f" {row.fidelity:8.4g}" if "fidelity" in front else ""
        formula = model._build_display(candidate.tree).format_formula(readable, digits)
        formula = row.form if "form" in front else formula
        click.echo(f"{'*' if row.chosen else ' '} {cells}  {formula}")
    # The table has numbers in place of the names of a given formula's or a template's constants.
    has_names = any(each.named_constants or each.decomposition for each in candidates)
    if has_names or len(model.terms_) > 2 * len(model.fronts_):
        click.echo(f"\n{model}")
    if any(each.uncertainty for each in candidates) and len(constants := model.constants_):
        click.echo("\nThe constants of the formula in use, with 90% intervals:")
        click.echo(
            constants.to_string(index_names=False, float_format=f"{{:.{digits + 2}g}}".format)
        )
