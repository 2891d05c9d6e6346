"""A fit's measures, for methods that report their formulas in different ways."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import sympy

from baselines.benchmark.black_boxes import BlackBoxProblem
from baselines.benchmark.fitting import fit_method
from baselines.benchmark.measures import count_parameters, is_readable, judge_symbolic_solution
from baselines.benchmark.methods import Method, parse_method
from baselines.benchmark.problems import FormulaProblem, TableProblem, Variable
from baselines.benchmark.results import parse_curve

ROWS = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (60, 2)), columns=["a", "b"])
TABLE = ROWS.assign(y=ROWS.a / ROWS.b**2)


class FixedModel:
    """Predicts the first column over the square of the second, and returns a given formula."""

    def __init__(self, formula, front=(), callback=None):
        self.formula, self.front_, self.callback = formula, {"formula": front}, callback

    def fit(self, X, y):
        for error in (0.5, 0.7, 0.25):
            self.callback(SimpleNamespace(error=error))

    def predict(self, X):
        return X.iloc[:, 0] / X.iloc[:, 1] ** 2

    def sympy(self):
        return self.formula


def fit_fixed_model(split, formula, front=()):
    method = Method("fixed", f"{__name__}:FixedModel", {"formula": formula, "front": front})
    return fit_method(method, split, 1.0, 0, 1)


def build_split(names):
    first, second = map(sympy.Symbol, names)
    variables = dict.fromkeys(names, Variable(1, 2))
    return FormulaProblem("suite", "name", first / second**2, variables).split(0)


@pytest.mark.parametrize(
    ("names", "formula"),
    [
        (["q", "r"], sympy.sympify("x0/x1**2")),
        (["q", "r"], sympy.Symbol("q", real=True) / sympy.Symbol("r", positive=True) ** 2),
        (["q", "r"], "q / r^2"),
        (["q", "r"], "div(X0, mul(X1, X1))"),
        (["q", "r"], "x_1 / Square(x_2)"),
        (["E", "a b"], "x0 / x1**2"),
        (["E", "pi"], "E / pi**2"),
        (["x1", "x2"], "x0 / x1**2"),
        (["x1", "x0"], "x0 / x1**2"),
        (["x1", "x0"], "x1 / x0**2"),
    ],
)
def test_formula_is_read_by_name_or_by_position(names, formula):
    split = build_split(names)
    measures, actual = fit_fixed_model(split, formula)
    assert actual == split.truth
    assert judge_symbolic_solution(actual, split, measures["r2"])


@pytest.mark.parametrize(
    "formula", ["__import__('pathlib').Path('executed').touch()", "q +", sympy.Symbol("z"), None]
)
def test_invalid_formula_keeps_the_predictions_and_gives_a_message(formula, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    measures, actual = fit_fixed_model(build_split(["q", "r"]), formula)
    assert actual is None and measures["r2"] == pytest.approx(1)
    assert measures["message"].startswith("formula: ")
    assert not (tmp_path / "executed").exists()


def test_curve_records_each_improvement():
    seconds, errors = parse_curve(fit_fixed_model(build_split(["q", "r"]), "q")[0]["curve"])
    assert list(errors) == [0.5, 0.25] and seconds[0] <= seconds[1]


def test_compact_score_takes_the_best_short_formula_of_the_front():
    split = TableProblem("suite", "name", TABLE).split(0)
    a, b = sympy.symbols("a b")
    long = a / b**2 + sum(1e-9 * sympy.sin(k * a) for k in range(1, 6))
    measures, _ = fit_fixed_model(split, long, front=[a, a / b**2.1, a / b])
    error = np.mean((split.X_test.a / split.X_test.b**2.1 - split.y_test) ** 2)
    assert measures["compact_r2"] == pytest.approx(1 - error / split.y_test.var())


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("sin(exp(a))/b**4", True),
        ("a**4.5", False),
        ("+".join(f"tanh({k}*a + 1)" for k in range(1, 16)), True),
        ("+".join(f"tanh({k}*a + 1)" for k in range(1, 17)), False),
        ("+".join(f"tanh({k}*a + 1)" for k in range(1, 9)) + "+ sin(exp(b))", False),
        ("*".join(f"tanh({k}*a + 1)" for k in range(1, 9)), False),
    ],
)
def test_is_readable(formula, expected):
    assert is_readable(sympy.sympify(formula)) is expected


def test_parameters_exclude_signs_and_exact_exponents():
    assert count_parameters(sympy.sympify("2*a**2 - sqrt(b)*a**1.5/(b + 0.3)")) == 3


@pytest.mark.parametrize("kind", ["boosting", "mlp"])
def test_black_box_problem_targets_the_black_box_and_keeps_the_labels(kind):
    split = BlackBoxProblem("suite", "name", TABLE, kind=kind).split(0)
    np.testing.assert_allclose(split.y_test, split.black_box.predict(split.X_test))
    np.testing.assert_allclose(split.labels, split.X_test.a / split.X_test.b**2)


def test_metamodel_queries_the_black_box():
    split = BlackBoxProblem("suite", "name", TABLE, kind="mlp").split(0)
    split.y_train[:] = np.random.default_rng(0).permutation(split.y_train)
    method = parse_method("metamodel(n_rounds=1, max_queries=100, max_time=None)")
    measures, formula = fit_method(method, split, 1.0, 0, 1)
    assert measures["r2"] > 0.9 and measures["curve"]
    assert formula.free_symbols == set(sympy.symbols("a b"))
