import mpmath
import numpy as np
import pytest

from baselines import meijer_g, meijer_g_gradient

CASES = {
    "1002": ([[], []], [[0.5], [0]]),
    "0131": ([[2], [2, 2]], [[], [1]]),
    "2123": ([[0.3], [0.1]], [[0.1, 0], [0.3]]),
    "2233": ([[1, 1.2], [3]], [[3.3, 0.4], [1.5]]),
    "2013": ([[], [1.1]], [[1.1, 0.5], [-0.5]]),
    "1222": ([[1.394, 1.394], []], [[1.394], [1.021]]),
}
Z = np.array([1e-3, 0.05, 0.4, 0.9, 0.999, 1.5, 4.0])
each_order = pytest.mark.parametrize(("a", "b"), CASES.values(), ids=CASES)


def regroup_parameters(a, b, values):
    values = iter(values)
    return [[[next(values) for _ in group] for group in side] for side in (a, b)]


def flatten_parameters(a, b):
    return np.concatenate([*a, *b])


def compute_with_mpmath(a, b, z):
    return np.array([float(mpmath.re(mpmath.meijerg(a, b, point))) for point in z])


@each_order
def test_values_match_mpmath_around_each_starting_point(a, b):
    rng = np.random.default_rng(0)
    for deviation in (0, 0.01, 0.3, 0.3, 1):
        perturbed = regroup_parameters(a, b, rng.normal(flatten_parameters(a, b), deviation))
        np.testing.assert_allclose(
            meijer_g(*perturbed, Z), compute_with_mpmath(*perturbed, Z), rtol=1e-8, atol=1e-12
        )


@pytest.mark.parametrize("difference", [0, 1e-9, 9e-5, 1.1e-4, 1e-3, 1, 2 - 1e-6])
def test_merged_and_nearly_merged_poles(difference):
    a, b = [[0.3], [0.7]], [[0.1 + difference, 0.1], [0.45]]
    np.testing.assert_allclose(meijer_g(a, b, Z[:6]), compute_with_mpmath(a, b, Z[:6]), rtol=1e-7)


@each_order
@pytest.mark.parametrize("deviation", [0, 0.2])
def test_gradients_match_mpmath(a, b, deviation):
    parameters = np.random.default_rng(1).normal(flatten_parameters(a, b), deviation)
    a, b = regroup_parameters(a, b, parameters)
    z = 0.4
    with mpmath.workdps(40):
        step = mpmath.mpf("1e-12")
        expected = []
        for direction in np.eye(len(parameters) + 1):
            ends = []
            for sign in (1, -1):
                *perturbed, at = [
                    x + sign * step * n for x, n in zip([*parameters, z], direction, strict=True)
                ]
                ends.append(mpmath.meijerg(*regroup_parameters(a, b, perturbed), at))
            expected.append(float(mpmath.re(ends[0] - ends[1]) / (2 * step)))
    actual = np.hstack(meijer_g_gradient(a, b, z))
    np.testing.assert_allclose(actual, expected, rtol=1e-7, atol=1e-9)


def test_gradient_beyond_one_where_the_order_is_mirrored():
    a, b = [[1.1, 1.45], []], [[1.3], [0.8]]
    by_a = mpmath.diff(lambda t: mpmath.meijerg([[1.1, t], []], b, 3), 1.45)
    by_b = mpmath.diff(lambda t: mpmath.meijerg(a, [[t], [0.8]], 3), 1.3)
    by_z = mpmath.diff(lambda z: mpmath.meijerg(a, b, z), 3)
    actual = meijer_g_gradient(a, b, 3.0)
    assert [actual.a[1], actual.b[0], actual.z] == pytest.approx([by_a, by_b, by_z], rel=1e-8)


def test_closed_forms_include_zero_and_keep_the_shape():
    z = np.array([[0, 1e-9, 0.5], [1, 2, 3]])
    np.testing.assert_allclose(meijer_g(*CASES["0131"], z), z, rtol=1e-12)
    np.testing.assert_allclose(meijer_g([[], []], [[0], []], z), np.exp(-z), rtol=1e-12)
    np.testing.assert_allclose(meijer_g([[1, 1], []], [[1], [0]], z), np.log1p(z), rtol=1e-9)
    assert meijer_g(*CASES["1002"], []).shape == (0,)


def test_nan_instead_of_a_wrong_value():
    values = meijer_g([[], []], [[0], []], [-1, np.nan, 1, 60])
    np.testing.assert_allclose(values, [np.nan, np.nan, np.exp(-1), np.nan])
    assert np.isnan(meijer_g([[2], []], [[1], [0.5]], 0.5))  # a - b = 1 is undefined


@pytest.mark.parametrize(
    ("a", "b", "message"),
    [([1, 2], [3, 4], "two lists"), ([[], [0.5]], [[0.1], []], "not supported")],
)
def test_bad_arguments(a, b, message):
    with pytest.raises(ValueError, match=message):
        meijer_g(a, b, 0.5)
