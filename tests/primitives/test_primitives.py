import pickle
import random

import autograd.numpy as anp
import numpy as np
import pytest
import sympy

import deap_kst as kst
from deap_kst.primitives.library import BUILT_IN
from deap_kst.primitives.parsing import FUNCTIONS

X = np.linspace(0.1, 0.9, 9)
PAPER = {
    "exponential": lambda a, b: a * np.exp(-b * X),
    "sinusoid": lambda a, b, c: a * np.sin(b * X + c),
    "cubic": lambda a, b, c, d: a * X**3 + b * X**2 + c * X + d,
    "logarithm": lambda a, b, c: a * np.log(b * X + c),
    "rational": lambda a, b, c, d: a * X / (b * X**2 + c * X + d),
}


def test_paper_primitives_match_the_published_formulas():
    pset = kst.paper_primitives(1)
    assert [primitive.name for primitive in pset] == list(PAPER)
    for primitive in pset:
        params = primitive.draw(random.Random(1))
        np.testing.assert_allclose(primitive.function(X, *params), PAPER[primitive.name](*params))


def test_polynomials_match_numpy_and_cost_more_with_degree():
    coefficients = np.arange(1.0, 14)
    values = kst.polynomial(12).function(X, *coefficients)
    np.testing.assert_allclose(values, np.polyval(coefficients, X))
    assert kst.polynomial(2).cost < kst.polynomial(3).cost


@pytest.mark.parametrize(
    "definition", ["a / (1 + (b*x)**2)", lambda x, a, b: a / (1 + anp.square(b * x))]
)
def test_a_users_primitive_trains_prints_and_pickles(definition):
    bump = kst.Primitive("bump", definition)
    tree = kst.KSTTree([kst.Edge(bump, 0, 1.0, (1.0, 1.0), pinned=1)])
    y = 3 / (1 + 4 * X**2)
    kst.LamarckianEvaluator(X[:, None], y, steps=50)(tree)
    np.testing.assert_allclose(np.abs(tree.edges[0].params), (3, 2), rtol=1e-6)
    np.testing.assert_allclose(sympy.lambdify("x0", tree.sympy())(X), y, rtol=1e-6)
    assert pickle.loads(pickle.dumps(tree)) == tree


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"definition": "log(-1 - x**2)"}, "nowhere finite"),
        ({"definition": "a*x", "cost": -1}, "cost"),
        ({"definition": "a*x", "init": lambda rng: (1, 2)}, "initialiser gives 2"),
        ({"definition": lambda x, a: a}, "one value for each x"),
        ({"definition": lambda x, a: np.exp(np.asarray(a * x, float))}, "autograd.numpy"),
    ],
)
def test_an_invalid_primitive_is_rejected_on_creation(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        kst.Primitive("invalid", **arguments)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ValueError, match="'sech'.*'tanh'"):
        kst.PrimitiveSet(["sech"], 2)


def test_every_built_in_primitive_passes_validation():
    for primitive in BUILT_IN.values():
        validated = kst.Primitive(primitive.name, primitive.formula, init=primitive.init)
        assert validated.expression == primitive.expression
        assert validated.parameters == primitive.parameters


@np.errstate(all="ignore")
def test_the_numpy_form_of_every_built_in_primitive_equals_its_sympy_form():
    x = np.array([-2.5, -1, -0.3, 0, 0.4, 1, 2.2, np.nan])
    for primitive in BUILT_IN.values():
        arguments = x, *np.linspace(0.7, 1.9, len(primitive.parameters))
        expected = primitive.function(*arguments)
        np.testing.assert_allclose(primitive.numpy_function(*arguments), expected, rtol=1e-13)


def test_every_function_name_of_the_parser_is_a_primitive():
    assert len(kst.PrimitiveSet(FUNCTIONS, 1)) == len(FUNCTIONS)
    assert list(kst.PrimitiveSet(["max", "min", "hinge"], 1)) == [BUILT_IN["hinge"]] * 3


def test_a_parameter_may_have_the_name_of_a_special_function():
    primitive = kst.Primitive("decay", "max*exp(-gamma*x) + gamma(step)")
    assert primitive.parameters == ("gamma", "max", "step")
    np.testing.assert_allclose(primitive.function(X, 2.0, 3.0, 4.0), 3 * np.exp(-2 * X) + 6)


def test_the_search_uses_exactly_the_named_functions():
    rows = np.random.default_rng(0).uniform(1, 4, (60, 2))
    y = np.sqrt(rows[:, 0]) * np.cos(rows[:, 1])
    model = kst.KSTRegressor(primitives=["sqrt", "cos"], n_rounds=2, random_state=0).fit(rows, y)
    assert str(model.sympy()) == "sqrt(x0)*cos(x1)"
