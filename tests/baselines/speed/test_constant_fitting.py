import numpy as np
import pytest
from deap import gp

from baselines.benchmark.suites import load_suite
from baselines.speed.constant_fitting import METHODS, SUITE, build_pset


@pytest.mark.parametrize("method", METHODS)
def test_every_method_fits_the_constants_in_place(method):
    split = load_suite(SUITE)[2].split(0)
    X, y = split.X_train.to_numpy()[:50], split.y_train[:50]
    toolbox = METHODS[method](X, y).toolbox
    text = "div(mul(1.0, ARG0), add(1.0, mul(ARG1, ARG1)))"
    tree = gp.PrimitiveTree.from_string(text, build_pset(is_vectorised=False))
    assert toolbox.evaluate(tree)[0] < 1e-12
    assert (tree[2].value, tree[5].value) == pytest.approx((3.1, 1.4))
    np.testing.assert_allclose(toolbox.predict(tree, X), y, 1e-6)
