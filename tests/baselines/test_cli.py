"""The command line, on real processes and files."""

import csv
import io
import sys

import pytest
from click.testing import CliRunner

from baselines import markdown
from baselines.benchmark.results import Results
from baselines.cli import main

USER_MODULE = """
import os, time

class Product:
    def __init__(self, random_state=None, faults=()):
        self.fault = dict(enumerate(faults)).get(random_state)

    def fit(self, X, y):
        if self.fault == "crash" and "a" in X:
            os._exit(3)
        if self.fault == "hang" and "a" in X:
            time.sleep(600)
        if self.fault == "raise":
            raise ArithmeticError("two\\nlines")

    def predict(self, X):
        return -X.prod(axis=1)

    def sympy(self):
        return "-x0*unknown" if self.fault == "misname" else "-x0*x1"
"""


def invoke(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments])


def append_run(directory, **columns):
    key = {"method": "m", "max_time": 1, "suite": "s", "problem": "p", "noise": 0, "seed": 0}
    Results(directory).append(key | {"cores": 1, "rows": 9, "status": "ok"} | columns)


@pytest.fixture(autouse=True)
def skip_plots(monkeypatch):
    """Plots take seconds, and test_report.py covers them."""
    monkeypatch.setattr("baselines.benchmark.reporting.report._draw_figures", lambda *_: [])


@pytest.fixture
def suite(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(USER_MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    file = tmp_path / "laws.csv"
    file.write_text("name,formula,variables\n=a|$b_$,-a*b,a:1:2;b:1:2\n")
    return f"formulas:{file}"


def test_failures_become_rows_and_the_study_continues(tmp_path, suite):
    method = "mine:Product(faults=['crash', 'raise', None, 'misname', 'hang'])"
    options = ["-s", suite, "-m", method, "--seeds", 5, "-t", 0.1, "--grace", 2]
    outcome = invoke("run", tmp_path / "study", *options)
    assert outcome.exit_code == 0, outcome.output
    runs = Results(tmp_path / "study").read()
    assert list(runs["status"]) == ["crash", "error", "ok", "ok", "timeout"]
    assert list(runs["accurate"]) == [False, False, True, True, False]
    assert list(runs["symbolic"]) == list(runs["recovered"]) == [False, False, True, False, False]
    assert (runs["problem"][2], runs["formula"][2], runs["size"][2]) == ("=a|$b_$", "-a*b", 4)

    with (tmp_path / "study/results.csv").open() as file:
        assert list(csv.DictReader(file))[2]["problem"] == "'=a|$b_$"
    report = (tmp_path / "study/report.md").read_text(encoding="utf-8")
    assert r"| =a\|\$b\_\$ |" in report
    assert "| 1 × 5 | 0.4 ± 0.548 | 0.2 ± 0.447 |" in report
    assert "| 3 | 0 | 1 | 0 | 0 |" in report  # failed, overruns, judge errors, NaN, diverged
    assert "ArithmeticError: two lines" in report
    assert "formula: ValueError: 'unknown' is not allowed" in report


def test_study_resumes_and_accepts_a_new_method(tmp_path):
    file = tmp_path / "results.csv"
    invoke("run", tmp_path, "-p", "exp", "-m", "ridge", "--seeds", 2, "--noise", 0, "--noise", 0.1)
    lines = file.read_text().splitlines(keepends=True)
    assert len(lines) == 5
    file.write_text("".join(lines[:3]) + lines[3][:30])  # killed in the middle of a row

    outcome = invoke("run", tmp_path, "-m", "ridge", "-m", "sklearn.dummy:DummyRegressor")
    assert "6/6" in outcome.output
    assert file.read_text().startswith("".join(lines[:3]))
    counts = Results(tmp_path).read().groupby(["method", "noise", "seed"]).size()
    assert list(counts) == [1] * 8
    assert "not comparable" in invoke("run", tmp_path, "--rows", 50).output

    Results(tmp_path).discard_methods(["ridge"])
    assert set(Results(tmp_path).read()["method"]) == {"sklearn.dummy:DummyRegressor"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-m", "eureqa"], "Unknown method"),
        (["-m", "operon(size=3)"], "size"),
        (["-m", "operon(max_time=exit())"], "keyword=literal"),
        (["-m", "nowhere:Thing"], "nowhere"),
        (["-m", "ridge", "-p", "nothing"], "No problem"),
        (["--jobs", 100_000], "shared cores"),
        (["--jobs", 0], "--jobs must be -1 or from 1"),
    ],
)
def test_invalid_options_leave_no_study(tmp_path, options, message):
    outcome = invoke("run", tmp_path / "study", *options)
    assert outcome.exit_code == 1
    assert message in outcome.output
    assert not (tmp_path / "study").exists()


def test_report_joins_studies_and_fills_a_page(tmp_path):
    studies = [tmp_path / "near", tmp_path / "far"]
    for study, r2 in zip(studies, [0.9, 0.999], strict=True):
        append_run(study, suite=study.name, r2=r2)
    page = tmp_path / "page.md"
    page.write_text("Before\n<!-- all -->stale<!-- end -->\nAfter")

    assert invoke("report", *studies, "--pool", "--page", page).exit_code == 0
    text = page.read_text(encoding="utf-8")
    assert "| m, 1 s | 2 × 1 | 0 | 0.9495 | 0.01 |" in text
    assert text.startswith("Before\n<!-- all -->\n") and text.endswith("<!-- end -->\nAfter")
    assert "stale" not in text
    assert "count twice" in invoke("report", studies[0], studies[0]).output
    with pytest.raises(ValueError, match="has no <!-- near -->"):
        markdown.fill_page(page, {"near": ""})


def test_report_prints_on_a_cp1252_console(tmp_path, monkeypatch):
    append_run(tmp_path, r2=0.5)
    console = io.TextIOWrapper(io.BytesIO(), encoding="cp1252")
    monkeypatch.setattr(sys, "stdout", console)
    main(["report", str(tmp_path)], standalone_mode=False)
    assert "| m, 1 s | 1 × 1 |" in console.buffer.getvalue().decode("cp1252")
    assert "NaN or ∞" in (tmp_path / "report.md").read_text(encoding="utf-8")
