"""The command line: ``python -m baselines.uncertainty``."""

from pathlib import Path

import click

from baselines.benchmark.suites import load_suite
from baselines.commands import COUNT, data_option, page_option, print_table, run_single_threaded
from baselines.uncertainty.coverage import (
    format_given_table,
    format_regression_table,
    format_search_table,
)
from baselines.uncertainty.laws import load_laws
from baselines.uncertainty.optima import format_optimum_table

_rounds_option = click.option("--rounds", type=COUNT, default=1, help="Of each search.")


@click.group(context_settings={"show_default": True})
def main() -> None:
    """Measure fit_formula, standard errors and intervals. Every fit does a fixed amount of work."""


@main.command("optima")
@click.option("--seeds", type=COUNT, default=3)
@data_option
@page_option
@run_single_threaded()
def compare_optima(seeds: int, data: Path | None, page: Path | None) -> None:
    """Compare fit_formula on the laws with SciPy's curve_fit, started at the truth."""
    print_table("Optima", format_optimum_table(load_laws(data), range(seeds)), page)


@main.command("given")
@click.option("--seeds", type=COUNT, default=15, help="Draws of each law.")
@data_option
@page_option
@run_single_threaded()
def measure_given_coverage(seeds: int, data: Path | None, page: Path | None) -> None:
    """Measure the coverage of 90% intervals on the laws, given each one's form."""
    print_table("Given the form", format_given_table(load_laws(data), range(seeds)), page)


@main.command("searched")
@click.option("--seeds", type=COUNT, default=10, help="Draws of each law.")
@_rounds_option
@data_option
@page_option
@run_single_threaded()
def measure_search_coverage(seeds: int, rounds: int, data: Path | None, page: Path | None) -> None:
    """Measure the coverage of 90% intervals on the laws, after a search."""
    table = format_search_table(load_laws(data), range(seeds), rounds)
    print_table("After a search", table, page)


@main.command("tables")
@click.option("--seeds", type=COUNT, default=3)
@_rounds_option
@data_option
@page_option
@run_single_threaded()
def measure_table_coverage(seeds: int, rounds: int, data: Path | None, page: Path | None) -> None:
    """Compare 90% prediction intervals on the regression suite with split-conformal ones."""
    table = format_regression_table(load_suite("regression", data), range(seeds), rounds)
    print_table("Coverage on tables", table, page)


if __name__ == "__main__":
    main()
