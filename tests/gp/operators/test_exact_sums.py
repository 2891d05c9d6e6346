import numpy as np
import pytest

import deap_kst as kst


@pytest.mark.parametrize(
    ("function", "shape", "bounds", "max_size"),
    [
        (lambda x: 2 * np.cos(x**2) * np.exp(-x) + 3, (18, 1), (-1, 1), 12),
        (lambda a, b, c, d: 3 * c * d + 2 * b / (a * (c - d)), (300, 4), (-7, 7), 18),
        (
            lambda x, v: 1.3 * np.sin(v) - 0.7 * x**2 * v + 0.4 * v**3 + 2 * v * np.cos(v) - x,
            (400, 2),
            (-0.4, 0.4),
            24,
        ),
        (lambda x, y: 1.5 * y ** (2 * x), (25, 2), (0.1, 2), 8),
    ],
    ids=["few_rows", "poles", "narrow_range", "variable_exponent"],
)
def test_the_formula_holds_far_outside_the_training_range(function, shape, bounds, max_size):
    rng = np.random.default_rng(0)
    X, new_rows = rng.uniform(*bounds, shape), 5 * rng.uniform(*bounds, shape)
    model = kst.KSTRegressor(n_rounds=1, random_state=0).fit(X, function(*X.T))
    assert model.predict(new_rows) == pytest.approx(function(*new_rows.T), rel=1e-6)
    assert model.front_["size"][model.front_.chosen].item() <= max_size


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.random.default_rng(1).normal(size=len(x)),
        lambda x: np.arctan(0.37 * x),
        lambda x: (x + 2) ** 0.74,
        np.zeros_like,
    ],
    ids=["noise", "arctangent", "power", "zero"],
)
def test_an_approximation_is_not_returned_as_exact(function):
    X = np.random.default_rng(0).uniform(-0.3, 0.3, (100, 1))
    evaluator = kst.LamarckianEvaluator(X, function(X[:, 0]))
    assert kst.genExactSums(kst.Guide(evaluator, kst.Limits(kst.default_primitives(1)))) == []
