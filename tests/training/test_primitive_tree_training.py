import logging
import math
import multiprocessing
import operator
import pickle
import random
from functools import partial

import numpy as np
import pytest
from deap import algorithms, base, gp, tools
from scipy import optimize, special

import deap_kst as kst
from deap_kst.kernel.operations import call_operation, compile_operation
from deap_kst.primitives.operations import KNOWN_FORMULAS, Operation, build_probes, check_formula
from deap_kst.training import MAX_ERROR

X = np.random.default_rng(0).uniform(-2, 2, (40, 2)).round(1)
y = 2.5 * np.sin(1.3 * X[:, 0]) + 0.4 * X[:, 1]


def divide(left, right):
    try:
        return left / right
    except ZeroDivisionError:
        return 1


FORMULAS = {"divide": "a/b if b != 0 else 1"}


class Error(base.Fitness):
    weights = (-1.0,)


class Individual(gp.PrimitiveTree):
    def __init__(self, nodes):
        super().__init__(nodes)
        self.fitness = Error()


def build_pset(*functions):
    pset = gp.PrimitiveSet("main", 2)
    pset.renameArguments(ARG0="u", ARG1="v")
    for function in operator.add, operator.sub, operator.mul, divide:
        pset.addPrimitive(function, 2)
    for function in math.sin, math.exp, math.log, *functions:
        pset.addPrimitive(function, 1)
    pset.addEphemeralConstant("integer", partial(random.randint, -1, 1))
    pset.addTerminal(math.pi, "pi")
    return pset


PSET = build_pset()


def parse(text, pset=PSET):
    return Individual.from_string(text, pset)


def compute_reference_error(tree, pset=PSET, target=y):
    function = gp.compile(tree, pset)
    try:
        return math.fsum(
            (function(*row) - t) ** 2 for row, t in zip(X.tolist(), target.tolist(), strict=True)
        ) / len(X)
    except (ArithmeticError, ValueError):
        return math.inf


@pytest.fixture(scope="module")
def evaluator():
    return kst.LamarckianEvaluator(X, y, pset=PSET, formulas=FORMULAS)


def test_constants_are_fitted_in_place_and_clones_keep_theirs(evaluator):
    tree = parse("add(mul(1, sin(mul(1.0, u))), divide(v, mul(pi, 1)))")
    clone = base.Toolbox().clone(tree)
    assert evaluator(tree)[0] < 1e-20
    constants = [node.value for node in tree if not node.arity]
    assert constants == [
        pytest.approx(2.5),
        pytest.approx(1.3),
        "u",
        "v",
        "pi",
        pytest.approx(2.5 / math.pi),
    ]
    assert str(clone) == "add(mul(1, sin(mul(1.0, u))), divide(v, mul(pi, 1)))"


def test_the_fitness_is_that_of_gp_compile_on_random_trees(evaluator):
    random.seed(0)
    undefined_count = improved_count = 0
    for _ in range(400):
        tree = Individual(gp.genHalfAndHalf(PSET, 0, 5))
        classes, before = list(map(type, tree)), compute_reference_error(tree)
        (error,), expected = evaluator(tree), compute_reference_error(tree)
        assert error == pytest.approx(min(expected, MAX_ERROR), rel=1e-12), tree
        assert expected <= before * (1 + 1e-9) and list(map(type, tree)) == classes, tree
        undefined_count += error == MAX_ERROR
        improved_count += expected < before
    assert undefined_count > 50 and improved_count > 50


def test_the_optimum_equals_scipys(evaluator):
    template = "sub(divide(exp(mul({}, u)), add({}, mul(v, v))), {})"
    tree = parse(template.format(1.0, 2.0, 0.5))

    def compute_residuals(constants):
        function = gp.compile(template.format(*constants.tolist()), PSET)
        return [function(*row) for row in X.tolist()] - y

    expected = optimize.least_squares(compute_residuals, [1.0, 2.0, 0.5], ftol=1e-12)
    assert evaluator.train(tree, 100, 1e-12) == pytest.approx(2 * expected.cost / len(X), 1e-7)


@pytest.mark.parametrize(
    "text", ["log(u)", "divide(1, exp(exp(exp(mul(pi, v)))))", "divide(log(u), sub(v, v))"]
)
def test_a_tree_for_which_gp_compile_raises_gets_the_maximum_error(evaluator, text):
    assert compute_reference_error(parse(text)) == math.inf
    assert evaluator(parse(text)) == (MAX_ERROR,)


def test_every_recognised_function_equals_its_formula():
    for (function, arity), formula in KNOWN_FORMULAS.items():
        operation = Operation(function.__name__, function, (float,) * arity, formula, False)
        probes = build_probes(operation, include_extremes=True)
        values = call_operation(compile_operation(formula, arity, True), probes)
        check_formula(operation, probes, values)


def guard_small_divisors(left, right):
    return left / right if abs(right) > 0.00123 else 1.0


@pytest.mark.parametrize(
    "formula", ["a/b", "a/b if b != 0 else 1", "a/b if abs(b) > 0.0012 else 1"]
)
def test_a_formula_that_differs_from_its_function_is_rejected(formula):
    pset = gp.PrimitiveSet("main", 2)
    pset.addPrimitive(guard_small_divisors, 2, name="div")
    with pytest.raises(ValueError, match=r"div\(.*\) gives 1, but its formula"):
        kst.LamarckianEvaluator(X, y, pset=pset, formulas={guard_small_divisors: formula})


def test_an_unknown_function_runs_in_python(caplog):
    pset, target = build_pset(special.j0), special.j0(1.7 * X[:, 0]) / 3
    with caplog.at_level(logging.WARNING):
        evaluator = kst.LamarckianEvaluator(X, target, pset=pset, tolerance=1e-10)
    assert "formulas={'j0'" in caplog.text and "formulas={'divide'" in caplog.text
    tree = parse("divide(j0(mul(1.5, u)), 2)", pset)
    assert evaluator(tree)[0] < 1e-20 and compute_reference_error(tree, pset, target) < 1e-20


def test_typed_trees_keep_their_integers_and_booleans():
    def choose(condition, if_true, if_false):
        return if_true if condition else if_false

    pset = gp.PrimitiveSetTyped("main", [float, float], float)
    pset.addPrimitive(choose, [bool, float, float], float)
    pset.addPrimitive(operator.lt, [float, float], bool)
    pset.addPrimitive(operator.and_, [bool, bool], bool)
    pset.addPrimitive(operator.pow, [float, int], float)
    pset.addTerminal(True, bool)
    target = np.where(X[:, 0] < X[:, 1], 0.7, X[:, 0] ** 3)
    tree = parse("choose(and_(True, lt(ARG0, ARG1)), 2.0, pow(ARG0, 3))", pset)
    evaluator = kst.LamarckianEvaluator(X, target, pset=pset, formulas={choose: "b if a else c"})
    assert evaluator(tree)[0] < 1e-20 and compute_reference_error(tree, pset, target) < 1e-20
    assert str(tree).startswith("choose(and_(True, ") and str(tree).endswith("pow(ARG0, 3))")


def test_linear_scaling():
    target = 7 - 3 * np.exp(0.6 * X[:, 1])
    evaluator = kst.LamarckianEvaluator(
        X, target, pset=PSET, formulas=FORMULAS, linear_scaling=True
    )
    tree = parse("exp(mul(1, v))")
    assert evaluator(tree)[0] < 1e-20
    assert evaluator.compute_linear_scaling(tree) == pytest.approx((7, -3))
    rows = np.random.default_rng(1).normal(size=(300, 2))
    np.testing.assert_allclose(
        evaluator.predict(tree, rows), 7 - 3 * np.exp(0.6 * rows[:, 1]), 1e-7
    )
    residuals = np.polyfit(X[:, 1], target, 1, full=True)[1]
    assert evaluator(parse("v")) == pytest.approx(residuals / len(X))
    assert evaluator(parse("add(pi, 1.0)")) == pytest.approx((target.var(),))
    assert evaluator(parse("log(u)")) == (MAX_ERROR,)


def test_baldwinian_learning_leaves_the_tree_unchanged():
    options = {"learning": "baldwinian", "multi_objective": True, "formulas": FORMULAS}
    tree = parse("mul(2, u)")
    fitness = kst.LamarckianEvaluator(X, 3 * X[:, 0], pset=PSET, **options)(tree)
    assert fitness == (pytest.approx(0), 3) and str(tree) == "mul(2, u)"


def evolve(evaluator, map_function):
    toolbox = base.Toolbox()
    toolbox.register("map", map_function)
    toolbox.register("evaluate", evaluator)
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register("mutate", gp.mutEphemeral, mode="one")
    random.seed(1)
    population = [Individual(gp.genFull(PSET, 2, 3)) for _ in range(20)]
    algorithms.eaSimple(population, toolbox, 0.5, 0.3, 3, verbose=False)
    return [(str(tree), tree.fitness.values) for tree in population]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_pool_gives_the_serial_result_and_a_plain_pool_raises(evaluator):
    expected = evolve(evaluator, map)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert evolve(evaluator, partial(kst.lamarckian_map, pool.map)) == expected
        with pytest.raises(RuntimeError, match="lamarckian_map"):
            evolve(evaluator, pool.map)


def test_the_evaluator_pickles_with_unpicklable_primitives():
    pset = gp.PrimitiveSet("main", 2)
    pset.addPrimitive(lambda p, q: p * q, 2, name="times")
    evaluator = kst.LamarckianEvaluator(X, 3 * X[:, 0], pset=pset, formulas={"times": "a*b"})
    assert pickle.loads(pickle.dumps(evaluator))(parse("times(ARG0, 1.0)", pset))[0] < 1e-20


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pset": gp.PrimitiveSet("main", 3)}, "3 arguments, but X has 2 columns"),
        ({"formulas": {"div": "a/b"}}, "formulas has 'div'"),
        ({"formulas": {"divide": "left/right"}}, "arguments are named a, b"),
        ({"optimizer": "adam"}, "needs the optimizer 'lm'"),
        ({"linear_scaling": True, "loss": "absolute"}, "needs loss='squared'"),
        ({"linear_scaling": True, "pset": None}, "need pset"),
        ({"per_case": True, "multi_objective": True}, "per_case excludes"),
        ({"pset": build_pset(np.max)}, "max must be elementwise"),
    ],
)
def test_invalid_settings_are_rejected(options, message):
    with pytest.raises(ValueError, match=message):
        kst.LamarckianEvaluator(X, y, **({"pset": PSET} | options))


def test_invalid_individuals_are_rejected(evaluator):
    with pytest.raises(TypeError, match="pset="):
        kst.LamarckianEvaluator(X, y)(parse("u"))
    with pytest.raises(ValueError, match="'cos' was not in pset"):
        evaluator(parse("cos(u)", build_pset(math.cos)))
    nodes = list(parse("add(u, v)"))
    for broken in [], nodes[:2], nodes + nodes, nodes[:1] * 5:
        with pytest.raises(ValueError, match="one complete tree"):
            evaluator(Individual(broken))


@pytest.mark.parametrize("kind", ["kst", "deap"])
def test_case_errors_are_finite_and_drive_lexicase_selection(kind):
    class CaseErrors(base.Fitness):
        weights = (-1.0,) * len(X)

    target = np.log(np.abs(X[:, 0]) + 0.5)
    options = {"pset": PSET, "formulas": FORMULAS} if kind == "deap" else {}
    evaluator = kst.LamarckianEvaluator(X, target, per_case=True, learning="none", **options)
    if kind == "deap":
        population = [parse(text) for text in ("log(add(0.5, u))", "log(sub(0.5, u))", "99.0")]
    else:
        population = [kst.parse_tree(text) for text in ("log(0.5 + x0)", "log(0.5 - x0)", "99.0")]
    for tree in population:
        tree.fitness = CaseErrors(evaluator(tree))
    with np.errstate(all="ignore"):
        errors = np.abs(np.log(0.5 + X[:, 0]) - target)
    expected = np.where(np.isfinite(errors), errors, MAX_ERROR)
    np.testing.assert_allclose(population[0].fitness.values, expected, atol=1e-15)
    random.seed(0)
    selected = tools.selLexicase(population, 20) + tools.selEpsilonLexicase(population, 20, 0.1)
    assert set(map(id, selected)) == set(map(id, population[:2]))
    assert len(tools.selAutomaticEpsilonLexicase(population, 5)) == 5
