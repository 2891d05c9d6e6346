import re
import runpy
import sys
from pathlib import Path

import pytest

import deap_kst as kst

EXAMPLE = Path(__file__).parents[2] / "examples" / "explain_black_box.py"


def test_the_example_prints_a_faithful_formula_and_writes_a_page(tmp_path, monkeypatch, capsys):
    pytest.importorskip("matplotlib")
    metamodel, overrides = kst.metamodel, {"max_time": None, "n_rounds": 1, "max_queries": 500}
    monkeypatch.setattr(kst, "metamodel", lambda *args, **kw: metamodel(*args, **kw | overrides))
    monkeypatch.setattr(sys, "argv", [str(EXAMPLE), str(tmp_path / "report.html")])
    runpy.run_path(str(EXAMPLE))
    printed = capsys.readouterr().out
    assert re.search("(?s)prediction = .*bmi.*Fidelity", printed)
    assert float(re.search(r"R² = (\S+)", printed)[1]) > 0.6
    assert "<var>bmi</var>" in (tmp_path / "report.html").read_text(encoding="utf-8")
