"""regressor.py, called as SRBench's evaluation script calls it."""

import signal

import numpy as np
import pandas as pd
import pytest
import sympy
from sklearn.base import clone

from baselines.srbench import regressor

X = pd.DataFrame(np.random.default_rng(0).uniform(1, 3, (100, 2)), columns=["mass", "x0"])


def assert_model_is_what_predicts(est, rows):
    formula = sympy.parse_expr(regressor.model(est, X))
    values = sympy.lambdify(sympy.symbols(list(X)), formula)(*X.to_numpy().T)
    np.testing.assert_allclose(values, est.predict(rows), rtol=1e-7, atol=1e-9)
    return formula


@pytest.mark.parametrize("rows", [X, X.to_numpy()], ids=["frame", "array"])
def test_the_model_is_a_string_in_the_frames_names(rows):
    est = clone(regressor.est).set_params(**regressor.eval_kwargs["test_params"])
    est.random_state, est.max_time = 0, 20
    est.fit(rows, (X["mass"] * X["x0"] ** 2).to_numpy())
    assert assert_model_is_what_predicts(est, rows) == sympy.parse_expr("mass * x0**2")
    assert regressor.complexity(est) == 5  # Mul, mass, Pow, x0, 2


@pytest.mark.skipif(not hasattr(signal, "SIGALRM"), reason="SRBench runs on Unix")
def test_an_alarm_inside_fit_leaves_a_model():
    def raise_timeout(*_):
        raise TimeoutError

    y = np.random.default_rng(1).normal(X["mass"], 0.1)
    clone(regressor.est).set_params(max_time=0.1).fit(X, y)  # compiles before the alarm is set
    est = clone(regressor.est)
    previous = signal.signal(signal.SIGALRM, raise_timeout)
    signal.alarm(1)
    try:
        with pytest.raises(TimeoutError):
            est.fit(X, y)
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, previous)
    assert_model_is_what_predicts(regressor.get_best_solution(est), X)
    population = regressor.get_population(est)
    assert len({assert_model_is_what_predicts(member, X) for member in population}) > 1
