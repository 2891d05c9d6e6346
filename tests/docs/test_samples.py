"""Each page's Python samples run in order, as one script."""

import ast
import os
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import deap_kst as kst

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^(<!-- fragment -->\s*)?```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
# Samples ask for enough search to be useful. Here they need only run.
BUDGET_SUBSTITUTIONS = {r"max_time=[\d.]+": "max_time=0.3", r"n_rounds=[\d_]+": "n_rounds=1"}
OPTIONAL_MODULES = {
    "torch": "torch",
    "PySR": "pysr",
    "Operon": "pyoperon",
    "distributed": "distributed",
}


class Sample(NamedTuple):
    code: str
    is_fragment: bool


def extract_samples(text):
    """Return the samples, padded so that a traceback gives the page's line numbers."""
    return [
        Sample("\n" * text.count("\n", 0, block.start(2)) + block[2], bool(block[1]))
        for block in BLOCK.finditer(text)
    ]


def run_samples(page, namespace):
    """Run a page's samples, and return the reason for each one that was skipped."""
    skip_reasons = []
    for code, is_fragment in extract_samples(page.read_text(encoding="utf-8")):
        ast.parse(code, page)
        if is_fragment:
            continue
        try:
            skip_if_unavailable(code)
        except pytest.skip.Exception as skip:
            skip_reasons.append(skip.msg)
            continue
        for pattern, replacement in BUDGET_SUBSTITUTIONS.items():
            code = re.sub(pattern, replacement, code)
        exec(compile(code, page, "exec"), namespace)
    return skip_reasons


def skip_if_unavailable(code):
    if "DEAP_KST_DATA" in code and "DEAP_KST_DATA" not in os.environ:
        pytest.skip("DEAP_KST_DATA is not set")
    for word, module in OPTIONAL_MODULES.items():
        if word in code:
            pytest.importorskip(module)


PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if extract_samples(page.read_text(encoding="utf-8"))
]


@pytest.fixture
def namespace(example_directory):
    """What the manual's first page says that a sample may assume, and the files that it reads."""
    rows = np.random.default_rng(0).uniform(1, 2, size=(60, 2))
    X = pd.DataFrame(rows, columns=["mass", "speed"])
    y = X.mass * X.speed**2 / 2
    X.assign(operator="Ada", energy=y).to_csv("runs.csv", index=False)
    X.to_csv("new.csv", index=False)
    model = kst.KSTRegressor(n_rounds=1, random_state=0).fit(X, y)
    return {"__name__": "__main__", "kst": kst, "X": X, "y": y, "model": model}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_samples_run(page, namespace):
    if skip_reasons := run_samples(page, namespace):
        pytest.skip(f"the other samples ran, but {skip_reasons[0]}")


def test_a_broken_sample_fails_at_its_line_and_a_fragment_does_not_run(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("<!-- fragment -->\n```python\nabsent\n```\n\n```python\n1 / 0\n```\n")
    with pytest.raises(ZeroDivisionError) as failure:
        run_samples(page, {})
    assert failure.traceback[-1].lineno + 1 == 7
