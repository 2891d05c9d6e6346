import pickle

import numpy as np
import pytest
import sympy
from sympy import Max, Min

import deap_kst as kst
from deap_kst.exports.latex import to_latex
from deap_kst.primitives.library import HINGE, SIN, STEP
from deap_kst.trees.algebra import normalise_terms
from deap_kst.trees.edges import apply, constant, plain, power, product_of, sum_of
from deap_kst.trees.rewrites import fix_scales

a, b, c = sympy.symbols("a b c")
A, B, C = map(plain, range(3))
X = np.random.default_rng(0).uniform(-9, 9, (50, 3))


def scale(edge, factor):
    return edge.scaled(factor, exactly=True)


def hinge(*terms):
    return apply(HINGE, sum_of(*terms))


def exact(value):
    return constant(value, pinned=True)


@pytest.mark.parametrize(
    ("edges", "expected"),
    [
        ([A, scale(hinge(A, scale(B, -1)), -1)], Min(a, b)),
        ([B, hinge(A, scale(B, -1)), C], Max(a, b) + c),
        ([exact(8), scale(hinge(exact(8), scale(A, -1)), -1)], Min(a, 8)),
        ([product_of(C, sum_of(A, scale(hinge(A, scale(B, -1)), -1)))], c * Min(a, b)),
        ([product_of(C, A), scale(product_of(C, hinge(A, scale(B, -1))), -1)], c * Min(a, b)),
        ([A.scaled(1.5), hinge(A.scaled(3), B.scaled(-3)).scaled(-0.5)], 1.5 * Min(a, b)),
        ([hinge(A.scaled(4), constant(-10)).scaled(0.5)], 2.0 * Max(0, a - 2.5)),
        ([hinge(A.scaled(-4), constant(10)).scaled(0.5)], 2.0 * Max(0, 2.5 - a)),
        ([exact(1), scale(hinge(A, exact(-4)), 2)], 1 + 2 * Max(0, a - 4)),
        ([A.scaled(1.001), scale(hinge(A, scale(B, -1)), -1)], 1.001 * a - Max(0, a - b)),
        ([hinge(scale(A, 2), scale(B, 3))], Max(0, 2 * a + 3 * b)),
        ([hinge(exact(3))], sympy.Integer(3)),
        ([apply(STEP, sum_of(A.scaled(4), constant(-10)))], sympy.Heaviside(a - 2.5, 0)),
        ([apply(SIN, sum_of(A.scaled(1.5), exact(np.pi / 2)))], sympy.cos(1.5 * a)),
        ([apply(SIN, sum_of(A.scaled(1.5), exact(-np.pi / 2)))], -sympy.cos(1.5 * a)),
    ],
)
def test_sympy_form(edges, expected):
    for tree in kst.KSTTree(edges), kst.KSTTree(normalise_terms(sum_of(*edges))):
        assert sympy.N(tree.sympy("abc")) == sympy.N(expected)
        np.testing.assert_allclose(tree.predict(X), sympy.lambdify([a, b, c], expected)(*X.T))
    assert kst.KSTTree(edges).sympy("abc") == expected


def test_latex_of_a_step_does_not_use_a_greek_letter():
    formula = kst.parse_tree("step(theta - 2)", ["theta"]).sympy(["theta"])
    assert to_latex(formula) == r"\operatorname{step}\left(\theta - 2\right)"


@pytest.mark.parametrize("primitive", [HINGE, STEP])
def test_a_long_argument_is_not_expanded(primitive):
    monomial = product_of(*(power(plain(j), 30.0 + j) for j in range(3)))
    inner = sum_of(power(sum_of(monomial.weighted(0.5), A), 9.0), constant(-5.0))
    tree, rows = kst.KSTTree([apply(primitive, inner)]), 1 + X / 200
    formula = pickle.loads(pickle.dumps(tree.sympy("abc")))
    np.testing.assert_allclose(sympy.lambdify([a, b, c], formula)(*rows.T), tree.predict(rows))


@pytest.mark.parametrize("name", ["abs", "hinge", "step", "sqrt"])
def test_normal_form_moves_the_weight_out_of_a_homogeneous_function(name):
    tree = kst.parse_tree(f"2.0*{name}(-4.0*sin(x0))", primitives=[name])
    normal = kst.KSTTree(normalise_terms(tree.root))
    assert len(normal.program.free) == 1
    np.testing.assert_allclose(normal.predict(X), tree.predict(X))


@pytest.mark.parametrize("name", ["hinge", "step", "sqrt"])
def test_the_redundant_scale_of_a_homogeneous_function_is_fixed(name):
    tree = kst.parse_tree(f"2.0*{name}(4.0*x0 + 5.0)", primitives=[name])
    fixed = kst.KSTTree(normalise_terms(fix_scales(tree.root, lambda terms: terms[-1])))
    assert len(fixed.program.free) == 2
    np.testing.assert_allclose(fixed.predict(X), tree.predict(X))
