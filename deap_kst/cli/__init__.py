"""The command line. Each command imports the numerical libraries itself, so help is quick."""

import click

from deap_kst.cli.errors import ErrorReportingGroup
from deap_kst.cli.explain import explain
from deap_kst.cli.export import export
from deap_kst.cli.fit import fit
from deap_kst.cli.predict import predict
from deap_kst.cli.show import show


@click.group(
    cls=ErrorReportingGroup,
    commands=[fit, predict, explain, show, export],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="deap-kst")
def main() -> None:
    """Find a short formula for a column of a data file, and put it to use."""
