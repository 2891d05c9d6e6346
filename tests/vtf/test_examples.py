"""The two examples that take seconds; the others train networks for minutes."""

import runpy
from pathlib import Path

import pytest
from click.testing import CliRunner

pytest.importorskip("matplotlib")

EXAMPLES = Path(__file__).parents[2] / "examples/vtf"


@pytest.mark.parametrize(("name", "top_feature"), [("boston", "LSTAT"), ("breast_cancer", "worst")])
def test_example(name, top_feature, request, tmp_path, monkeypatch):
    if name == "boston":
        request.getfixturevalue("data_directory")
    monkeypatch.syspath_prepend(EXAMPLES)
    main = runpy.run_path(EXAMPLES / f"{name}.py")["main"]
    output = CliRunner().invoke(main, ["--output", str(tmp_path)], catch_exceptions=False).output
    assert output.partition("\nfeature")[2].split()[0] == top_feature
    assert len(list(tmp_path.glob("*.png"))) == 1
