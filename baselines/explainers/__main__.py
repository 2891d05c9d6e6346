"""The command line: ``python -m baselines.explainers``."""

from pathlib import Path

import click
import pandas as pd

from baselines.commands import (
    COUNT,
    directory_argument,
    page_option,
    print_table,
    run_single_threaded,
)
from baselines.explainers.classifiers import format_auc_table
from baselines.explainers.methods import EXPLAINERS
from baselines.explainers.ranks import format_rank_table, plot_ranks, run_missing_cases
from baselines.explainers.tasks import TASKS


@click.group(context_settings={"show_default": True})
def main() -> None:
    """Measure explanations and the classifier. Every fit does a fixed amount of work."""


@main.command("ranks")
@directory_argument
@click.option("-t", "--task", "tasks", type=click.Choice(list(TASKS)), multiple=True)
@click.option("-m", "--method", "methods", type=click.Choice(list(EXPLAINERS)), multiple=True)
@click.option("--seeds", type=COUNT, default=2)
@click.option("--test-rows", "test_row_count", type=COUNT, default=100, help="The paper has 1,000.")
@click.option("--redo", is_flag=True, help="First discard all runs of these methods.")
@page_option
@run_single_threaded()
def run_rank_experiment(
    directory: Path,
    tasks: tuple[str, ...],
    methods: tuple[str, ...],
    seeds: int,
    test_row_count: int,
    redo: bool,
    page: Path | None,
) -> None:
    """Run or resume the paper's experiment 2 in DIRECTORY, by default all tasks and methods."""
    directory.mkdir(parents=True, exist_ok=True)
    file = directory / "ranks.csv"
    for message in run_missing_cases(
        file, tasks or [*TASKS], methods or [*EXPLAINERS], seeds, test_row_count, redo
    ):
        click.echo(message, err=True)
    runs = pd.read_csv(file)
    plot_ranks(runs, directory / "ranks.png")
    print_table("Median rank", format_rank_table(runs), page)


@main.command("classifiers")
@click.option("--seeds", type=COUNT, default=5)
@page_option
@run_single_threaded()
def compare_classifiers(seeds: int, page: Path | None) -> None:
    """Compare KSTClassifier's test AUC with logistic regression's and an MLP's."""
    print_table("Test AUC", format_auc_table(seeds), page)


if __name__ == "__main__":
    main()
