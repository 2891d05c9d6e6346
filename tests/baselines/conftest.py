import os
from pathlib import Path

import pytest


@pytest.fixture
def data_directory():
    if "DEAP_KST_DATA" not in os.environ:
        pytest.skip("DEAP_KST_DATA is not set")
    return Path(os.environ["DEAP_KST_DATA"])
