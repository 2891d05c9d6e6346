import random

import numpy as np
import pytest
from deap import creator

import deap_kst as kst
from deap_kst.trees.algebra import normalise_terms
from deap_kst.trees.edges import constant

ELEMENTARY = ["power", "exp", "log", "sin", "tanh", "gaussian", "asin", "atan", "abs", "identity"]
PARAMETRIC = ["exponential", "sinusoid", "cubic", "logarithm", "rational", "mobius", "arctangent"]


def _draw_edge(rng, pset, depth):
    if rng.random() < 0.15:
        return constant(rng.uniform(0.5, 2))
    source = rng.randrange(pset.n_features)
    if depth > 1 and rng.random() < 0.7:
        children = [_draw_edge(rng, pset, depth - 1) for _ in range(rng.randint(1, 3))]
        source = kst.Node(rng.choice([kst.SUM, kst.PRODUCT]), tuple(children))
    primitive = rng.choice(pset.primitives)
    pinned = rng.getrandbits(len(primitive.parameters) + 1) * (rng.random() < 0.3)
    return kst.Edge(primitive, source, rng.uniform(0.2, 1), primitive.draw(rng), pinned)


@pytest.fixture(scope="session")
def positive_rows():
    return np.random.default_rng(0).uniform(0.2, 1, (70, 3))


@pytest.fixture(scope="session")
def random_trees(positive_rows):
    """Deep trees of every built-in kind of edge, each of moderate size on ``positive_rows``."""
    rng, pset, trees = random.Random(0), kst.PrimitiveSet(ELEMENTARY * 2 + PARAMETRIC, 3), []
    while len(trees) < 60:
        tree = kst.KSTTree(_draw_edge(rng, pset, 3) for _ in range(rng.randint(1, 3)))
        if tree.features and (np.abs(tree.predict(positive_rows)) < 30).all():
            trees.append(tree)
    return trees


@pytest.fixture(scope="session")
def fit_tree():
    """A function that trains the tree of an edge, and returns it with its evaluator."""

    def fit(edge, X, y):
        evaluator = kst.LamarckianEvaluator(X, y, steps=40, multi_objective=True)
        tree = kst.Individual(normalise_terms(edge))
        tree.fitness.values = evaluator(tree)
        return tree, evaluator

    return fit


@pytest.fixture
def example_directory(tmp_path, monkeypatch):
    """Run example code in an empty directory, and undo what it does to DEAP and matplotlib."""
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    monkeypatch.chdir(tmp_path)
    classes = dict(vars(creator))
    for name in ("FitnessMin", "Individual"):
        vars(creator).pop(name, None)
    with pyplot.rc_context():
        yield tmp_path
    pyplot.close("all")
    vars(creator).clear()
    vars(creator).update(classes)
