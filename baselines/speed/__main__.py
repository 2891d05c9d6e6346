"""Time each feature through each interface: ``python -m baselines.speed``."""

import os
import platform
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import click
from sklearn.exceptions import ConvergenceWarning

from baselines import markdown
from baselines.commands import page_option, print_table, run_single_threaded
from baselines.speed import constant_fitting, jobs, ratios, scale, startup
from baselines.speed.inputs import warm_up
from baselines.speed.timing import Case, format_growth_table


def _format_machine_table() -> str:
    row = [
        f"{platform.system()} {platform.machine()}",
        str(os.cpu_count()),
        platform.python_version(),
    ]
    return markdown.format_table(["system", "cores", "Python"], [row])


def _measure_cases(cases: Callable[[], Iterable[Case]]) -> str:
    return format_growth_table(case.measure_row() for case in cases())


SECTIONS: dict[str, Callable[[], str]] = {
    "machine": _format_machine_table,
    "start": startup.measure_startup,
    "fits": startup.measure_default_fits,
    "searches": partial(_measure_cases, jobs.generate_search_cases),
    "models": partial(_measure_cases, jobs.generate_model_cases),
    "baselines": partial(_measure_cases, jobs.generate_baseline_cases),
    "vtf": partial(_measure_cases, jobs.generate_vtf_cases),
    "ratios": ratios.compare_with_alternatives,
    "gp": ratios.compare_with_standard_gp,
    "constants": constant_fitting.compare_with_scipy,
    "cores": ratios.measure_parallel_speedup,
    "rows": scale.measure_many_rows,
    "features": scale.measure_many_features,
}


@click.command()
@click.argument("sections", nargs=-1, type=click.Choice(list(SECTIONS)))
@page_option
@run_single_threaded()
def main(sections: tuple[str, ...], page: Path | None) -> None:
    """Print a table of times for each section, or for all. Use an idle machine."""
    warnings.simplefilter("ignore", ConvergenceWarning)
    warm_up()
    for name in sections or SECTIONS:
        click.echo(f"\n### {name}\n")
        print_table(name, SECTIONS[name](), page)


if __name__ == "__main__":
    main()
