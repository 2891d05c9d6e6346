"""The laws' formulas with named constants."""

from baselines.uncertainty.laws import name_constants


def test_names_every_number_but_one_and_integer_exponents():
    formula, constants = name_constants("3.1e4*(1 - (2.5/r)**6)*r**2.5 + 31000")
    assert formula == "theta0 * (1 - (theta1 / r) ** 6) * r ** theta1 + theta2"
    assert constants == {"theta0": 31000, "theta1": 2.5, "theta2": 31000}
