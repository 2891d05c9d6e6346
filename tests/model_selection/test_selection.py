"""Which formula of a given front is chosen."""

import numpy as np
import pytest

import deap_kst as kst

X = np.random.default_rng(0).normal(size=(100, 2))


def select_front(formulas, X, y, **options):
    names = [f"x{j}" for j in range(X.shape[1])]
    trees = [kst.parse_tree(formula, names) for formula in formulas]
    for tree in trees:
        kst.LamarckianEvaluator(X, y)(tree)
    sample = kst.TrainingSample(X, y, np.ones(len(y)), "squared", 0)
    limits = kst.Limits(kst.default_primitives(X.shape[1]))
    return kst.select_model(list(map(sample.scaler.scale_tree, trees)), sample, limits, **options)


def select_tree(formulas, X, y, **options):
    front = select_front(formulas, X, y, **options)
    return front.candidates[front.chosen].tree


def create_target(gain):
    """Return a line plus a square of x1 that raises the log-likelihood by ``gain`` nats."""
    noise = np.random.default_rng(1).normal(size=100)
    _, term, residual = np.linalg.qr(np.c_[X[:, 0], X[:, 1] ** 2, noise])[0].T
    return 2 * X[:, 0] + 5 * (residual + np.sqrt(np.expm1(2 * gain / 100)) * term)


@pytest.mark.parametrize(
    ("gain", "parsimony", "expected"),
    [(4, 1, [0]), (12, 1, [0, 1]), (12, 3, [0]), (4, 0.1, [0, 1])],
)
def test_a_term_must_gain_more_than_its_code_length(gain, parsimony, expected):
    formulas = ["1.5*x0", "1.5*x0 + 0.1*x1**2"]
    assert select_tree(formulas, X, create_target(gain), parsimony=parsimony).features == expected


def test_every_row_of_the_front_holds_its_least_squares_constants():
    y = create_target(40)
    candidates = select_front(["1.5*x0", "1.5*x0 + 0.1*x1**2"], X, y).candidates
    designs = np.ones((100, 1)), X[:, :1], np.c_[X[:, 0], X[:, 1] ** 2]
    expected = [np.linalg.lstsq(design, y)[1][0] / 100 for design in designs]
    assert [candidate.loss for candidate in candidates] == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_a_long_formula_that_is_undefined_between_the_rows_is_chosen_only_if_exact(noise):
    rng, half_width = np.random.default_rng(2), 1e-3
    X = rng.uniform(size=(200, 6))
    X[:2, 0] = 0.5 - 1.01 * half_width, 0.5 + 1.01 * half_width
    plane = " + ".join(f"{4.37 * j:.2f}*x{j}" for j in range(1, 6))
    law = f"{plane} + 0.731*log((x0 - 1/2)**2 - 1/1000000)"
    y = kst.parse_tree(law, [f"x{j}" for j in range(6)]).predict(X)
    X, y = X[np.isfinite(y)], y[np.isfinite(y)]
    tree = select_tree([plane, law], X, rng.normal(y, noise))
    assert {1, 2, 3, 4, 5} <= set(tree.features)
    assert np.isfinite(tree.predict([[0.5] * 6])) == (noise > 0)


def test_classes_are_separated_along_a_feature_that_spans_six_decades():
    X, y = np.geomspace(1e-6, 1, 40)[:, None], np.arange(40) >= 20
    model = kst.KSTClassifier(n_rounds=1, primitives=["linear"], random_state=0).fit(X, y)
    assert model.score(X, y) == 1


def test_a_long_formula_is_kept_if_its_refit_would_make_it_unreadable():
    X = np.random.default_rng(0).uniform(1, 2, (300, 8))
    y = X[:, 1:].sum(axis=1) + 0.05 * X[:, 0] ** 6 + np.random.default_rng(1).normal(0, 0.05, 300)
    text = "0.23*x0**3.9 - 0.35 + " + " + ".join(f"1.001*x{j}" for j in range(1, 8))
    sample = kst.TrainingSample(X, y, np.ones(len(y)), "squared", 0)
    tree = sample.scaler.scale_tree(kst.parse_tree(text, [f"x{j}" for j in range(8)]))
    config = kst.SearchConfig(unreadable_cost=5.0)
    limits = kst.Limits(kst.default_primitives(8))
    front = kst.select_model([tree], sample, limits, stop=lambda: True, config=config)
    chosen = front.candidates[front.chosen].tree
    assert len(chosen.features) == 8
    assert kst.is_readable(chosen.sympy())


def test_a_series_that_fits_almost_to_rounding_error_gets_no_credit_for_it():
    x = np.linspace(1.2, 60, 100)
    series = "1.0*log(x0) + 0.7 + " + " + ".join(f"0.1/x0**{2 * k}" for k in range(1, 6))
    X, y = x[:, None], np.arcsinh(x)
    tree = select_tree([series, "0.5*log(4.0*x0**2 + 2.0)"], X, y)
    assert tree.predict([[0.1]]) == pytest.approx(np.arcsinh(0.1), abs=0.5)
