import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.optimize import curve_fit

import deap_kst as kst
from deap_kst.composition.inversion import invert_tree
from deap_kst.composition.template import parse_template
from deap_kst.composition.template_units import infer_function_constraints

X = pd.DataFrame(np.random.default_rng(0).uniform(1, 3, (60, 3)), columns=["m", "h", "v"])
NOISE = np.random.default_rng(1).normal(0, 0.02, 60)
UNITS = {"units": {"m": "kg", "h": "m", "v": "m/s"}, "target_unit": "N"}


@pytest.fixture(scope="module")
def model(create_regressor):
    """The constant c is tied between two positions."""
    model = create_regressor(template="m*f(h) + c*v + c", primitives=["power"], loss="squared")
    return model.fit(X, 1.5 * X.m * X.h**2 + 0.7 * (X.v + 1) + NOISE)


def test_constants_and_their_errors_match_scipy(model):
    y = 1.5 * X.m * X.h**2 + 0.7 * (X.v + 1) + NOISE
    (a, c), covariance = curve_fit(lambda _, a, c: a * X.m * X.h**2 + c * (X.v + 1), X.m, y)
    parts = model.template_parts_
    assert float(parts["f(h)"] / sympy.Symbol("h") ** 2) == pytest.approx(a)
    expected = [c, covariance[1, 1] ** 0.5]
    assert model.constants_.loc["c"].tolist()[:2] == pytest.approx(expected, rel=1e-3)
    assert str(model) == f"prediction = m*f(h) + c*v + c\n  f(h) = {a:.4g}*h**2\n  c = {c:.4g}"


def test_every_row_of_a_loaded_front_has_the_form(model, tmp_path):
    model.save(tmp_path / "model.json")
    loaded = kst.load(tmp_path / "model.json")
    assert (str(loaded), loaded.template) == (str(model), model.template)
    assert len(loaded.front_) > 1
    for row in map(loaded.select, range(len(loaded.front_))):
        f, c = sympy.lambdify("h", row.template_parts_["f(h)"]), float(row.template_parts_["c"])
        np.testing.assert_allclose(row.predict(X), X.m * f(X.h) + c * X.v + c)


def test_two_functions_are_recovered_under_a_root(create_regressor):
    y = np.sqrt(X.h**2 * X.m + 2.5 * X.v / X.m)
    model = create_regressor(template="sqrt(m*f(h) + g(v/m))", primitives=["power"]).fit(X, y)
    f, g = (sympy.lambdify(list(X), each)(4, 5, 6) for each in model.template_parts_.values())
    assert (f, g) == pytest.approx((25, 3.75))


def test_an_interrupt_keeps_a_formula_of_the_form(create_regressor):
    def interrupt(_):
        raise KeyboardInterrupt

    model = create_regressor(template="f(h)/(m + f(h))", primitives=["power"], callback=interrupt)
    with pytest.warns(UserWarning, match="interrupted"):
        model.fit(X, 2.5 * X.h / (X.m + 2.5 * X.h) + NOISE / 100)
    f = sympy.lambdify("h", model.template_parts_["f(h)"])(X.h)
    np.testing.assert_allclose(f, 2.5 * X.h, rtol=0.01)
    np.testing.assert_allclose(model.predict(X), f / (X.m + f))


def test_a_template_that_cannot_meet_a_constraint_is_an_error(create_regressor):
    model = create_regressor(template="f(h) - v", monotonic={"v": 1}, primitives=["power"])
    with pytest.raises(ValueError, match="no formula was found for template"):
        model.fit(X, X.h - X.v)
    assert not hasattr(model, "fronts_")


@pytest.mark.parametrize(
    ("text", "inverse"),
    [("exp(x0)", lambda y: np.log(y)), ("1/(x0 + 2) + 1", lambda y: 1 / (y - 1) - 2)],
)
def test_inversion_matches_the_closed_form(text, inverse):
    y = np.array([1e-9, 0.5, 2, 1e6])
    values, _ = invert_tree(kst.parse_tree(text), np.ones((4, 1)), y, 0)
    np.testing.assert_allclose(values, inverse(y), rtol=1e-9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a*m", "no unknown function"),
        ("ln(m)*f(h)", "no function is named 'ln'"),
        ("m(h)", "m is a feature"),
        ("f(h) - f(v)", "same arguments"),
        ("f(a*h)", "features alone"),
        ("f(g(h))", "not allowed"),
        ("f()", "1 to 20 positional"),
        ("f*f(h)", "both a constant and a function"),
        ("m + f(h) - f(h)", "f cancels out"),
        ("f(h).__class__", "not allowed"),
        ("f(h) +", "not a formula"),
        ("f(h)" + " + m" * 300, "longer than 1,000"),
        (" + ".join(f"f{k}(h)" for k in range(6)), "6 unknown functions"),
    ],
)
def test_invalid_text_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        parse_template(text, list(X))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"template": "f(h)", "group_by": "m"}, "template cannot be combined with group_by"),
        ({"template": "f(h)", "warm_start": True}, "template cannot be combined with warm_start"),
        ({"template": "m*f(h)", **UNITS}, r"no functions give .* \[length\] in f\(h\)"),
        ({"template": "m*f(h, v) + c", **UNITS}, "set dimensional_constants=True"),
        ({"template": "m*f(h + v, v)", **UNITS}, r"within an argument of f\(h \+ v, v\)"),
        ({"template": "f(log(h - 2))"}, "arguments are undefined"),
    ],
)
def test_invalid_parameters_are_refused(parameters, message):
    with pytest.raises(ValueError, match=message):
        kst.KSTRegressor(**parameters).fit(X, X.h)


def assert_constants_match_scipy(model, names, function, y):
    values, covariance = curve_fit(function, X.m, y, model.constants_.value)
    assert model.constants_.index.tolist() == names
    np.testing.assert_allclose(model.constants_.value, values, rtol=1e-4)
    errors = np.sqrt(covariance.diagonal())
    np.testing.assert_allclose(model.constants_.standard_error, errors, rtol=1e-3)


@pytest.mark.parametrize(
    ("template", "names", "function"),
    [
        ("m*f(h) + sqrt(f(h))", ["c1"], lambda m, a=2.5: m * a * X.h**2 + np.sqrt(a) * X.h),
        ("k*f(h)/(k + m)", ["k", "c1"], lambda m, k=2.5, a=3: k * a * X.h**2 / (k + m)),
    ],
)
def test_constants_are_those_of_the_printed_parts(create_regressor, template, names, function):
    """SymPy writes the first with the root of a constant, and the second with a product of two."""
    y = function(X.m) + NOISE
    model = create_regressor(template=template, primitives=["power"], loss="squared").fit(X, y)
    assert_constants_match_scipy(model, names, function, y)


def test_units_determine_a_function_of_a_template(create_regressor):
    y = 0.5 * X.m * X.v**2 / X.h + NOISE
    model = create_regressor(template="m*f(h, v)", loss="squared", **UNITS).fit(X, y)
    assert_constants_match_scipy(model, ["c1"], lambda m, a: a * m * X.v**2 / X.h, y)
    constraint = kst.DimensionConstraint(["kg", "m", "m/s"], "N")
    assert all(constraint(candidate.tree) for candidate in model.fronts_[0].candidates)


@pytest.mark.parametrize(
    ("text", "dimensional_constants", "expected"),
    [
        ("m*f(h, v)", False, ["m/s**2"]),
        ("m*v**2/sqrt(f(h)) * exp(g(h, v))", False, ["m**2", ""]),
        ("f(m, v)*g(h)", False, ["kg*m**2/s**2", "1/m"]),
        ("m*f(h) + c", True, ["m/s**2"]),
    ],
)
def test_the_dimensions_of_functions_follow_from_the_template(
    text, dimensional_constants, expected
):
    constraint = kst.DimensionConstraint(["kg", "m", "m/s"], "N", dimensional_constants)
    parts = infer_function_constraints(parse_template(text, list(X)), constraint)
    reference = kst.DimensionConstraint(["kg", "m", "m/s", *expected], "")
    actual = [part.dimensions[-1] for part in parts]
    np.testing.assert_allclose(actual, reference.dimensions[3:-1], atol=1e-12)


def test_a_template_keeps_a_shape_that_the_data_violates(create_regressor):
    y = X.m * np.sin(0.65 * X.h) + 1 + NOISE
    shape = {"monotonic": {"h": 1}, "output_range": (2.1, None)}
    model = create_regressor(template="m*f(h) + c", primitives=["power"], **shape).fit(X, y)
    m, h = np.meshgrid(*(np.linspace(X[name].min(), X[name].max(), 50) for name in "mh"))
    predictions = model.predict(pd.DataFrame({"m": m.ravel(), "h": h.ravel(), "v": 1.0}))
    assert y.min() < 2.1 <= predictions.min() + 1e-9
    assert np.diff(predictions.reshape(m.shape), axis=0).min() >= -1e-12
    assert model.score(X, y) > 0.8
