import numpy as np
import pytest

import deap_kst as kst
from deap_kst.constraints.pi_groups import find_pi_groups
from deap_kst.constraints.units import parse_unit

NAMES, UNITS = ["m", "v", "c", "angle"], ["kg", "m/s", "km/h", "rad"]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("0.5*m*v**2", True),
        ("m*c**2/sqrt(1 - v**2/c**2)*sin(angle)", True),
        ("m*v*abs(c - v)*(v/c)**0.37", True),
        ("m*v", False),
        ("m*v**2 + 1.5", False),
        ("m*v**2*exp(v)", False),
        ("m*v**2.0", False),
    ],
)
def test_consistency_with_dimensionless_constants(formula, expected):
    assert kst.DimensionConstraint(UNITS, "J")(kst.parse_tree(formula, NAMES)) is expected


def test_units_of_constants_are_inferred_in_the_users_symbols():
    constraint = kst.DimensionConstraint(UNITS, "J", dimensional_constants=True)
    tree = kst.parse_tree("1.5*m*exp(2.5*c) + 3.5", NAMES)
    units = dict(zip(tree.numbers[tree.program.free], constraint.infer_constant_units(tree)))  # noqa: B905
    assert constraint(tree) and units == {1.5: "J/kg", 2.5: "h/km", 3.5: "J"}
    assert not constraint(kst.parse_tree("1.5*m*exp(c)", NAMES))


@pytest.mark.parametrize(
    "text", ["kg m² s⁻²", "N*m", "kg*m^2/s^2", "W/(1/s)", "µJ", "J**(1/2)*J**0.5"]
)
def test_spellings_of_a_unit(text):
    assert parse_unit(text).dimensions == {"[mass]": 1, "[length]": 2, "[time]": -2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("m**9**9**9", "product or quotient"),
        ("(((9**99)**99)**99)**99", "product or quotient"),
        ("__import__('os')", "product or quotient"),
        ("m*" * 60 + "m", "more than 100 characters"),
        ("metr", "'metr' cannot be parsed"),
        ("m/(s", "cannot be parsed"),
        ("°C", "has an offset"),
        ("J/degC", "has an offset"),
    ],
)
def test_invalid_units_are_named(text, message):
    with pytest.raises(ValueError, match=message):
        parse_unit(text)


def test_every_tree_of_the_groups_expands_to_an_equal_consistent_tree(random_trees, positive_rows):
    constraint = kst.DimensionConstraint(["m", "m/s**2", "s"], "m/s")
    groups = find_pi_groups(constraint.dimensions, positive_rows, positive_rows[:, 0])
    features, monomial, _ = groups.transform(positive_rows)
    assert np.count_nonzero(np.ptp(features, axis=0)) == 1
    for tree in random_trees:
        if (np.abs(expected := tree.predict(features) * monomial) < 1e6).all():
            expanded = groups.expand_tree(tree)
            np.testing.assert_allclose(expanded.predict(positive_rows), expected, 1e-6, 1e-9)
            assert constraint(expanded)
