"""The speed benchmark's tables and control flow. Its times are not tested."""

import math
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from baselines.benchmark.suites import load_suite
from baselines.speed import timing
from baselines.speed.__main__ import SECTIONS, main
from baselines.speed.ratios import measure_time_to_accuracy
from baselines.speed.toolboxes import build_kst_setup, build_standard_setup
from deap_kst.extras import require

PAGE = Path(__file__).parents[3] / "docs" / "speed.md"


def test_page_has_a_marker_for_each_section():
    assert set(re.findall("<!-- (.*) -->", PAGE.read_text("utf-8"))) == {*SECTIONS, "end"}


def test_only_the_chosen_sections_are_filled(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("<!-- machine -->old<!-- end --><!-- rows -->kept<!-- end -->")
    result = CliRunner().invoke(main, ["machine", "--page", str(page)])
    assert result.exit_code == 0, result.output
    filled = page.read_text()
    assert result.output.splitlines()[-1] in filled
    assert ">old<" not in filled
    assert ">kept<" in filled


def test_a_case_is_timed_at_two_sizes(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(timing, "clock", lambda: now[-1])
    case = timing.Case("square", 2, "rows", lambda n: lambda: now.append(now[-1] + n**2 / 100))
    assert case.measure_row() == ["square", "2 rows", "40 ms", "4 s", "100"]


def test_missing_extra_is_reported_in_its_row():
    case = timing.Case("absent", 1, "row", lambda _: require("an_absent_package", "absent"))
    assert case.measure_row()[:2] == ["absent", "not installed"]


@pytest.mark.parametrize("setup", [build_kst_setup, build_standard_setup])
def test_both_toolboxes_solve_an_easy_problem_unless_timed_out(setup):
    split = load_suite("paper")[1].split(0)
    assert measure_time_to_accuracy(setup, split, 0, limit=60) < math.inf
    assert measure_time_to_accuracy(setup, split, 0, limit=-1) == math.inf
