import json
from pathlib import Path

import pytest

import deap_kst as kst


@pytest.fixture(scope="session")
def version_1_directory():
    """Files of format version 1, which every later release must read. Never regenerate them."""
    return Path(__file__).with_name("version_1")


@pytest.fixture(scope="session")
def version_1_path(version_1_directory):
    return version_1_directory / "early.json"


@pytest.fixture(scope="session")
def current_path(version_1_path, tmp_path_factory):
    """The same model in the current format."""
    path = tmp_path_factory.mktemp("models") / "model.json"
    kst.load(version_1_path).save(path)
    return path


@pytest.fixture
def document(current_path):
    return json.loads(current_path.read_text())


@pytest.fixture
def write_file(tmp_path):
    """Save bytes, or a document as JSON, and return the path."""

    def write_file(content):
        path = tmp_path / "model.json"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return path

    return write_file
