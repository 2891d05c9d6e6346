"""The command line: ``python -m baselines.prior_knowledge``."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import click
import pandas as pd

from baselines.benchmark.suites import load_suite
from baselines.commands import COUNT, data_option, run_single_threaded
from baselines.prior_knowledge.units import measure_recovery
from baselines.prior_knowledge.violations import measure_violations

_FIT_COUNT = 50

_seed_option = click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
_SECONDS = click.FloatRange(0, min_open=True)


@click.group()
def main() -> None:
    """Measure searches that are given prior knowledge."""


@main.command("constraints")
@click.option("-t", "--seconds", type=_SECONDS, default=1.0, show_default=True)
@click.option("--points", "point_count", type=COUNT, default=1_000_000, show_default=True)
@click.option("--unconstrained", is_flag=True, help="Apply the checks to fits without constraints.")
@_seed_option
@data_option
def count_violations(
    seconds: float, point_count: int, unconstrained: bool, seed: int, data: Path | None
) -> None:
    """Check every row of the front of 50 fits: tables, laws, and Feynman problems with units."""
    with run_single_threaded():
        problems = [*load_suite("regression", data), *load_suite("laws", data)]
        problems = [*problems, *load_suite("feynman", data)[::3]][:_FIT_COUNT]
        rows = measure_violations(problems, not unconstrained, seconds, point_count, seed)
        results = _echo_rows(rows).assign(suite=[problem.suite for problem in problems])
    statistics = {"problem": "count", "rows": "sum", "violations": "sum", "r2": "median"}
    click.echo(results.groupby("suite", sort=False).agg(statistics).to_string())


@main.command("units")
@click.option("-t", "--seconds", type=_SECONDS, default=2.0, show_default=True)
@click.option("-p", "--problem", "patterns", multiple=True, default=["*"], help="A name pattern.")
@click.option("--without-units", is_flag=True, help="Run the same search without the units.")
@_seed_option
@data_option
def count_misses(
    seconds: float, patterns: tuple[str, ...], without_units: bool, seed: int, data: Path | None
) -> None:
    """Count the Feynman problems that are not recovered from 100 rows with noise 0.1."""
    with run_single_threaded():
        problems = load_suite(
            "feynman", data, lambda name: any(fnmatchcase(name, each) for each in patterns)
        )
        results = _echo_rows(measure_recovery(problems, not without_units, seconds, seed))
    click.echo(f"{(~results['recovered']).sum()} misses in {len(results)} problems")


def _echo_rows(rows: Iterable[dict[str, Any]]) -> pd.DataFrame:
    collected = []
    for row in rows:
        click.echo("  ".join(f"{name}={value}" for name, value in row.items()))
        collected.append(row)
    return pd.DataFrame(collected)


if __name__ == "__main__":
    main()
