"""Commands import only the libraries that they need."""

import subprocess
import sys
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parents[1] / "files" / "version_1"


def run_command(*arguments):
    """Return a command's output, and the top-level packages that it imported."""
    command = [sys.executable, "-X", "importtime", "-m", "deap_kst.cli", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    packages = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "click" in packages
    return done.stdout, packages


def test_help_loads_no_numerical_library():
    output, packages = run_command("--help")
    assert "Usage" in output
    assert not packages & {"numpy", "scipy", "pandas", "sklearn", "sympy", "numba", "autograd"}


@pytest.mark.parametrize("name", ["command_line", "classifier"])
def test_predict_loads_no_library_of_the_search_or_of_exports(name):
    output, packages = run_command("predict", FIXTURES / f"{name}.json", FIXTURES / "data.csv")
    assert len(output.splitlines()) == 41
    assert not packages & {"numba", "sklearn", "sympy", "autograd", "scipy", "deap", "openpyxl"}


@pytest.mark.parametrize("arguments", [["show"], ["export", "--to", "numpy"]], ids=" ".join)
def test_show_and_export_load_neither_numba_nor_scikit_learn(arguments):
    output, packages = run_command(*arguments, FIXTURES / "command_line.json")
    assert "site_south" in output
    assert not packages & {"numba", "sklearn"}
