import numpy as np
import pytest
import sympy

import deap_kst as kst
from deap_kst.trees.symbolic import count_nodes

SYMBOLS = sympy.symbols("x0:4")


def generate_ratios(X, y):
    limits = kst.Limits(kst.default_primitives(X.shape[1]))
    return kst.genExactRatios(kst.Guide(kst.LamarckianEvaluator(X, y), limits))


@pytest.mark.parametrize(
    "text",
    [
        "(x0 - 1.7*x1)/(x2*x3 + 0.6)",
        "2.3*x0 + 1.1 + x1/(x2**2 - 3.1*x3)",
        "x0*x1 - 0.4/(x0 + x3 + 1.9)",
    ],
)
def test_a_ratio_with_poles_between_the_rows_is_exact_on_new_rows_and_short(text):
    truth = sympy.sympify(text)
    X, X_new = np.random.default_rng(0).uniform(-5, 5, (2, 400, 4))
    function = sympy.lambdify(SYMBOLS, truth)
    (tree,) = map(kst.KSTTree, generate_ratios(X, function(*X.T)))
    np.testing.assert_allclose(tree.predict(X_new), function(*X_new.T), rtol=1e-7)
    assert count_nodes(tree.sympy()) <= 1.5 * count_nodes(truth) + 2


@pytest.mark.parametrize(
    "function",
    [np.exp, np.arctan, lambda x: (x + 2) ** 0.74, lambda x: 1 / x + 1e-6 * np.sin(1e4 * x)],
    ids=["exp", "arctangent", "power", "noise"],
)
def test_a_rational_approximation_is_not_returned_as_exact(function):
    X = np.random.default_rng(0).uniform(0.1, 1.5, (300, 1))
    assert generate_ratios(X, function(X[:, 0])) == []
