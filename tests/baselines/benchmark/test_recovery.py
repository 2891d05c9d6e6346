import pytest
import sympy

from baselines.benchmark.problems import FormulaProblem, Variable
from baselines.benchmark.recovery import is_recovered

POSITIVE, SIGNED = Variable(0.5, 5), Variable(-3, 3)


@pytest.mark.parametrize(
    ("truth", "formula", "variable", "noisy", "expected"),
    [
        ("4.905*x**2", "4.90501*x**2", POSITIVE, False, True),
        ("4.905*x**2", "4.91*x**2", POSITIVE, False, False),
        ("4.905*x**2", "5*x**2", POSITIVE, True, True),
        ("4.905*x**2", "4.8*x**2.03", POSITIVE, True, True),
        ("4.905*x**2", "4.8*x**2.0", SIGNED, True, True),
        ("4.905*x**2", "4.9*x**2 + 0.02", SIGNED, True, True),
        ("4.905*x**2", "4.9*x**3", POSITIVE, True, False),
        ("4.905*x**2", "4.905*x**2 + 1e-9*sin(x) + 1e-9*x", POSITIVE, False, False),
        ("6.674e-11/x**2", "9e-10/x**2.1", Variable(1e8, 1e12, "log"), True, True),
        ("2e30*x**0.74", "5e31*x**0.8", Variable(1e-24, 1e-20, "log"), True, True),
        ("4.1e12*exp(-12300/x)", "1e12*exp(-11800/x)", Variable(290, 420), True, True),
        ("4.1e12*exp(-12300/x)", "exp(28 - 12000/x)", Variable(290, 420), True, True),
        ("4.1e12*exp(-12300/x)", "1e-93*x**35.5", Variable(290, 420), True, False),
        ("98*x**2.8/(9150 + x**2.8)", "97/(1 + 7000/x**2.7)", Variable(3, 120, "log"), True, True),
        ("2.4*exp(-0.23*x)*cos(3.7*x)", "2.3*0.8**x*sin(3.71*x + 1.5)", POSITIVE, True, True),
        ("212.7*x/(0.64 + x)", "190*tanh(0.9*x)", POSITIVE, True, False),
        ("x/(1e-17*x + 1)", "x", Variable(1e13, 1e15, "log"), True, False),
    ],
)
def test_is_recovered(truth, formula, variable, noisy, expected):
    truth, formula = sympy.sympify([truth, formula])
    split = FormulaProblem("suite", "name", truth, {"x": variable}).split(0)
    assert is_recovered(formula, truth, split.X_test, split.y_test, noisy=noisy) is expected
