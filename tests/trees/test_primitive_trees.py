import math
import operator
import random
from functools import partial

import numpy as np
import pytest
from deap import gp

import deap_kst as kst

X = np.random.default_rng(0).uniform(0.5, 2, (20, 2))
ARITHMETIC = [operator.add, operator.sub, operator.mul, operator.truediv]


def divide(left, right):
    return left / right if right else 1


def build_pset(binary_functions, unary_functions=()):
    pset = gp.PrimitiveSet("main", 2)
    pset.renameArguments(ARG1="t")
    for arity, functions in (2, binary_functions), (1, unary_functions):
        for function in functions:
            pset.addPrimitive(function, arity)
    pset.addEphemeralConstant("constant", partial(random.uniform, 0.5, 2))
    return pset


def evaluate(tree, pset):
    function = gp.compile(tree, pset)
    return [function(*row) for row in X.tolist()]


def test_random_trees_keep_their_function_in_both_directions():
    unary_functions = [operator.neg, math.sin, np.cos, np.tanh, abs, np.square]
    pset = build_pset([*ARITHMETIC, max, np.minimum, math.pow], unary_functions + [np.exp, np.log])
    pset.addTerminal(math.pi, "pi")
    random.seed(0)
    compared_count = 0
    for _ in range(80):
        original = gp.PrimitiveTree(gp.genHalfAndHalf(pset, 0, 3))
        try:
            with np.errstate(all="raise"):
                expected = evaluate(original, pset)
        except (ArithmeticError, ValueError):
            continue
        tree = kst.from_primitive_tree(original, pset)
        np.testing.assert_allclose(tree.predict(X), expected, 1e-9, 1e-12)
        converted = kst.to_primitive_tree(tree, pset)
        np.testing.assert_allclose(evaluate(converted, pset), expected, 1e-9, 1e-12)
        compared_count += 1
    assert compared_count > 50


def test_unnamed_constants_become_free_and_a_constant_exponent_allows_a_negative_base():
    pset = build_pset([*ARITHMETIC, math.pow])
    pset.addTerminal(math.pi, "pi")
    original = gp.PrimitiveTree.from_string("mul(pi, pow(sub(t, 3.5), add(1, 1)))", pset)
    tree = kst.from_primitive_tree(original, pset)
    assert sorted(np.abs(tree.numbers[tree.program.free])) == [2, 3.5]
    np.testing.assert_allclose(tree.predict(X), math.pi * (X[:, 1] - 3.5) ** 2)


def test_powers_and_cosines_are_rewritten_for_a_small_set():
    pset, tree = build_pset(ARITHMETIC, [math.sin]), kst.parse_tree("1.5*x0**3 - cos(x1)/x0**2")
    converted = kst.to_primitive_tree(tree, pset)
    np.testing.assert_allclose(evaluate(converted, pset), tree.predict(X))
    assert gp.mutEphemeral(gp.PrimitiveTree(converted), "all")[0] != converted


def test_the_papers_primitives_convert():
    pset = build_pset(ARITHMETIC, [math.sin, math.exp, math.log])
    tree = kst.KSTTree(
        kst.Edge(p, 1, 1.0, p.draw(random.Random(1))) for p in kst.paper_primitives(2)
    )
    np.testing.assert_allclose(evaluate(kst.to_primitive_tree(tree, pset), pset), tree.predict(X))


def test_a_protected_function_converts_only_with_its_unprotected_formula():
    pset = build_pset([divide])
    original = gp.PrimitiveTree.from_string("divide(ARG0, t)", pset)
    for formulas in None, {"divide": "a/b if b != 0 else 1"}:
        with pytest.raises(ValueError, match="divide needs a formula with no conditional"):
            kst.from_primitive_tree(original, pset, formulas)
    with pytest.raises(ValueError, match="but its formula 'b/a' gives"):
        kst.from_primitive_tree(original, pset, {"divide": "b/a"})
    tree = kst.from_primitive_tree(original, pset, {"divide": "a/b"})
    assert str(tree.sympy()) == "x0/x1"
    assert kst.to_primitive_tree(tree, pset, {divide: "a/b"}) == original


@pytest.mark.parametrize(
    ("text", "message"),
    [("exp(x0)", r"computes exp\(a\)"), ("x0**0.3", r"computes a\*\*b"), ("x2", "only 2 arg")],
)
def test_a_tree_that_the_set_cannot_express_is_rejected(text, message):
    with pytest.raises(ValueError, match=message):
        kst.to_primitive_tree(kst.parse_tree(text), build_pset(ARITHMETIC))


def test_the_graph_has_the_format_of_deap():
    pset = gp.PrimitiveSet("main", 2, prefix="x")
    for function, name, arity in (
        (operator.add, "+", 2),
        (operator.mul, "*", 2),
        (math.sin, "sin", 1),
    ):
        pset.addPrimitive(function, arity, name)
    expected = gp.graph(gp.PrimitiveTree.from_string("+(1.5, *(x0, sin(x1)))", pset))
    assert kst.graph(kst.parse_tree("1.5 + x0*sin(x1)")) == expected
    labels = kst.graph(kst.parse_tree("2.0*x0**3 + 4.0*x1"), ["u", "v"])[2]
    assert sorted(labels.values()) == ["+", "2 · power(p=3)", "4 ·", "u", "v"]
