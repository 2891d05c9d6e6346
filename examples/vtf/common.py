"""The options, report and figure that the examples share."""

from collections.abc import Callable
from pathlib import Path

import click
import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from vtf import VarianceTolerance, plots

SCORES = ["rank", "vtf", "rvtw", "contribution"]

data_option = click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    envvar="DEAP_KST_DATA",
    show_envvar=True,
    required=True,
    help="The directory with regression/ and vtf/.",
)


def create_command(main: Callable) -> click.Command:
    """Make a command of a function that takes `full` and `output`."""
    full = click.option("--full", is_flag=True, help="Run at the paper's size.")
    output = click.option(
        "--output",
        type=click.Path(file_okay=False, path_type=Path),
        default=".",
        help="The directory for the figure.",
    )
    return click.command()(full(output(main)))


def print_report(result: VarianceTolerance, top: int = 12) -> None:
    runs = result.runs_
    print(
        f"{runs['arrived'].sum()} of {len(runs)} masks arrived, after a median of "
        f"{runs['steps'].median():.0f} steps; stability {result.stability_:.3f}.\n"
        f"Kept {result.selected_.sum()} of {len(result.selected_)} features; {result.loss_} "
        f"{result.base_loss_:.4g} with all, {result.base_loss_ + result.selection_excess_:.4g} "
        "with these."
    )
    print(result.table_.head(top).to_string(float_format="{:.3g}".format))


def plot_score_panels(result: VarianceTolerance, top: int = 15) -> Figure:
    """The ranking, the masks and the paper's three scores."""
    figure = plt.figure(figsize=(12, 7), layout="constrained")
    upper, lower = figure.subfigures(2)
    ranking_ax, masks_ax = upper.subplots(1, 2)
    plots.masks(result, top, masks_ax)
    for score, ax in zip(SCORES, [ranking_ax, *lower.subplots(1, 3)], strict=True):
        plots.ranking(result, score, top, ax)
    return figure


def save_figure(figure: Figure, output: Path, name: str) -> None:
    output.mkdir(parents=True, exist_ok=True)
    path = output / f"vtf-{name}.png"
    figure.savefig(path, dpi=80)
    print(f"Wrote {path}")
