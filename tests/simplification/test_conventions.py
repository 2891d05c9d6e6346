import pytest
import sympy

import deap_kst as kst
from deap_kst.simplification.conventions import write_conventionally


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("3200.0/(16.0 + 1/x)", "200.0*x/(x + 0.0625)"),
        ("12.0/(0.25 + x**-3)", "48.0*x**3/(x**3 + 4.0)"),
        ("8.0/(0.125 + exp(-0.5*x))", "64.0/(1 + 8.0*exp(-0.5*x))"),
        ("3.0/(x + 0.5)", "3.0/(x + 0.5)"),
    ],
)
def test_saturations_show_their_limit(formula, expected):
    tree = write_conventionally(kst.parse_tree(formula, ["x"]))
    assert str(tree.sympy(["x"])) == str(sympy.sympify(expected))
