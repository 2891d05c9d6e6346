import numpy as np
import pytest

import deap_kst as kst
from deap_kst.model_selection.boundedness import find_last_bounded_index
from deap_kst.primitives.library import MOBIUS
from deap_kst.trees.edges import constant, plain


@pytest.mark.parametrize(("pole", "expected_index"), [(0.5, 1), (1.5, 2)])
def test_a_pole_too_narrow_to_sample_is_rejected_only_between_the_rows(pole, expected_index):
    X = np.linspace(0, 1, 40)[:, None]
    spike = kst.Edge(MOBIUS, 0, 1.0, (0.0, 1e-12, 1.0, -pole))
    trees = [kst.KSTTree(edges) for edges in ([constant(0.5)], [plain(0)], [plain(0), spike])]
    assert find_last_bounded_index(trees, X, X[:, 0]) == expected_index
