import copy
import random

import numpy as np
import pytest

import deap_kst as kst
from deap_kst.gp.candidates.scans import ScanProblem
from deap_kst.primitives.library import PIECEWISE


def draw_rows(row_count, low, high, feature_count=1):
    return np.random.default_rng(row_count).uniform(low, high, (row_count, feature_count))


def create_guide(X, y, primitives="default"):
    evaluator = kst.LamarckianEvaluator(X, y, multi_objective=True, steps=40)
    limits = kst.Limits(kst.PrimitiveSet(primitives, X.shape[1]))
    return kst.Guide(evaluator, limits, rng=random.Random(0))


def is_piecewise(tree):
    return any(edge.primitive in PIECEWISE for edge in tree.root.walk())


@pytest.mark.parametrize(
    ("function", "X", "max_size"),
    [
        (lambda t: 0.7 * np.sin(53 * t), draw_rows(150, 0, 9), 6),
        (lambda t: 0.7 * np.sin(53 * t), np.linspace(0, 9, 400)[:, None], 6),
        (lambda t: 3 * np.exp(-0.45 * t) * np.sin(23 * t + 1), draw_rows(200, 0, 8), 13),
        (lambda t: np.sin(140 * t + 7 * np.sin(9 * t)), draw_rows(900, 0, 2), 13),
        (lambda t: np.sin(20 * t + 9 * t**2), draw_rows(500, 0, 3), 11),
        (lambda x: np.maximum(x, -13), draw_rows(120, -70, 70).round(), 3),
        (lambda a, b, c: a * np.maximum(b, c), draw_rows(70, 2, 9, 3), 7),
        (lambda x: 5 - 3 * np.maximum(0, 2.5 - x), draw_rows(90, -2, 6), 11),
        (lambda x: 1.5 * np.abs(x - 0.7), draw_rows(60, -2, 6), 8),
        (lambda x: 0.5 - 4 * (x > 6.3), draw_rows(3000, 0, 20), 9),
        (lambda x: 3 * (x % 1.7) - 2, draw_rows(160, 0, 12), 11),
    ],
    ids=[
        "uneven",
        "even",
        "envelope",
        "modulated",
        "chirp",
        "maximum",
        "maxima",
        "hinge",
        "abs",
        "step",
        "mod",
    ],
)
def test_a_default_search_recovers_the_formula_in_one_round(function, X, max_size):
    model = kst.KSTRegressor(n_rounds=1, random_state=0).fit(X, function(*X.T))
    new_rows = np.random.default_rng(1).uniform(X.min(), X.max(), (200, X.shape[1]))
    assert model.predict(new_rows) == pytest.approx(function(*new_rows.T), abs=1e-7)
    assert model.front_["size"][model.front_.chosen].item() <= max_size


@pytest.mark.parametrize(
    ("mutate", "parent", "function"),
    [
        (kst.mutAddOscillation, "1.0*x1**2", lambda a, b: b**2 * np.sin(17 * a)),
        (kst.mutAddOscillation, "1.0*x1", lambda a, b: b + np.sin(9 * a * b)),
        (kst.mutAddOscillation, "exp(0.1*x1)", lambda a, b: np.exp(b + 0.3 * np.sin(21 * a))),
        (kst.mutAddBreakpoint, "1.0*x1**2", lambda a, b: b**2 + (a > 2)),
        (kst.mutAddBreakpoint, "1.0*x0*x1", lambda a, b: np.minimum(a * b, 4)),
    ],
    ids=["factor", "monomial", "inner", "step", "subtree"],
)
def test_a_mutation_completes_its_parent(mutate, parent, function):
    X = draw_rows(100, 1, 3, 2)
    guide = create_guide(X, function(*X.T))
    tree = kst.Individual(kst.parse_tree(parent, ["x0", "x1"]))
    guide.evaluator(tree)
    children = (mutate(copy.deepcopy(tree), guide)[0] for _ in range(100))
    assert any(guide.evaluator(child)[0] < 1e-15 for child in children)


@pytest.mark.parametrize("row_count", [8, 30, 300])
def test_noise_and_smooth_curves_yield_no_breakpoint(row_count):
    X, rng = draw_rows(row_count, 0, 3, 2), np.random.default_rng(0)
    for signal in [0, X[:, 0], X[:, 0] ** 2] * 5:
        guide = create_guide(X, signal + rng.normal(0, 0.3, row_count))
        assert not list(filter(is_piecewise, map(kst.KSTTree, kst.genScannedForms(guide))))


def test_a_step_is_not_returned_as_a_steep_tanh():
    X = draw_rows(150, 0, 8)
    model = kst.KSTRegressor(n_rounds=1, random_state=0).fit(X, 3.0 * (X[:, 0] > 5) - 1)
    assert "Heaviside" in str(model.sympy())


def test_scans_keep_to_the_primitive_set():
    X = draw_rows(80, 0, 6)
    guide = create_guide(X, np.maximum(X[:, 0], 2) + np.sin(9 * X[:, 0]) / 9, ["abs", "exp"])
    names = {
        e.primitive.name
        for root in kst.genScannedForms(guide)
        for e in kst.KSTTree(root).root.walk()
    }
    assert names == {"abs", "identity", "constant"}


@pytest.mark.parametrize("is_hinge", [False, True])
def test_the_threshold_scan_equals_least_squares_at_every_threshold(is_hinge):
    rng = np.random.default_rng(0)
    u, (y, scales) = rng.integers(0, 15, 40).astype(float), rng.uniform(0.5, 2, (2, 40))

    def compute_loss(*columns):
        design = np.column_stack([np.ones(40), *columns]) * scales[:, None]
        return np.linalg.lstsq(design, y * scales)[1][0]

    thresholds = (np.unique(u)[1:] + np.unique(u)[:-1]) / 2
    losses = [compute_loss((u > t) * (u - t) ** is_hinge) for t in thresholds]
    (threshold,), (gain,) = ScanProblem(y * scales, scales).scan_thresholds(u[None], is_hinge)
    assert threshold == thresholds[np.argmin(losses)]
    assert gain == pytest.approx(compute_loss() - min(losses), rel=1e-6)
