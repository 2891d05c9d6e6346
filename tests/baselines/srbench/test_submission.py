import os
import runpy
import subprocess

import pytest
import yaml
from click.testing import CliRunner

from baselines.cli import main

OPTIONS = {"--url": "https://example.org/kst.git", "--revision": "v1", "--email": "a@example.org"}


@pytest.fixture
def clone(tmp_path):
    (tmp_path / "algorithms").mkdir()
    (tmp_path / "experiment/methods").mkdir(parents=True)
    return tmp_path


def submit(clone, changes=()):
    options = [f"{name}={value}" for name, value in (OPTIONS | dict(changes)).items()]
    return CliRunner().invoke(main, ["srbench", str(clone), *options])


def test_submission_has_the_layout_that_srbench_checks(clone):
    assert submit(clone, {"--author": "Group: one"}).exit_code == 0
    install, method = clone / "algorithms/deap-kst", clone / "experiment/methods/deap-kst"
    assert {f.name for f in install.iterdir()} == {"metadata.yml", "install.sh", "environment.yml"}
    assert {f.name for f in method.iterdir()} == {"regressor.py", "__init__.py"}
    metadata = yaml.safe_load((install / "metadata.yml").read_text(encoding="utf-8"))
    assert set(metadata) == {"name", "authors", "email", "description", "url"}
    assert (metadata["authors"], metadata["email"]) == (["Group: one"], "a@example.org")
    assert {"est", "model"} <= set(runpy.run_path(str(method / "regressor.py")))


@pytest.mark.skipif(os.name == "nt", reason="SRBench runs on Unix")
def test_install_script_needs_no_environment_variable(clone):
    submit(clone)
    script = 'pip() { echo "$@"; }; source algorithms/deap-kst/install.sh'
    output = subprocess.check_output(["/bin/bash", "-c", script], cwd=clone, env={}, text=True)
    assert output == "install git+https://example.org/kst.git@v1\n"


@pytest.mark.parametrize("option", ["--url", "--email"])
def test_invalid_option_writes_nothing(clone, option):
    assert f"{option} must be" in submit(clone, {option: "../local"}).output
    assert not (clone / "algorithms/deap-kst").exists()


def test_other_directory_is_refused(tmp_path):
    assert "not SRBench" in submit(tmp_path).output
