"""The command line: ``python -m baselines``."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import pandas as pd

from baselines import markdown
from baselines.benchmark.methods import BUILT_IN
from baselines.benchmark.problems import NOISE_KINDS
from baselines.benchmark.reporting.report import Report
from baselines.benchmark.reporting.scores import is_overrun
from baselines.benchmark.results import KEY, Results
from baselines.benchmark.runner import Row, list_pending_runs
from baselines.benchmark.scheduling import execute_locally, execute_on_dask, resolve_job_count
from baselines.benchmark.study import Study
from baselines.benchmark.suites import SUITES
from baselines.commands import COUNT, data_option, directory_argument, page_option
from baselines.paper.experiments import METHODS, PaperStudy
from baselines.paper.tables import format_paper_tables
from baselines.srbench.submission import write_submission
from deap_kst.atomic import write_atomically
from deap_kst.cli.errors import ErrorReportingGroup

_SECONDS = click.FloatRange(0, 1e6, min_open=True)

_problem_option = click.option(
    "-p", "--problem", "problems", multiple=True, help="Only this name or pattern, such as 'I.*'."
)
_grace_option = click.option(
    "--grace",
    type=_SECONDS,
    default=120.0,
    show_default=True,
    help="A run times out after twice its time limit plus these seconds.",
)
_jobs_option = click.option(
    "-j",
    "--jobs",
    type=int,
    default=1,
    show_default=True,
    help="Simultaneous runs. -1 starts as many as there are cores for.",
)
_scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="A Dask scheduler. Each worker thread takes one run."
)
_redo_option = click.option("--redo", is_flag=True, help="First discard all rows of these methods.")


@click.group(cls=ErrorReportingGroup)
def main() -> None:
    """Compare symbolic-regression methods at equal time and cores."""


@main.command("run")
@directory_argument
@click.option("-s", "--suite", "suites", multiple=True, help=f"{SUITES}. [default: paper]")
@click.option(
    "-m",
    "--method",
    "methods",
    multiple=True,
    help=f"{', '.join(BUILT_IN)} or module:Class, then optionally (key=value, ...). [default: kst]",
)
@click.option("-t", "--max-time", "times", type=_SECONDS, multiple=True, help="[default: 10]")
@click.option(
    "--noise",
    "noises",
    type=click.FloatRange(min=0),
    multiple=True,
    help="Noise on the training target, as a fraction: see --noise-kind. [default: 0]",
)
@click.option(
    "--noise-kind",
    type=click.Choice(NOISE_KINDS),
    help="--noise is a fraction of the target's RMS or of each value. [default: absolute]",
)
@click.option("--seeds", type=COUNT, help="Run seeds 0 to N-1. [default: 1]")
@_problem_option
@click.option("--rows", type=click.IntRange(min=2), help="Training rows. [default: the suite's]")
@click.option("--cores", type=COUNT, help="Cores for each run. [default: 1]")
@_jobs_option
@_scheduler_option
@_grace_option
@data_option
@_redo_option
def run_study(directory: Path, **options: Any) -> None:
    """Run, resume or extend the study in DIRECTORY, and write its report.

    Options left out keep the values of the command that began the study. All that name a list
    (suite, method, time, noise, problem) can be repeated.
    """
    _complete_study(Study, directory, **options)
    _write_report(_read_runs(directory), directory)


@main.command("report")
@click.argument("directories", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where the report goes. [default: the first directory]",
)
@click.option("--pool", is_flag=True, help="Treat all suites as one, named 'all'.")
@page_option
def report_studies(
    directories: Sequence[Path], output: Path | None, pool: bool, page: Path | None
) -> None:
    """Write report.md, tables.tex and the plots for the runs recorded in DIRECTORIES."""
    runs = pd.concat(map(_read_runs, directories), ignore_index=True)
    if runs.duplicated(list(KEY)).any():
        raise ValueError(
            "The directories hold the same run more than once, so it would count twice."
        )
    if pool:
        runs = runs.assign(suite="all", problem=runs["suite"] + "/" + runs["problem"])
    _write_report(runs, output or directories[0], page)


@main.command("paper")
@directory_argument
@click.option("-m", "--method", "methods", multiple=True, help=f"[default: {', '.join(METHODS)}]")
@click.option("-t", "--max-time", type=_SECONDS, help="For all but SMPF. [default: 10]")
@click.option("--seeds", type=COUNT, help="Run seeds 0 to N-1. [default: 5]")
@_problem_option
@page_option
@_jobs_option
@_scheduler_option
@_grace_option
@data_option
@_redo_option
def reproduce_paper(
    directory: Path, page: Path | None, max_time: float | None, **options: Any
) -> None:
    """Reproduce the SMPF paper's tables in DIRECTORY/tables.md. Resumes as `run` does."""
    _complete_study(PaperStudy, directory, times=max_time and [max_time], **options)
    tables = format_paper_tables(_read_runs(directory))
    text = markdown.format_sections(tables)
    write_atomically(directory / "tables.md", text + "\n")
    click.echo(text)
    if page:
        markdown.fill_page(page, tables)


@main.command("srbench")
@click.argument("clone", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--url", required=True, help="A public Git repository that holds deap-kst.")
@click.option("--revision", required=True, help="The tag or commit to install.")
@click.option("--email", required=True, help="The submission's contact address.")
@click.option("--author", "authors", multiple=True, default=["The deap-kst maintainers"])
def submit_to_srbench(clone: Path, **metadata: Any) -> None:
    """Add KSTRegressor as a method to CLONE, a clone of SRBench."""
    for path in write_submission(clone, **metadata):
        click.echo(path)


def _complete_study(
    study_class: type[Study],
    directory: Path,
    data: Path | None,
    redo: bool,
    grace: float,
    jobs: int,
    scheduler: str | None,
    **design: Any,
) -> None:
    given = {name: value for name, value in design.items() if value}
    study = study_class.open(directory, **given)
    if scheduler and jobs != 1:
        raise ValueError("Give --jobs or --scheduler, not both: the cluster's size sets the jobs.")
    job_count = resolve_job_count(jobs, study.cores)
    runs, results = study.list_runs(data), Results(directory)
    study.save_if_new(directory)
    if redo:
        results.discard_methods(study.methods)
    pending, numbers = list_pending_runs(runs, results), itertools.count(1)

    def record(row: Row) -> None:
        results.append(row)
        click.echo(f"{next(numbers)}/{len(pending)} {_describe_row(row)}", err=True)

    if scheduler:
        execute_on_dask(pending, record, study.cores, grace, scheduler)
    else:
        execute_locally(pending, record, study.cores, grace, job_count)


def _describe_row(row: Row) -> str:
    run = "{method} on {suite}/{problem}, noise {noise:g}, seed {seed}: ".format(**row)
    if row["status"] != "ok":
        return run + "{status}: {message}".format(**row)
    notes = {
        "symbolic solution": row.get("symbolic"),
        "recovered": row.get("recovered"),
        "overrun": is_overrun(row["seconds"], row["max_time"]),
        f"judge error: {row.get('message')}": row.get("message"),
    }
    score = "R² {r2:.6g} in {seconds:.1f} s".format(**row)
    return run + ", ".join([score, *(note for note, applies in notes.items() if applies)])


def _read_runs(directory: Path) -> pd.DataFrame:
    runs = Results(directory).read()
    if runs.empty:
        raise ValueError(f"No runs are recorded in {directory}.")
    return runs


def _write_report(runs: pd.DataFrame, directory: Path, page: Path | None = None) -> None:
    report = Report(runs)
    click.echo(report.format_tables())
    report.write(directory)
    if page:
        report.fill_page(page)
