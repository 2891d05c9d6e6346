"""Show a fit's progress on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click
from rich import progress
from rich.console import Console

_LOGGED_STEPS = 5


@contextmanager
def show_progress() -> Iterator[Callable[[Any], None]]:
    """Yield an estimator's ``callback``: a bar in a terminal, and a few lines anywhere else."""
    console, logged_count = Console(stderr=True), 0
    columns = (
        progress.TextColumn("Searching"),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}"),
    )
    bar = progress.Progress(
        *columns, console=console, transient=True, disable=not console.is_interactive
    )
    task = bar.add_task("", total=1)

    def update(state: Any) -> None:
        nonlocal logged_count
        status = f"best relative loss {state.error:.2g}"
        bar.update(task, completed=state.done, description=status)
        if bar.disable and state.done * _LOGGED_STEPS >= logged_count:
            logged_count = int(state.done * _LOGGED_STEPS) + 1
            click.echo(f"Searching: {state.done:4.0%}, {status}", err=True)

    with bar:
        yield update
