"""Conversion of input errors to one message without a traceback."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click


@contextmanager
def report_errors() -> Iterator[None]:
    """Convert bad input, bad paths and missing extras to a `click.ClickException`."""
    # Output may hold characters that the terminal's encoding lacks, which is no reason to fail.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        yield
    except BrokenPipeError:
        raise  # click exits silently when the pipe's reader has closed it
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        raise click.ClickException(f"{where}{error.strerror or error}") from None
    except (ValueError, ImportError) as error:
        raise click.ClickException(str(error)) from None


class ErrorReportingGroup(click.Group):
    def invoke(self, context: click.Context) -> Any:
        with report_errors():
            return super().invoke(context)
