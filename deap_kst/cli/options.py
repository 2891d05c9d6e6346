"""Parameter types and options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    pass

Command = TypeVar("Command", bound=Callable[..., Any])

INPUT_PATH = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT_PATH = click.Path(dir_okay=False, path_type=Path)

_FILE_OPTIONS = [
    click.option("--delimiter", metavar="CHAR", help="What separates cells; or tab, or space."),
    click.option("--decimal", metavar=".|,", help="The decimal mark."),
    click.option("--header/--no-header", default=None, help="Whether the top row holds names."),
    click.option("--skip", type=int, metavar="N", help="The number of rows above the table."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--encoding", metavar="NAME", help="The text encoding, if it is not UTF-8."),
]

row_option = click.option(
    "--row", type=int, metavar="N", help="Use this formula of those that `show` lists."
)


def add_file_options(command: Command) -> Command:
    """Add the options that ``read_table`` takes, as keywords of the same names."""
    for option in reversed(_FILE_OPTIONS):
        command = option(command)
    return command
