import json
import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from deap_kst.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command in an empty directory, and check its status and that it did not crash."""
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        result = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def fit(run):
    """Save a frame as data.csv, fit model.json to it, and return the JSON summary."""

    def fit(frame, options="--rounds 2"):
        frame.to_csv("data.csv", index=False)
        return json.loads(run(f"fit data.csv -o model.json --json {options}").stdout)

    return fit


@pytest.fixture
def table():
    """The target is a - b."""
    frame = pd.DataFrame(np.random.default_rng(0).uniform(1, 3, (40, 3)), columns=["a", "b", "c"])
    return frame.assign(y=frame.a - frame.b)


@pytest.fixture
def noisy(table):
    return table.assign(y=table.a**2 + np.random.default_rng(1).normal(0, 0.5, len(table)))
