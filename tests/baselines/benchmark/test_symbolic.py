import numpy as np
import pandas as pd
import pytest
import sympy

from baselines.benchmark.measures import (
    judge_symbolic_solution,
    measure_formula,
    measure_predictions,
)
from baselines.benchmark.problems import Split
from baselines.benchmark.symbolic import is_symbolic_solution
from baselines.peers.protected import protected_div

X = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (20, 3)), columns=list("xyz"))
x, y, z = sympy.symbols("x y z")


@pytest.mark.parametrize(
    ("formula", "truth"),
    [
        ("x*y + 7.5", "x*y"),
        ("-3.1*x*y", "x*y"),
        ("1e-7*x*y", "x*y"),
        ("1.0002*x*y**0.99999 + 1e-9*z + 0.3", "x*y"),
        ("0.0795775*x/y**2 + 2e-8", "x/(4*pi*y**2)"),
        ("sin(6.283185*x)**2", "sin(2*pi*x)**2"),
        ("3*x/(3 + x*y)", "x/(1 + x*y/3)"),
        ("0.7*x/(0.7 + 0.23333333*x*y) + 1e-6", "x/(1 + x*y/3)"),
        ("x/sqrt(1 - 1.100001e-17*y**2)", "x/sqrt(1 - 1.1e-17*y**2)"),
        ("2*sin(x)*cos(x)", "sin(2*x)"),
        ("log(0.0123*x) + log(y)", "log(x*y)"),
        ("sqrt(x)*sqrt(y)", "sqrt(x*y)"),
        ("(0.0625*x + 0.5)*(16*y + 3) - 0.1875*x - 8*y", "x*y"),
        ("exp(-0.5*x**2 - 0.9189)", "exp(-x**2/2)/sqrt(2*pi)"),
        ("x + 0.93457944*y", "x + y/1.07"),
    ],
)
def test_solutions(formula, truth):
    assert is_symbolic_solution(sympy.sympify(formula), sympy.sympify(truth), X)


@pytest.mark.parametrize(
    ("formula", "truth"),
    [
        ("2*x*y + 1", "x*y"),  # a term or a factor, not both
        ("x*y + 0.002*z", "x*y"),
        ("x*y**0.998", "x*y"),
        ("x*y*tanh(20*z)", "x*y"),  # equal in double precision only
        ("x - x**3/6 + x**5/120 - x**7/5040", "sin(x)"),
        ("sin(x + 1.5707963)", "cos(x)"),  # SRBench rounds the phase to 1.571
        # Feynman I.12.2: the second term is small only after expansion, which SRBench does not do.
        ("1.5e-6*y*(52486*x - y**4)/z**2", "x*y/(4*pi*z**2)"),
        ("0.002*y*(40*x - 0.01*y**4)/z**2", "x*y/(4*pi*z**2)"),
        ("x", "x/sqrt(1 - 1.1e-17*y**2)"),
        ("3.0", "x"),
        ("0", "x"),
        ("1e-5*x + 1e-5*y", "x"),
        ("x/(1e-5*y + 1e-6*z)", "x"),
        ("(((x + y + z + 0.5)**9 + x)**9 + y)**9", "x"),  # must not be expanded
    ],
)
def test_non_solutions(formula, truth):
    assert not is_symbolic_solution(sympy.sympify(formula), sympy.sympify(truth), X)


def test_a_sign_matters_where_the_variable_takes_both():
    assert is_symbolic_solution(sympy.sqrt(x**2), x, X)
    assert not is_symbolic_solution(sympy.sqrt(x**2), x, X - 1.5)


def test_protection_is_removed_and_poor_fits_are_not_judged():
    target = (X["x"] / X["y"]).to_numpy()
    split = Split(X, target, X, target, x / y)
    assert judge_symbolic_solution(protected_div(x, y), split, 1.0)
    assert not judge_symbolic_solution(50 * x / y, split, -3.0)
    assert measure_formula(protected_div(x, y))["size"] == 5  # Mul, x, Pow, y, -1


def test_prediction_measures():
    target = np.arange(20.0)
    split = Split(X, target, X, target)
    close = measure_predictions(target + 0.1, split)
    assert close["r2"] == pytest.approx(1 - 0.01 / 33.25)
    assert close["accurate"]
    assert not measure_predictions(target + 0.2, split)["accurate"]
    broken = measure_predictions(np.where(target == 3, np.nan, target), split)
    assert (broken["r2"], broken["nonfinite"], broken["accurate"]) == (-np.inf, 1, False)
