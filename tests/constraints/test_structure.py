import pytest

import deap_kst as kst
from deap_kst.primitives.library import GAUSSIAN
from deap_kst.trees.edges import apply, plain, power


@pytest.mark.parametrize(
    ("formula", "limits", "expected"),
    [
        ("sqrt(x0)*x1**2", {"max_nesting": 0}, True),
        ("exp(x0)*sin(x1)**2", {"max_nesting": 1}, True),
        ("exp(x0*sin(x1))", {"max_nesting": 1}, False),
        ("1.5*x0**2 + 2.5", {"max_constants": 2}, True),
        ("1.5*x0**2.1 + 2.5", {"max_constants": 2}, False),
        ("x0*x1**2", {"exponent_range": (2, None)}, True),
        ("x0/x1", {"exponent_range": (0, 4)}, False),
        ("x0**4.01", {"exponent_range": (-4, 4)}, False),
        ("(x0**3*x1)**1.5", {"exponent_range": (-4, 4)}, False),
        ("(x0**2*x1)**1.5", {"exponent_range": (-4, 4)}, True),
        ("exp(5*log(x0))", {"exponent_range": (-4, 4)}, False),
    ],
)
def test_limits_hold_on_the_printed_formula(formula, limits, expected):
    tree = kst.parse_tree(formula, ["x0", "x1"])
    constraints = [kst.StructureConstraint(**limits)]
    assert kst.Limits(kst.default_primitives(2), constraints=constraints)(tree) is expected


def test_exponents_that_merge_in_print_count_as_one():
    tree = kst.KSTTree([apply(GAUSSIAN, power(plain(0), 3.0))])
    assert not kst.StructureConstraint(exponent_range=(-4, 4))(tree)
    assert kst.StructureConstraint(exponent_range=(-4, 6))(tree)
