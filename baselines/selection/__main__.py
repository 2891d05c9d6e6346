"""The command line: ``python -m baselines.selection``."""

from pathlib import Path

import click
import pandas as pd
from rich.progress import track

from baselines import markdown
from baselines.commands import COUNT, data_option, directory_argument
from baselines.selection.curves import REMOVALS, plot_curves, remove_and_retrain
from baselines.selection.planted import measure_recovery
from baselines.selection.rankers import RANKERS
from baselines.selection.tasks import TASKS
from deap_kst.cli.errors import report_errors


@click.group()
def main() -> None:
    """Measure vtf's feature rankings and selection."""


@main.command()
@click.option("--seeds", type=COUNT, default=20, show_default=True)
def planted(seeds: int) -> None:
    """Recover the true features of planted problems."""
    with report_errors():
        runs = measure_recovery(range(seeds))
    scores = runs.drop(columns=["seed", "features"])
    for keys in (["copies", "signal", "model"], ["rows"]):
        means = scores.groupby(keys, sort=False)[list(scores.columns[-4:].insert(0, "test R²"))]
        _echo_table(means.mean().map("{:.3f}".format))


@main.command()
@directory_argument
@click.option("-t", "--task", "tasks", type=click.Choice(list(TASKS)), multiple=True)
@click.option("-m", "--method", "methods", type=click.Choice(list(RANKERS)), multiple=True)
@click.option("--seeds", type=COUNT, default=10, show_default=True)
@data_option
def compare(
    directory: Path, tasks: tuple[str, ...], methods: tuple[str, ...], seeds: int, data: Path | None
) -> None:
    """Write remove-and-retrain curves to DIRECTORY, by default for every task and method."""
    rankers = {method: RANKERS[method] for method in methods or RANKERS}
    directory.mkdir(parents=True, exist_ok=True)
    with report_errors():
        jobs = [(name, i, TASKS[name](data, i)) for name in tasks or TASKS for i in range(seeds)]
        results = pd.DataFrame(
            {"task": name} | point
            for name, seed, task in track(jobs, "Ranking and retraining", transient=True)
            for point in remove_and_retrain(task, rankers, seed)
        )
    results.to_csv(directory / "curves.csv", index=False)
    plot_curves(results, directory / "curves.png")
    for removed in REMOVALS:
        click.echo(f"Mean test score with the {removed} features removed:\n")
        _echo_table(_aggregate_by_method(results[results["removed"] == removed], "score", ".4f"))
    click.echo("Seconds for a ranking:\n")
    _echo_table(_aggregate_by_method(results, "seconds", ".2f"))


def _aggregate_by_method(results: pd.DataFrame, column: str, style: str) -> pd.DataFrame:
    per_seed = results.groupby(["method", "task", "seed"], sort=False)[column].mean()
    cells = per_seed.groupby(["method", "task"], sort=False).agg(_format_mean, style)
    return cells.unstack(sort=False)


def _format_mean(values: pd.Series, style: str) -> str:
    """Format the mean, with its standard error if there are several values."""
    error = f" ± {values.sem():{style}}" if len(values) > 1 else ""
    return f"{values.mean():{style}}{error}"


def _echo_table(table: pd.DataFrame) -> None:
    cells = table.reset_index().astype(str)
    click.echo(markdown.format_table(list(cells.columns), cells.to_numpy().tolist()) + "\n")


if __name__ == "__main__":
    main()
