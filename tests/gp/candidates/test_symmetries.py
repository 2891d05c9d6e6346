import numpy as np
import pytest
import sympy

import deap_kst as kst
from deap_kst.gp.candidates.symmetries import find_reduction

NAMES = ["a", "b", "c", "d"]
X = np.random.default_rng(0).uniform(1, 3, (100, 4))


@pytest.mark.parametrize(
    ("text", "variable_count"),
    [
        ("d*exp(-a*b/c)", 1),
        ("sqrt(a**2 + b**2 - 2*a*b*cos(c - d))", 2),
        ("sin(a + 2.7*b)*tanh(c*d**2)", 2),
        ("a*b/(exp(c*d/(a*b)) - 1)", 1),
        ("sin(a)*tanh(b) + log(c + 1)*cos(d)", 4),
    ],
)
def test_the_target_is_the_factor_times_a_function_of_the_variables(text, variable_count):
    reduction = find_reduction(kst.parse_tree(text, NAMES), X, (), tolerance=1e-6)
    assert len(reduction.variables) == variable_count
    factor, *variables = (
        kst.KSTTree([each.edge]).sympy(NAMES)
        for each in (reduction.factor, *reduction.variables.values())
    )
    # A function of the variables adds nothing to the rank of their Jacobian.
    symbols = sympy.symbols(NAMES)
    jacobian = sympy.Matrix([*variables, sympy.sympify(text) / factor]).jacobian(symbols)
    values = sympy.lambdify(symbols, jacobian)(*X[0])
    assert np.linalg.matrix_rank(values, tol=1e-9) == variable_count


def test_an_approximate_slope_becomes_one_in_the_users_units():
    pilot = kst.parse_tree("cos(2*a - 5.1*b) + 0.01*a*b", NAMES)
    reduction = find_reduction(pilot, X, (2.0, 5.0, 1.0, 1.0), tolerance=0.1)
    (variable,) = reduction.variables.values()
    np.testing.assert_allclose(abs(variable.unit * variable.values), abs(2 * X[:, 0] - 5 * X[:, 1]))


def test_an_expanded_tree_equals_the_factor_times_the_tree_of_the_variables():
    reduction = find_reduction(kst.parse_tree("d*exp(-a*b/c)", NAMES), X, (), tolerance=1e-6)
    ((index, variable),) = reduction.variables.items()
    tree = kst.parse_tree(f"1.5*sin({NAMES[index]}) + 2", NAMES)
    expected = reduction.factor.values * (1.5 * np.sin(variable.values) + 2)
    np.testing.assert_allclose(kst.KSTTree(reduction.expand_tree(tree)).predict(X), expected)
