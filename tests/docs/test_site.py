"""The manual builds without a warning, and its API page is complete."""

import subprocess
import sys
from pathlib import Path

import pytest

import deap_kst as kst

pytest.importorskip("mkdocstrings")

ROOT = Path(__file__).parents[2]


def test_the_site_builds_strictly_and_documents_every_public_name(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", tmp_path]
    build = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert build.returncode == 0, build.stderr
    page = (tmp_path / "api.html").read_text(encoding="utf-8")
    assert [name for name in kst.__all__ if f'id="deap_kst.{name}"' not in page] == []
