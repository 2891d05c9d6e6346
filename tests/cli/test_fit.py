import io
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from numpy.testing import assert_allclose

import deap_kst as kst


def evaluate(text, frame):
    function = sympy.lambdify([sympy.Symbol(c) for c in frame], sympy.sympify(text), dummify=True)
    return function(*frame.to_numpy().T)


def test_progress_goes_to_stderr_and_the_result_to_stdout(run, table):
    (table * [1, 1, 1, 1e-6]).to_csv("data.csv", index=False)
    result = run("fit data.csv")
    assert "Searching" in result.stderr
    assert "Held-out R²: 1 on 8 rows" in result.stdout
    (formula,) = re.findall(r"(?s)significant digits:\n  y = (.*)Training", result.stdout)
    formula = re.sub(r"#.*|\n", "", formula)
    assert_allclose(evaluate(formula, table), 1e-6 * table.y, rtol=1e-6)


def test_the_scores_are_those_of_the_formula(fit, noisy):
    summary = fit(noisy, "--rounds 1 --test-size 0")
    residuals = evaluate(summary["formula"], noisy) - noisy.y
    assert summary["r2"] == pytest.approx(1 - np.mean(residuals**2) / noisy.y.var(ddof=0))
    assert (summary["rows"], summary["held_out_rows"]) == (40, 0)


def test_held_out_rows_are_not_trained_on(fit, noisy):
    summary = fit(noisy, "--rounds 1 --test-size 0.25")
    model = kst.load("model.json")
    training = 30 * model.front_.query("chosen").loss.item()
    total = ((model.predict(noisy.drop(columns="y")) - noisy.y) ** 2).sum()
    assert training + 10 * summary["rmse"] ** 2 == pytest.approx(total)


@pytest.mark.parametrize(
    ("start", "end", "slope", "offset"),
    [(100, 200, 4, 1000), (0, 1, 1e23, 0), (0, 1, 1e-20, 0), (1990, 2025, 0.5, -990), (0, 1, 0, 3)],
)
def test_fit_is_invariant_to_scale_and_offset(run, fit, start, end, slope, offset):
    x = np.linspace(start, end, 30)[1:]
    frame = pd.DataFrame({"x": x, "flat": 7.0, "y": slope * x + offset})
    summary = fit(frame)
    assert summary["r2"] == pytest.approx(1)
    assert_allclose(evaluate(summary["formula"], frame), frame.y, rtol=1e-7)
    predictions = pd.read_csv(io.StringIO(run("predict model.json data.csv").stdout))
    assert_allclose(predictions.prediction, frame.y, rtol=1e-7, strict=True)


@pytest.mark.parametrize("names", [["E", "I", "lambda"], ["a b", "a_b", "N"], ["x1", "x10", "1/0"]])
def test_column_names_are_not_evaluated(fit, table, names):
    frame = table.assign(y=table.y + 2 * table.c).set_axis([*names, "[/y]"], axis=1)
    summary = fit(frame)
    assert summary["features"] == names
    assert_allclose(evaluate(summary["formula"], frame), frame["[/y]"], rtol=1e-7)


def test_notes_name_the_dropped_rows_and_columns(fit, table):
    table = table.assign(when="2024-03-01", site=["north", "south"] * 20)
    table.loc[4, "a"] = None
    summary = fit(table, "--target ' Y' --drop 2")
    assert (summary["target"], summary["rows"], summary["features"]) == ("y", 39, ["a", "b"])
    notes = " ".join(summary["notes"])
    assert all(part in notes for part in ("'when'", "dates", "'site_south'", "1 of 40 rows"))


def test_options_reach_the_estimator(fit, table):
    fit(table, "--max-time 30 --seed 4 --loss huber --primitives 'exp, log' --max-complexity 20")
    model = kst.load("model.json")
    assert (model.max_time, model.random_state, model.loss) == (30, 4, "huber")
    assert (model.primitives, model.max_complexity) == (["exp", "log"], 20)


def test_the_number_of_jobs_makes_no_difference(fit, noisy):
    assert fit(noisy, "--rounds 1 --jobs 2") == fit(noisy, "--rounds 1")


def run_with_signal(options, number):
    """Start a fit in a process of its own, and send it a signal after its first round."""
    with subprocess.Popen(
        [sys.executable, "-m", "deap_kst.cli", "fit", "data.csv", *options.split()],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        next(line for line in process.stderr if line.startswith("Searching"))
        process.send_signal(number)
        return *process.communicate(), process.returncode


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
def test_ctrl_c_prints_and_saves_the_best_so_far(run, noisy):
    noisy.to_csv("data.csv", index=False)
    stdout, stderr, status = run_with_signal("--max-time 300 -o model.json", signal.SIGINT)
    assert (status, "Held-out R²" in stdout) == (130, True)
    assert "Interrupted" in stderr and "Traceback" not in stderr
    assert kst.load("model.json").score(noisy.drop(columns="y"), noisy.y) > 0.8


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
def test_a_killed_fit_resumes_to_the_same_result(fit, noisy):
    uninterrupted = fit(noisy, "--rounds 3")
    *_, status = run_with_signal("--rounds 3 --checkpoint search.json", signal.SIGKILL)
    assert (status, Path("search.json").exists()) == (-signal.SIGKILL, True)
    assert fit(noisy, "--rounds 3 --checkpoint search.json") == uninterrupted
    assert not Path("search.json").exists()
