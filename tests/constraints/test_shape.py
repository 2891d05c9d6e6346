import numpy as np
import pytest

import deap_kst as kst
from deap_kst.constraints.interval_programs import build_interval_program
from deap_kst.primitives.library import BUILT_IN
from deap_kst.trees.derivatives import compute_gradient


def is_proven(formula, box, monotonic=None, output_range=None):
    tree = kst.parse_tree(formula, ["x", "z"][: len(box)])
    return kst.ShapeConstraint(np.transpose(box), monotonic, output_range)(tree)


@pytest.mark.parametrize(
    ("formula", "box", "sign", "expected"),
    [
        ("x/(0.06 + x)", [(0, 2)], 1, True),
        ("x**2", [(0, 1)], 1, True),
        ("sqrt(x)", [(0, 1)], 1, True),
        ("x**3", [(-1, 1)], 1, True),
        ("x + 0.99*sin(x)", [(-9, 9)], 1, True),
        ("x + 1.0001*sin(x)", [(-9, 9)], 1, False),
        ("x + 1e-6*exp(-(1e7*(x - 0.3))**2)", [(0, 1)], 1, False),
        ("1/x", [(-1, 1.3)], -1, False),
        ("tan(x)", [(1, 2)], 1, False),
        ("x - 1e-6*step(x - 0.3)", [(0, 1)], 1, False),
        ("x + floor(x)", [(0, 3)], 1, True),
        ("x*(z - 0.001)", [(1, 2), (0, 1)], 1, False),
        ("x*(z**2 - 2*z + 1.1)", [(1, 2), (0, 3)], 1, True),
        ("x + log(z)", [(1, 2), (-1, 3)], 1, False),
    ],
)
def test_monotonicity_matches_closed_forms(formula, box, sign, expected):
    assert is_proven(formula, box, {0: sign}) is expected


@pytest.mark.parametrize(
    ("formula", "box", "bounds", "expected"),
    [
        ("1/(1 + exp(-90*x))", [(-1, 1)], (0, 1), True),
        ("tanh(50*x)", [(-1, 1)], (-1, 1), True),
        ("(x - z)**2", [(0, 1), (0, 1)], (0, 1), True),
        ("x - x**2", [(0, 1)], (0, 0.2501), True),
        ("x - x**2", [(0, 1)], (None, 0.24999), False),
        ("1 + 1e-12/(x - 0.3)", [(0, 1)], (0, None), False),
        ("sin(x)*cos(x)", [(0, 20)], (-0.51, 0.51), True),
    ],
)
def test_output_range_matches_closed_forms(formula, box, bounds, expected):
    assert is_proven(formula, box, output_range=bounds) is expected


def assert_proofs_agree_with_samples(tree, X):
    """Return how many true claims are proven. No false one may be."""
    values, slopes = tree.predict(X), compute_gradient(tree, X)[:, 0]
    low, high, margin = values.min(), values.max(), 1e-9 + 1e-9 * np.ptp(values)
    assert not kst.ShapeConstraint(X, output_range=(low + margin, None))(tree)
    assert not kst.ShapeConstraint(X, output_range=(None, high - margin))(tree)
    for sign in 1, -1:
        if (sign * slopes).min() < -1e-9:
            assert not kst.ShapeConstraint(X, {0: sign})(tree)
    slack = 0.5 * (high - low) + 1e-6
    return kst.ShapeConstraint(X, output_range=(low - slack, high + slack))(tree)


def test_bounds_on_random_trees_enclose_autograd_and_are_tight(random_trees, positive_rows):
    X = 0.4 + 0.3 * positive_rows
    trees = [tree for tree in random_trees if np.isfinite(tree.predict(X)).all()]
    assert sum(assert_proofs_agree_with_samples(tree, X) for tree in trees) > 0.8 * len(trees)


@pytest.mark.parametrize("name", sorted(BUILT_IN.keys() - {"gamma", "constant"}))
def test_each_primitive_has_a_rule_that_encloses_it(name):
    primitive = BUILT_IN[name]
    tree = kst.KSTTree(
        [kst.Edge(primitive, 0, 1.0, (0.7, 1.3, 2.1, 1.9)[: len(primitive.parameters)])]
    )
    proven = []
    for low, high in (0.1, 0.9), (-0.9, 0.5), (1, 7):
        X = np.linspace(low, high, 50)[:, None]
        if np.isfinite(tree.predict(X)).all():
            proven.append(assert_proofs_agree_with_samples(tree, X))
        else:
            assert not kst.ShapeConstraint(X)(tree)
    assert proven[0]


def test_a_primitive_without_interval_bounds_is_refused():
    for primitive in BUILT_IN["gamma"], kst.Primitive("double", lambda x: 2 * x):
        with pytest.raises(
            ValueError, match=f"interval bounds on the primitive '{primitive.name}'"
        ):
            build_interval_program(kst.KSTTree([kst.Edge(primitive, 0)]))
