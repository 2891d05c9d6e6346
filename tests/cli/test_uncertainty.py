"""Given formulas, bounds and held-out losses on the command line."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import deap_kst as kst


def test_a_given_formula_from_fit_to_export(run, fit, noisy):
    summary = fit(noisy, "--formula k*a**2 --initial k=2 --loss squared --test-size 0")
    expected = noisy.y @ noisy.a**2 / np.sum(noisy.a**4)
    assert summary["constants"]["k"]["value"] == pytest.approx(expected)
    model = kst.load("model.json")
    assert run("export model.json --to latex --errors").stdout == model.latex(errors=True) + "\n"
    shown = run("show model.json").stdout
    assert "leave-one-out" in shown and "= a**2*k" in shown

    new = pd.DataFrame({"a": [2.0, 9.0, np.nan], "b": 99.0, "c": 2.0})
    new.to_csv("new.csv", index=False)
    command = "-X importtime -m deap_kst.cli predict model.json new.csv --interval 0.8"
    done = subprocess.run([sys.executable, *command.split()], capture_output=True, text=True)
    packages = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert not packages & {"numba", "sklearn", "sympy"}
    assert "outside its training range in 1 row, first data row 2" in done.stderr
    table = pd.read_csv(io.StringIO(done.stdout))
    np.testing.assert_allclose(table[["lower", "upper"]][:2], model.predict_interval(new[:2], 0.8))
    assert table.outside_training_range.tolist() == [0, 1, 0]
    assert table.iloc[2, :3].isna().all()


def test_show_gives_each_rows_held_out_loss(run, fit, noisy):
    summary = fit(noisy, "--rounds 1 --loss squared")
    header, *lines = run("show model.json").stdout.splitlines()
    assert "held-out loss" in header
    (chosen,) = (line.split() for line in lines if line.startswith("*"))
    assert float(chosen[4]) == pytest.approx(summary["rmse"] ** 2, rel=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--formula k*a --rounds 2", "--rounds is for a search"),
        ("--initial k=1", "needs --formula"),
        ("--formula k*a --initial k", "NAME=VALUE"),
    ],
)
def test_conflicting_options(run, noisy, options, message):
    noisy.to_csv("data.csv", index=False)
    assert message in run(f"fit data.csv {options}", status=2).stderr
