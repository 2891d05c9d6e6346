import random

import cloudpickle
import mpmath
import numpy as np
import pytest
import sympy
from autograd.test_util import check_grads

from baselines import meijer_primitive
from baselines.formulas import evaluate_formula
from deap_kst import KSTTree, LamarckianEvaluator
from deap_kst.gp.operators.initialization import create_random_edge

X = np.linspace(-1.5, 1.5, 6)


def test_the_edge_is_g_of_a_square():
    parameters = w, scale, shift, a1, a2, b1, b2, b3 = meijer_primitive().draw(random.Random(0))
    squares = (scale * X + shift) ** 2 + 0.001
    expected = [w * float(mpmath.meijerg([[a1], [a2]], [[b1, b2], [b3]], z)) for z in squares]
    np.testing.assert_allclose(meijer_primitive().function(X, *parameters), expected, rtol=1e-9)


@pytest.mark.parametrize("order", [(1, 0, 0, 2), (2, 1, 2, 3), (2, 2, 3, 3), (2, 0, 1, 3)])
def test_derivatives_match_finite_differences_after_pickling(order):
    edge = meijer_primitive(order)
    function = cloudpickle.loads(cloudpickle.dumps(edge.function))
    parameters = np.array(edge.draw(random.Random(1)))
    check_grads(lambda p: function(X, *p), modes=["fwd", "rev"], order=1)(parameters)
    check_grads(lambda x: function(x, *parameters), modes=["fwd", "rev"], order=2)(X)


def test_the_power_order_points_to_the_built_in():
    with pytest.raises(ValueError, match="power"):
        meijer_primitive((0, 1, 3, 1))


@pytest.mark.parametrize("optimizer", ["lm", "adam"])
def test_a_tree_with_a_meijer_edge_trains_and_exports(optimizer):
    rows = np.linspace(-1.5, 1.5, 40)[:, None]
    y = 2 * np.exp(-((rows[:, 0] - 0.3) ** 2))
    tree = KSTTree([create_random_edge(meijer_primitive(), 0, random.Random(0))])
    LamarckianEvaluator(rows, y, optimizer=optimizer, steps=150)(tree)
    assert np.mean((tree.predict(rows) - y) ** 2) < 0.01 * y.var()
    exported = evaluate_formula(tree.sympy(), [sympy.Symbol("x0")], rows)
    np.testing.assert_allclose(exported, tree.predict(rows), rtol=1e-9)
