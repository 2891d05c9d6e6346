import numpy as np
import pytest

import deap_kst as kst

NAMES = ["x", "y", "z", "w"]


def create_guide(X, y):
    limits = kst.Limits(kst.default_primitives(X.shape[1]))
    return kst.Guide(kst.LamarckianEvaluator(X, y), limits)


@pytest.mark.parametrize(
    "text",
    [
        "2.5*x/(0.7 + x + 0.4*x**2)",
        "1/sqrt(9 + x**2 - 6*x*cos(y))",
        "-(1 + 0.8*x)/(1.5 + x*sin(y))",
        "3*x*y/(x + 2*z)",
    ],
)
def test_a_noisy_ratio_is_found_and_extrapolates(text):
    truth, rng = kst.parse_tree(text, NAMES), np.random.default_rng(0)
    X = rng.uniform(0.2, 2.5, (200, len(truth.features)))
    y = truth.predict(X)
    guide = create_guide(X, y + 0.002 * y.std() * rng.normal(size=len(y)))
    trees = list(map(kst.KSTTree, kst.genShortRatios(guide)))
    best = min(trees, key=lambda t: np.log(guide.evaluator(t)[0]) + 0.03 * t.complexity)
    np.testing.assert_allclose(best.predict(1.2 * X), truth.predict(1.2 * X), rtol=0.03)


def test_more_than_three_features_are_not_searched():
    X = np.random.default_rng(0).uniform(1, 2, (50, 4))
    assert kst.genShortRatios(create_guide(X, X[:, 0] / X.sum(axis=1))) == []
