"""Standard errors belong to the numbers that are printed, and not to the tree's."""

import numpy as np
import pytest
from scipy.optimize import curve_fit

from deap_kst.exports import format_measurement

x = np.linspace(30, 70, 25)
y = 3 * np.tanh((x - 50) / 8) + np.random.default_rng(0).normal(0, 0.05, 25)


def test_errors_follow_the_centred_form(build_model):
    model = build_model(["3.0*tanh(0.125*x0 - 6.25)"], x[:, None], y)
    values, covariance = curve_fit(lambda x, a, b, c: a * np.tanh((x + b) / c), x, y, [3, -50, 8])
    errors = np.diag(covariance) ** 0.5
    assert model.constants_.index.tolist() == ["c1", "c2", "c3"]
    np.testing.assert_allclose(model.constants_.iloc[:, :2], np.c_[values, errors], rtol=1e-4)
    a, b, c = map(format_measurement, np.abs(values), errors)
    assert model.text(errors=True) == f"({a})*tanh((x0 - ({b}))/({c}))"
    assert model.latex(errors=True).count(r" \pm ") == 3


def test_redundant_numbers_that_print_as_one_are_one_constant(build_model):
    redundant, plain = (
        build_model([formula], x[:, None], y).constants_
        for formula in ("2.0*(1.5*x0 + 0.5)", "3.0*x0 + 1.0")
    )
    np.testing.assert_allclose(redundant, plain, rtol=1e-5)


@pytest.mark.parametrize(
    ("value", "error", "expected"),
    [
        (4.9301, 0.0284, "4.930 ± 0.028"),
        (-12295.3, 40.2, "-12295 ± 40"),
        (31332.8, 274.2, "(3.133 ± 0.027)e4"),
        (6.815e-11, 1.31e-12, "(6.82 ± 0.13)e-11"),
        (0.01, 0.0996, "0.01 ± 0.10"),
        (1.405, np.inf, "1.405 ± ∞"),
    ],
)
def test_format_measurement(value, error, expected):
    assert format_measurement(value, error) == expected
