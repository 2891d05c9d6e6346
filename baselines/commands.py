"""Options and table output shared by the package's commands."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
from threadpoolctl import threadpool_limits

from baselines import markdown
from baselines.benchmark.suites import DATA_VARIABLE
from deap_kst.cli.errors import report_errors

COUNT = click.IntRange(min=1)

directory_argument = click.argument("directory", type=click.Path(file_okay=False, path_type=Path))
data_option = click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    envvar=DATA_VARIABLE,
    show_envvar=True,
    help="The data directory, with files such as feynman.csv, regression/ and vtf/.",
)
page_option = click.option(
    "--page",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Also put each table in this Markdown file, between <!-- TITLE --> and <!-- end -->.",
)


@contextmanager
def run_single_threaded() -> Iterator[None]:
    """Limit BLAS and OpenMP to one thread, and apply `report_errors`."""
    with report_errors(), threadpool_limits(1):
        yield


def print_table(title: str, table: str, page: Path | None) -> None:
    click.echo(table)
    if page:
        markdown.fill_page(page, {title: table})
