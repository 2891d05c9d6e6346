import os
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

from deap_kst.tables import read_table, training_data

pytestmark = pytest.mark.skipif("DEAP_KST_DATA" not in os.environ, reason="needs DEAP_KST_DATA")


@pytest.mark.parametrize(
    ("original", "clean_name", "shape"),
    [
        ("ENB2012_data.xlsx", "energy.csv", (768, 9)),
        ("winequality-red.csv", "wine_red.csv", (1599, 11)),
        ("yacht_hydrodynamics.data", "yacht.csv", (308, 6)),
    ],
)
def test_an_original_gives_the_same_data_as_its_clean_copy(original, clean_name, shape):
    data_directory = Path(os.environ["DEAP_KST_DATA"])
    published = training_data(read_table(data_directory / "as_published" / original))
    clean = training_data(read_table(data_directory / "regression" / clean_name))
    assert published.X.shape == shape
    assert_allclose(published.X, clean.X, rtol=1e-15)
    assert_allclose(published.y, clean.y, rtol=1e-15)
