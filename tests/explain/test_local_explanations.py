"""Explanations of single rows, against SymPy and the definition of Shapley values."""

from itertools import permutations

import autograd.numpy as anp
import numpy as np
import pandas as pd
import pytest
import sympy

import deap_kst as kst
from deap_kst.primitives.library import LOG
from deap_kst.trees.edges import apply, constant, plain, power, product_of, sum_of

a, b, c = sympy.symbols("a b c")
ISHIGAMI = sympy.sin(a) + 7 * sympy.sin(b) ** 2 + c**4 * sympy.sin(a) / 10


def compute_exact_shapley(predict, row, reference):
    contributions = []
    for order in permutations(range(len(row))):
        point, contribution = reference.copy(), np.zeros(len(row))
        for j in order:
            before = predict(point[None])[0]
            point[j] = row[j]
            contribution[j] = predict(point[None])[0] - before
        contributions.append(contribution)
    return np.mean(contributions, axis=0)


def test_derivatives_equal_sympy(make_model, ishigami, X):
    model = make_model(ishigami)
    gradient = sympy.lambdify([a, b, c], [ISHIGAMI.diff(s) for s in (a, b, c)])
    hessian = sympy.lambdify([a, b, c], sympy.hessian(ISHIGAMI, [a, b, c]))
    X.iloc[0] = 0.0  # where a naive power rule divides by zero
    np.testing.assert_allclose(model.gradient(X), [gradient(*row) for row in X.values], atol=1e-12)
    np.testing.assert_allclose(model.hessian(X), [hessian(*row) for row in X.values], atol=1e-12)


def test_derivatives_of_every_primitive_equal_differences(make_model, random_trees, positive_frame):
    for tree in random_trees:
        model = make_model(tree)
        for function, derivative in (
            (model.predict, model.gradient),
            (model.gradient, model.hessian),
        ):
            differences = [
                function(positive_frame + h) - function(positive_frame - h)
                for h in 1e-6 * np.eye(3)
            ]
            expected = np.stack(differences, axis=-1) / 2e-6
            np.testing.assert_allclose(derivative(positive_frame), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.filterwarnings("error")
def test_derivatives_of_constant_and_linear_outputs(make_model, X):
    model = make_model([constant(3.0)], [plain(1).scaled(2.0), constant(1.0)])
    assert model.gradient(X).tolist() == [[[0, 0, 0], [0, 2, 0]]] * len(X)
    assert model.hessian(X).shape == (len(X), 2, 3, 3)
    assert not model.hessian(X).any()


def test_taylor_polynomial_equals_sympy_series(make_model, ishigami):
    point, t = {"a": 0.3, "b": -1.1, "c": 2.0}, sympy.Symbol("t")
    direction = {a: 0.7, b: 0.4, c: -1.3}
    line = {s: point[s.name] + t * step for s, step in direction.items()}
    for order in 1, 2:
        polynomial = kst.taylor(make_model(ishigami), point, order).subs(line)
        for k in range(4):
            expected = ISHIGAMI.subs(line).diff(t, k).subs(t, 0) if k <= order else 0
            assert float(polynomial.diff(t, k).subs(t, 0)) == pytest.approx(float(expected))


def test_attributions_equal_the_definition(make_model, random_trees, positive_frame):
    rows = positive_frame.to_numpy()
    for tree in random_trees[:30]:
        expected = [compute_exact_shapley(tree.predict, rows[0], other) for other in rows[1:3]]
        values = kst.attributions(make_model(tree), positive_frame[:1], positive_frame[1:3])
        np.testing.assert_allclose(values, [np.mean(expected, axis=0)], atol=1e-10)


def test_attributions_sum_to_the_prediction_and_keep_labels(make_model, ishigami, X):
    model, repeated_rows = make_model(ishigami), pd.concat([X] * 500)
    values = kst.attributions(model, repeated_rows, X.median())
    distance = model.predict(repeated_rows) - model.predict(X.median().to_frame().T)
    np.testing.assert_allclose(values.sum(axis=1), distance, atol=1e-12)
    assert values.index.equals(repeated_rows.index)
    assert list(values) == ["a", "b", "c"]


def test_a_feature_at_its_baseline_has_attribution_zero(make_model, ishigami, X):
    assert (
        kst.attributions(make_model(ishigami), X.assign(c=0.7), [1.0, 1.0, 0.7])["c"] == 0
    ).all()


def test_a_term_of_many_features_is_exact_for_pairs(make_model):
    names = [f"f{j}" for j in range(20)]
    model = make_model([power(sum_of(*map(plain, range(20))), 2.0)], names=names)
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 20)), columns=names)
    # In (Σx)², each product x_i·x_j is split equally.
    expected = rows.mul(rows.sum(axis=1), axis=0)
    np.testing.assert_allclose(kst.attributions(model, rows, np.zeros(20)), expected, atol=1e-10)


def test_a_primitive_that_takes_flat_arrays_only(make_model, X):
    flat = kst.Primitive("flat", lambda x, k: k * anp.cos(anp.ravel(x)))
    tree = kst.KSTTree([apply(flat, product_of(plain(0), plain(2)), (2.0,))])
    expected = compute_exact_shapley(tree.predict, X.to_numpy()[0], np.ones(3))
    np.testing.assert_allclose(kst.attributions(make_model(tree), X, np.ones(3)).iloc[0], expected)
    assert kst.importances(make_model(tree), X)["b"] == 0


@pytest.mark.parametrize(
    "explain",
    [
        kst.sensitivities,
        kst.importances,
        kst.interactions,
        lambda model, X: kst.attributions(model, X, X.mean()),
    ],
)
def test_explanations_ignore_units(make_model, X, explain):
    metres = make_model([product_of(plain(0), plain(1)), plain(2)])
    shifted_millimetres = sum_of(plain(0).scaled(1e-3), constant(-5.0))
    other = make_model([product_of(shifted_millimetres, plain(1)), plain(2)])
    expected = explain(metres, X)
    np.testing.assert_allclose(explain(other, X.assign(a=1e3 * (X["a"] + 5))), expected, atol=1e-9)
    assert np.any(expected)


def test_sensitivities_are_derivatives_per_standard_deviation(make_model, X):
    model = make_model([plain(0).scaled(-3.0)])
    values = kst.sensitivities(model, X.iloc[0], reference=X)
    np.testing.assert_allclose(values, [[-3 * X["a"].std(ddof=0), 0, 0]])


def test_output_names_a_class(make_model, X):
    model = make_model([plain(0)], [plain(1)], [plain(2)], classes=["ant", "bee", "cat"])
    np.testing.assert_allclose(kst.attributions(model, X, [0, 0, 0], output="bee"), X * [0, 1, 0])
    with pytest.raises(ValueError, match=r"\['ant', 'bee', 'cat'\]"):
        kst.attributions(model, X, [0, 0, 0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model, X: kst.taylor(model, X.iloc[0], order=3), "order must be 1 or 2"),
        (lambda model, X: kst.taylor(model, X), "must be one row"),
        (lambda model, X: kst.taylor(model, [-1.0, 0, 0]), "undefined at this row"),
        (lambda model, X: kst.sensitivities(model, X[:1]), "reference="),
        (lambda model, X: kst.attributions(model, X[["b", "a", "c"]], X), "feature names"),
        (lambda model, X: kst.attributions(model, X, [1.0, 2.0]), "3 features"),
        (lambda model, X: kst.attributions(model, X, [np.nan, 0, 0]), "NaN"),
        (lambda model, X: kst.importances(model, X[:1]), "at least 2 rows"),
        (lambda model, X: kst.importances(model, -X.abs()), "undefined on every row"),
        (lambda model, X: kst.importances(kst.KSTRegressor(), X), "not fitted"),
    ],
)
def test_invalid_input_raises_a_specific_error(make_model, X, call, message):
    with pytest.raises(ValueError, match=message):
        call(make_model([apply(LOG, plain(0))]), X)
