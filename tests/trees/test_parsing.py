import numpy as np
import pytest
import sympy
from scipy import special

import deap_kst as kst
from deap_kst.primitives.parsing import FUNCTIONS
from deap_kst.trees.parsing import parse_parametric_tree

X = np.random.default_rng(0).uniform(0.1, 0.9, (40, 2))
a, b = X.T
REFERENCES = {
    "1.5*sin(1.2*a) + b": 1.5 * np.sin(1.2 * a) + b,
    "a^2/(2*pi) - 0.5/b + 3": a**2 / (2 * np.pi) - 0.5 / b + 3,
    "a**b + 2**a - 2.5**(-b) + a**-1.5": a**b + 2**a - 2.5**-b + a**-1.5,
    "cos(a) + tan(b) + tan(a + pi/2)": np.cos(a) + np.tan(b) - 1 / np.tan(a),
    "sinh(a)*cosh(b)/tanh(a**5)": np.sinh(a) * np.cosh(b) / np.tanh(a**5),
    "asin(a) + acos(b) + atan(a*b)": np.arcsin(a) + np.arccos(b) + np.arctan(a * b),
    "arcsin(a) + arccos(b) + arctan(a*b)": np.arcsin(a) + np.arccos(b) + np.arctan(a * b),
    "exp(-a)*log(b) + log10(a) + sqrt(b)": np.exp(-a) * np.log(b) + np.log10(a) + np.sqrt(b),
    "erf(a) + gamma(b - 1)": special.erf(a) + special.gamma(b - 1),
    "abs(a - b) + Abs(a - 0.5)": abs(a - b) + abs(a - 0.5),
    "abs(exp(a)) + abs(b*2**sqrt(a))": np.exp(a) + b * 2 ** np.sqrt(a),
    "sign(a - b) + floor(5*a)": np.sign(a - b) + np.floor(5 * a),
    "max(a, b, 0.5) + min(a, 2.0*b)": X.max(axis=1).clip(0.5) + np.minimum(a, 2 * b),
    "Max(0, a - b) + Min(0, a - 0.5)": (a - b).clip(0) + (a - 0.5).clip(None, 0),
    "hinge(a - 0.4) + step(b - 0.5)": (a - 0.4).clip(0) + (b > 0.5),
    "Heaviside(floor(3*a) - 1)": np.heaviside(np.floor(3 * a) - 1, 0.5),
    "7": np.full(len(X), 7),
}


def get_free_numbers(tree):
    return sorted(tree.numbers[tree.program.free])


@pytest.mark.parametrize("text", REFERENCES)
def test_a_parsed_tree_and_its_printed_formula_compute_the_text(text):
    tree = kst.parse_tree(text, ["a", "b"])
    np.testing.assert_allclose(tree.predict(X), REFERENCES[text], rtol=1e-12, atol=1e-14)
    reparsed = kst.parse_tree(str(tree.sympy()))
    np.testing.assert_allclose(reparsed.predict(X), REFERENCES[text], rtol=1e-12, atol=1e-14)


def test_the_references_cover_every_function_of_the_parser():
    assert all(f"{name}(" in "".join(REFERENCES) for name in FUNCTIONS)


def test_printed_random_trees_parse_back(random_trees, positive_rows):
    for tree in random_trees[:25]:
        reparsed = kst.parse_tree(str(tree.sympy()))
        np.testing.assert_allclose(reparsed.predict(positive_rows), tree.predict(positive_rows))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x0**2/2 + pi*cos(x1 + 3)", []),
        ("2.0*(x0 + 1) - 1.5*x1**0.5", [-1.5, 0.5, 2.0]),
        ("0.0*x0 + exp(x1 + 1.0)", [0.0, 1.0]),
        ("x0/4.0", [0.25]),
        ("min(x0, 8.0)", [8.0]),
    ],
)
def test_only_decimals_are_free(text, expected):
    assert get_free_numbers(kst.parse_tree(text)) == expected


def test_decimals_train():
    tree = kst.parse_tree("1.5*sin(1.2*x0) + x1", ["x0", "x1"])
    kst.LamarckianEvaluator(X, 2 * np.sin(1.7 * a) + b, steps=50)(tree)
    assert get_free_numbers(tree) == pytest.approx([1.7, 2])


def test_feature_names_are_never_interpreted():
    names = ["E", "gamma", "lambda", "flow m^3", "\N{MICRO SIGN}", "pi"]
    text = "E + 2*gamma(gamma) + 3*'lambda' + 4*Symbol('flow m^3') + 5*\N{MICRO SIGN} + 6*pi"
    assert kst.parse_tree(text, names).predict([[1, 2, 1, 1, 1, 1]]).tolist() == [21]


def test_listed_primitives_are_called_by_name():
    bump = kst.Primitive("bump", "h / (1 + (k*x)**2)")
    tree = kst.parse_tree("bump(x1, 2, 3.0) + cos(sqrt(x0))", primitives=[bump, "cos", "sqrt"])
    np.testing.assert_allclose(tree.predict(X), 2 / (1 + 9 * b**2) + np.cos(np.sqrt(a)))
    assert {edge.primitive.name for edge in tree.root.walk()} == {"identity", "bump", "cos", "sqrt"}
    assert get_free_numbers(tree) == [3.0]
    with pytest.raises(ValueError, match=r"a constant for each.*\('h', 'k'\)"):
        kst.parse_tree("bump(x1, x0, 3.0)", primitives=[bump])


@pytest.mark.parametrize(
    "text",
    [
        "V*S/(K + S)",
        "V*exp(-S/K)/K - 2*V",
        "S**V + S**(-K) + K**S",
        "V*K*S + 0.5",
        "max(V*S, K) - min(V, K*S)",
        "-V",
    ],
)
def test_named_constants_are_located_in_the_numbers(text):
    tree, indices = parse_parametric_tree(text, ["S"], {"V": 0.1}, train_decimals=False)
    assert tree.numbers[indices["V"]].tolist() == [0.1] * len(indices["V"])
    assert sorted(sum(indices.values(), [])) == tree.program.free.tolist()
    numbers, values = tree.numbers.copy(), {"V": 1.3, "K": 0.7}
    for name in indices:
        numbers[indices[name]] = values[name]
    tree.numbers = numbers
    formula = sympy.sympify(text, {name: sympy.Symbol(name) for name in "SVK"}).subs(values)
    np.testing.assert_allclose(tree.predict(X), sympy.lambdify(sympy.Symbol("S"), formula)(a))


def test_initial_values_must_name_constants():
    with pytest.raises(ValueError, match=r"initial has \['k'\].*\['K'\]"):
        parse_parametric_tree("K*S", ["S"], {"k": 2})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("k*x0", "uses k, but the features are x0"),
        ("x0 +", "not a formula"),
        ("bessel(x0)", "not allowed"),
        ("__import__('os').getcwd()", "not allowed"),
        ("x0 if x0 > 0 else 1", "not allowed"),
        ("exp^x0", "not allowed"),
        ("max(x0)", "2 to 20 arguments"),
        ("sin(x0, x0)", "1 argument"),
        ("x0/0.0", "not a finite real number"),
        ("(-2)**x0", "positive base"),
        ("9.0**9.0**9.0**9.0*x0", "not a finite real number"),
        ("gamma(10**9)*x0", "too large"),
    ],
)
def test_invalid_text_is_rejected(text, message):
    with pytest.raises(ValueError, match=message):
        kst.parse_tree(text)
