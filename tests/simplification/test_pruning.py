import numpy as np
import pytest
import sympy

import deap_kst as kst
from deap_kst.trees.algebra import normalise_terms
from deap_kst.trees.edges import constant, plain, power, product_of, sum_of

X = np.random.default_rng(0).uniform(0.5, 2, (64, 3))
A, B, C = X.T


def test_polish_removes_spurious_terms_and_snaps_constants(fit_tree):
    powers = (power(plain(j), p, pinned=False) for j, p in enumerate((1.01, 0.98, -2.1)))
    start = sum_of(product_of(*powers).weighted(0.1), plain(2).weighted(1e-3), constant(1e-3))
    tree, evaluator = fit_tree(start, X, A * B / (4 * np.pi * C**2))
    kst.polish(tree, evaluator, 0.03)
    assert str(tree.sympy(["m", "M", "r"])) == "M*m/(4*pi*r**2)"


def test_polish_combines_an_exact_fraction(fit_tree):
    start = sum_of(
        constant(1.0),
        power(sum_of(product_of(plain(0), power(plain(1), -1.0)), constant(4.0)), -1.0).weighted(
            -4.0
        ),
    )
    tree, evaluator = fit_tree(start, X, A / (A + 4 * B))
    kst.polish(tree, evaluator, 0.03)
    assert str(tree.sympy()) == "x0/(x0 + 4*x1)"


def test_polish_keeps_measured_coefficients_at_their_least_squares_values(fit_tree):
    rng = np.random.default_rng(0)
    rows = rng.uniform(0.5, 2, (2000, 2))
    y = rows @ [2.0, 1.037] + rng.normal(0, 0.02, 2000)
    tree, evaluator = fit_tree(sum_of(plain(0).weighted(1.0), plain(1).weighted(1.0)), rows, y)
    kst.polish(tree, evaluator, 1e-3)
    first, second = map(tree.sympy().coeff, sympy.symbols("x:2"))
    assert [float(first), float(second)] == pytest.approx(np.linalg.lstsq(rows, y)[0], rel=1e-6)


@pytest.mark.parametrize("exponent", [-90.0, 90.0])
def test_polish_keeps_a_high_power_of_a_large_feature(fit_tree, exponent):
    rows = X * [1e4, 1, 1]
    base = sum_of(plain(0).weighted(1e-6), constant(1.0))
    expected = sum_of(power(base, exponent).weighted(2.3), plain(1).weighted(0.7))
    y = kst.KSTTree(normalise_terms(expected)).predict(rows) + np.random.default_rng(0).normal(
        0, 1e-3, 64
    )
    tree, evaluator = fit_tree(expected, rows, y)
    kst.polish(tree, evaluator, 0.01)
    np.testing.assert_allclose(tree.predict(rows), y, atol=0.01)
