import autograd
import numpy as np
import pytest
from scipy import special

import deap_kst as kst
from deap_kst.kernel import compilation
from deap_kst.kernel.bounds import compute_output_bounds
from deap_kst.kernel.lm import levenberg_marquardt
from deap_kst.kernel.successive_halving import run_successive_halving
from deap_kst.kernel.trace import trace
from deap_kst.objectives.dataset import Dataset
from deap_kst.primitives.library import EXP, LOG, SIN
from deap_kst.trees.edges import apply, plain, power, product_of, sum_of


def test_the_compiled_jacobian_agrees_with_autograd(random_trees, positive_rows):
    n = len(positive_rows)
    data = Dataset(positive_rows, np.zeros(n), None, "squared")
    for tree in random_trees:
        program = tree.index()
        _, _, rows = trace(
            compilation.get_routine_addresses(program),
            program.links,
            program.free,
            program.numbers,
            data.blocks,
        )
        jvp = autograd.make_jvp(lambda v, p=program: p.evaluate(positive_rows.T, v))(tree.numbers)
        for row, number in zip(rows[:-1, :n] * np.sqrt(n), program.free, strict=True):
            expected = jvp(np.eye(len(tree.numbers))[number])[1]
            np.testing.assert_allclose(row, expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "oracle", "low", "high"),
    [
        ("exp", np.exp, -700, 700),
        ("log", np.log, 1e-9, 1e4),
        ("sin", np.sin, -1e4, 1e4),
        ("tanh", np.tanh, -25, 25),
        ("atan", np.arctan, -50, 50),
        ("asin", np.arcsin, -1, 1),
    ],
)
def test_vectorised_functions_match_numpy(name, oracle, low, high):
    (primitive,) = kst.PrimitiveSet([name], 1)
    x = np.r_[np.linspace(low, high, 10_001), -2.0, 0.0, 1e-200, np.nan]
    with np.errstate(all="ignore"):
        expected = oracle(x)
    np.testing.assert_allclose(
        compilation.evaluate_primitive(primitive, x, ()), expected, 1e-13, 1e-15
    )


@pytest.mark.parametrize(
    ("formula", "oracle"),
    [
        (
            "max(a*x, b, x**2) + min(x, b)",
            lambda x: np.max([1.5 * x, 0 * x + 0.5, x * x], 0) + x.clip(None, 0.5),
        ),
        ("a*hinge(x) + b*step(x)", lambda x: 1.5 * x.clip(0) + 0.5 * np.heaviside(x, 0)),
        ("a*sign(log(x)) + x*floor(b*x)", lambda x: 1.5 * np.sign(np.log(x)) + x * np.floor(x / 2)),
        ("abs(log10(a*x)) + erf(b*x)", lambda x: abs(np.log10(1.5 * x)) + special.erf(x / 2)),
        ("gamma(a*x + b/7)", lambda x: special.gamma(1.5 * x + 0.5 / 7)),
    ],
)
@np.errstate(all="ignore")
def test_non_smooth_and_special_functions_match_scipy_and_autograd(formula, oracle):
    primitive, params = kst.Primitive("f", formula), (1.5, 0.5)
    x = np.r_[np.arange(-4, 4, 0.25), 30.0, np.nan]
    by_x, values, *by_params = compilation.differentiate_primitive(primitive, x, params)
    np.testing.assert_allclose(values, oracle(x), rtol=1e-12)
    np.testing.assert_allclose(primitive.function(x, *params), oracle(x), rtol=1e-12)
    is_defined = np.isfinite(values)
    expected = primitive.differentiate(x[is_defined], params)
    np.testing.assert_allclose(np.array([by_x, *by_params])[:, is_defined], expected, rtol=1e-10)


def test_a_pole_gives_infinity():
    pole = kst.Primitive("pole", "x**-2")
    assert compilation.evaluate_primitive(pole, np.array([0.0, 2.0]), ()).tolist() == [np.inf, 0.25]


def compute_bounds(tree, box):
    program = tree.index()
    has_poles = np.array([edge.primitive.has_poles for edge in program.edges])
    routines = compilation.get_routine_addresses(program)
    return compute_output_bounds(routines, has_poles, program.links, program.numbers, np.array(box))


def test_output_bounds_contain_the_values_of_random_trees(random_trees, positive_rows):
    finite_count = 0
    for tree in random_trees:
        (low, high), values = compute_bounds(tree, [[0.2, 1.0]] * 3), tree.predict(positive_rows)
        assert low - 1e-12 <= values.min() and values.max() <= high + 1e-12
        finite_count += high < np.inf
    assert finite_count > len(random_trees) / 2


@pytest.mark.parametrize(
    ("edge", "expected"),
    [
        (product_of(apply(EXP, plain(0)), plain(1)), (-3 * np.exp(2), np.exp(2))),
        (sum_of(power(plain(0), 2.0), plain(1).weighted(-2.0)), (-2, 10)),
        (power(plain(0), -1.0), (-np.inf, np.inf)),
        (apply(LOG, plain(1)), (-np.inf, np.inf)),
    ],
)
def test_output_bounds_equal_the_closed_form(edge, expected):
    bounds = compute_bounds(kst.KSTTree([edge]), [[-1.0, 2.0], [-3.0, 1.0]])
    assert bounds == pytest.approx(expected, rel=1e-12)


def test_output_bounds_miss_an_interior_extremum_by_at_most_the_sampling_error():
    low, high = compute_bounds(kst.KSTTree([apply(SIN, plain(0))]), [[0.5, 6.0]])
    # The nearest of 32 samples is at most half a step from each extremum.
    assert np.cos(5.5 / 31 / 2) <= min(-low, high) <= max(-low, high) <= 1


def test_a_search_uses_only_the_precompiled_signatures(positive_rows):
    kst.KSTRegressor(n_rounds=1, random_state=0).fit(positive_rows, positive_rows[:, 0] ** 0.3)
    for kernel in run_successive_halving, levenberg_marquardt, trace, compute_output_bounds:
        assert len(kernel.signatures) == 1
