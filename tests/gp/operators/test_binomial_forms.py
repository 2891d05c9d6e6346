import numpy as np
import pytest
import sympy

import deap_kst as kst

SYMBOLS = sympy.symbols("x0:4", positive=True)
NAMES = list(map(str, SYMBOLS))


@pytest.mark.parametrize(
    "text",
    [
        "x0*x1*x3/(x1 + x2)",
        "x0*x1/sqrt(x2**2 + x3**2)",
        "x0/(x1*x2 + x3)**2",
        "x0*(x1 + x3)/(x1 + x2)",
        "x0*sqrt(x1**2 + x2**2 + x3**2)",
    ],
)
def test_a_sum_of_like_quantities_is_enumerated_with_one_fitted_constant(text):
    rng = np.random.default_rng(0)
    X, X_new = rng.uniform(1, 5, (2, 300, 4))
    function = sympy.lambdify(SYMBOLS, sympy.sympify(text, dict(zip(NAMES, SYMBOLS, strict=True))))
    y = 3.7 * function(*X.T)
    evaluator = kst.LamarckianEvaluator(X, y + rng.normal(0, 0.02 * y.std(), len(y)))
    pilot = kst.parse_tree(f"3.6*({text})**1.02 + 0.001*x3", NAMES)
    guide = kst.Guide(evaluator, kst.Limits(kst.default_primitives(4)))
    trees = map(kst.KSTTree, kst.genBinomialForms(guide, pilot))
    ratios = [t.predict(X_new) / function(*X_new.T) for t in trees if len(t.program.free) == 1]
    assert any(np.ptp(ratio) < 1e-9 for ratio in ratios)


def test_a_fit_on_few_noisy_rows_keeps_the_sum_exact_and_the_factor_measured():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 8, (60, 3))
    law = X[:, 0] * X[:, 1] / (X[:, 1] + X[:, 2])
    y = 2.6 * law + rng.normal(0, 0.2, len(law))
    model = kst.KSTRegressor(n_rounds=1, random_state=0).fit(X, y)
    np.testing.assert_allclose(model.predict(X), law * (law @ y) / (law @ law), rtol=1e-4)
