"""Output of results and notes."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    pass


def check_output_path(path: Path | None, *others: Path | None) -> None:
    """Reject an output `path` that is not writable or equals one of `others`."""
    from deap_kst.atomic import check_writable

    if path is None:
        return
    check_writable(path)
    if any(other is not None and path.resolve() == other.resolve() for other in others):
        raise click.UsageError(f"{path} is named twice, and would be overwritten.")


def print_notes(notes: Iterable[str]) -> None:
    """Print notes to standard error."""
    for note in notes:
        click.echo(note, err=True)


def write_result(text: str, output: Path | None) -> None:
    """Write a result to a file, or else to standard output."""
    from deap_kst.atomic import write_atomically

    if output is None:
        click.echo(text, nl=False)
    else:
        write_atomically(output, text)


def escape_cell(value: object) -> object:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value
