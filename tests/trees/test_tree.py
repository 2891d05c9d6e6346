import copy
import pickle

import numpy as np
import pytest
import sympy

import deap_kst as kst
from deap_kst.exports.numbers import round_floats
from deap_kst.preprocessing.scaling import AffineScaler
from deap_kst.primitives.library import EXP, HINGE, LOG, TANH
from deap_kst.trees.algebra import normalise_terms
from deap_kst.trees.edges import apply, constant, plain, power, product_of, sum_of
from deap_kst.trees.rewrites import generate_rewrites


def test_sympy_equals_predict(random_trees, positive_rows):
    for tree in random_trees:
        formula = sympy.lambdify(sympy.symbols("x:3"), tree.sympy())
        np.testing.assert_allclose(formula(*positive_rows.T), tree.predict(positive_rows), 1e-9)


def test_normal_form_keeps_the_function(random_trees, positive_rows):
    for tree in random_trees:
        normal = kst.KSTTree(normalise_terms(tree.root))
        np.testing.assert_allclose(normal.predict(positive_rows), tree.predict(positive_rows), 1e-9)


def test_rewrites_keep_the_function_where_they_are_defined(random_trees, positive_rows):
    compared = 0
    for tree in random_trees:
        program = kst.KSTTree(normalise_terms(tree.root)).index()
        for index, edge in enumerate(program.edges):
            for rewrite in generate_rewrites(edge):
                other = kst.KSTTree(normalise_terms(program.replace({index: rewrite()})))
                if np.isfinite(values := other.predict(positive_rows)).all():
                    np.testing.assert_allclose(values, tree.predict(positive_rows), 1e-7)
                    compared += 1
    assert compared > 100


def test_unscaling_gives_the_same_function_of_raw_features(random_trees, positive_rows):
    units = AffineScaler(np.array([2000.0, 0, 0]), np.array([10, 1e-6, 1e9]), 5.0, 1e3)
    raw = positive_rows * units.scale + units.shift
    for tree in random_trees:
        restored = units.unscale_tree(tree).predict(raw)
        np.testing.assert_allclose(
            units.scale_target(restored), tree.predict(positive_rows), 1e-6, 1e-7
        )


def test_pinned_numbers_print_exactly():
    edge = product_of(plain(0), power(plain(1), -2.0)).weighted(1 / (4 * np.pi), pinned=True)
    assert str(kst.KSTTree([edge]).sympy(["q", "r"])) == "q/(4*pi*r**2)"


def test_a_constant_tree_predicts_one_value_per_row():
    assert kst.KSTTree([constant(3.0)]).predict(np.zeros((4, 2))).tolist() == [3.0] * 4


def test_copies_are_equal_until_a_number_differs(random_trees):
    tree = kst.Individual(random_trees[0], (1.0, 2.0))
    tree.notes = ["mine"]
    for duplicate in copy.deepcopy(tree), pickle.loads(pickle.dumps(tree)):
        assert duplicate == tree and type(duplicate) is kst.Individual
        assert duplicate.fitness.values == (1.0, 2.0) and duplicate.fitness is not tree.fitness
        assert duplicate.notes == ["mine"] and duplicate.notes is not tree.notes
        duplicate.numbers = np.r_[1.0, duplicate.numbers[1:] + 1]
        assert duplicate != tree


def test_too_few_columns_are_rejected():
    with pytest.raises(ValueError, match="rows of 3 features"):
        kst.KSTTree([plain(2)]).predict(np.zeros((4, 2)))


@pytest.mark.parametrize(
    ("edges", "message"),
    [("x0*x1", r"parse_tree\('x0\*x1'\)"), (plain(0), r"\[edge\]"), ([0, 1], "not int")],
)
def test_the_constructor_rejects_anything_but_edges(edges, message):
    with pytest.raises(TypeError, match=message):
        kst.KSTTree(edges)


def test_sympy_does_not_expand_a_long_argument_of_tanh():
    monomial = product_of(*(power(plain(j), 30.0 + j) for j in range(3)))
    inner = sum_of(power(sum_of(monomial.weighted(0.5), plain(0)), 9.0), constant(-1.0))
    tree = kst.KSTTree([power(sum_of(apply(TANH, inner).weighted(0.7), constant(1.5)), -0.3)])
    rows = np.random.default_rng(0).uniform(0.9, 1, (20, 3))
    formula = pickle.loads(pickle.dumps(round_floats(tree.sympy(), 15)))
    values = sympy.lambdify(sympy.symbols("x:3"), formula)(*rows.T)
    np.testing.assert_allclose(values, tree.predict(rows))
    assert kst.KSTTree([apply(TANH, plain(0))]).sympy() == sympy.tanh(sympy.Symbol("x0"))


def test_a_high_power_of_a_scaled_feature_has_no_constant_beyond_the_float_range():
    tree = kst.KSTTree([power(plain(0).scaled(1e5), 80.5)])
    assert sympy.lambdify("x0", tree.sympy())(2e-5) == pytest.approx(2**80.5)


def test_the_logarithm_of_an_exponential_is_linear():
    edge = apply(LOG, apply(EXP, plain(0).scaled(0.5)).scaled(3.0)).scaled(2.0)
    formula = kst.KSTTree(normalise_terms(edge)).sympy()
    assert not formula.atoms(sympy.Function)
    assert float(formula.subs("x0", 4)) == pytest.approx(2 * np.log(3 * np.exp(2)))


def test_a_hinge_of_a_high_power_can_be_rounded():
    inner = sum_of(power(plain(0).scaled(-1e8), 40.0, pinned=False).scaled(-1.0), constant(2.23456))
    formula = round_floats(kst.KSTTree([apply(HINGE, inner)]).sympy(), 3)
    assert sympy.lambdify("x0", formula)(1.01e-8) == pytest.approx(2.23 - 1.01**40)
