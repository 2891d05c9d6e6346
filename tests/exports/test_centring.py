"""Displayed formulas are written around their centres, and still compute ``predict``."""

import numpy as np
import pytest

from deap_kst.primitives.library import ABS, EXP, GAUSSIAN, HINGE, LOG, SIN, STEP, TANH
from deap_kst.trees.edges import apply, constant, plain, power, product_of, sum_of


def affine(slope, intercept, feature=0):
    return sum_of(plain(feature).weighted(slope), constant(intercept))


A, B = plain(0), plain(1)
QUADRATIC = power(A, 2.0).scaled(-1 / 6.48**2), A.scaled(2 * 451.5 / 6.48**2)
CASES = [
    (apply(TANH, affine(0.125, -6.25)), (20, 80), "tanh((a - 50)/8)"),
    (apply(TANH, affine(-0.1, 0.7)).scaled(3), (0, 20), "-3*tanh((a - 7)/10)"),
    (
        apply(GAUSSIAN, affine(1 / 6.48, -451.5 / 6.48)),
        (400, 500),
        "exp(-((a - 451.5)/6.48)**2)",
    ),
    (apply(ABS, affine(-0.5, 2.0)).scaled(3), (0, 9), "1.5*Abs(a - 4)"),
    (power(affine(0.1, -0.5), 2.0).scaled(3), (0, 9), "0.03*(a - 5)**2"),
    (power(affine(-0.25, 5.0), 0.5), (0, 9), "0.5*sqrt(20 - a)"),
    (product_of(affine(0.2, -3.0), affine(0.1, 2.0, 1)), (0, 30), "0.02*(a - 15)*(b + 20)"),
    (apply(HINGE, affine(0.125, -6.25)).scaled(4), (20, 80), "0.5*Max(0, a - 50)"),
    (apply(HINGE, affine(-0.125, 6.25)).scaled(4), (20, 80), "0.5*Max(0, 50 - a)"),
    (apply(STEP, affine(0.5, -24.999985)), (20, 80), "Heaviside(a - 49.99997, 0)"),
    (apply(LOG, affine(0.125, -2.0)), (20, 80), "log((a - 16)/8)"),
    (apply(LOG, affine(0.125, 2.0)), (20, 80), "log(0.125*a + 2)"),
    (apply(SIN, affine(2.5, 0.5)), (0, 9), "sin(2.5*a + 0.5)"),
    (apply(EXP, affine(0.25, -500.0)), (1990, 2020), "exp((a - 2000)/4)"),
    (apply(EXP, A.scaled(-0.3)), (0, 9), "exp(-0.3*a)"),
    (power(power(A, 2.0), 0.07, pinned=False), (1, 9), "a**0.14"),
    (power(power(A, 2.0), 0.07, pinned=False), (-9, 9), "Abs(a)**0.14"),
    (
        power(product_of(power(A, 2.0), power(B, -1.0)), 0.25, pinned=False),
        (1, 9),
        "a**0.5/b**0.25",
    ),
]


@pytest.mark.parametrize(("edge", "bounds", "expected"), CASES)
def test_text_is_centred(make_model, evaluate_text, edge, bounds, expected):
    rows = np.random.default_rng(0).uniform(*bounds, (50, 3))
    model = make_model([edge], rows=rows)
    assert model.text(4) == expected
    values = evaluate_text(model.text(), rows)
    np.testing.assert_allclose(values, model.trees_[0].predict(rows), rtol=1e-11)


def test_an_expanded_gaussian_is_written_around_its_peak(make_model):
    edge = apply(EXP, sum_of(*QUADRATIC, constant(np.log(1.5) - (451.5 / 6.48) ** 2)))
    rows = np.random.default_rng(0).uniform(430, 470, (50, 3))
    assert make_model([edge], rows=rows).text(4) == "1.5*exp(-((a - 451.5)/6.48)**2)"


def test_latex_is_centred(make_model):
    model = make_model([CASES[0][0]], [CASES[2][0]], [CASES[6][0]])
    assert model.latex() == [
        r"\tanh{\left(\frac{a - 50}{8} \right)}",
        r"\exp\left(- \left(\frac{a - 451.5}{6.48}\right)^{2}\right)",
        r"0.02 \cdot \left(a - 15\right) \cdot \left(b + 20\right)",
    ]


def test_random_affine_arguments_parse_back(make_model, evaluate_text):
    rng = np.random.default_rng(0)
    rows = rng.uniform(1, 3, (30, 3))

    def draw_factor():
        inner = affine(rng.normal(), 3 * rng.normal(), int(rng.integers(3)))
        if rng.random() < 0.5:
            return apply([ABS, EXP, GAUSSIAN, LOG, SIN, TANH][rng.integers(6)], inner)
        return power(inner, float(rng.choice([-9, -2, -1, -0.5, 0.3, 1, 2, 3, 10])))

    for _ in range(40):
        edges = [product_of(draw_factor(), draw_factor()).scaled(rng.normal()), draw_factor()]
        model = make_model(edges, rows=rows)
        expected = model.trees_[0].predict(rows)
        is_defined = np.isfinite(expected)
        values = evaluate_text(model.text(), rows)
        np.testing.assert_allclose(values[is_defined], expected[is_defined], rtol=1e-8)
