"""The data and the models that are timed."""

import copy
from functools import cache
from random import Random

import numpy as np
from sklearn.datasets import make_friedman1

import deap_kst as kst
from deap_kst.model_selection.front import Candidate, Front

_NODE_FEATURES = 4


def generate_noisy_rows(row_count: int, n_features: int = 10) -> tuple[np.ndarray, np.ndarray]:
    """Return Friedman's first problem. Its noise keeps a search from ending early."""
    return make_friedman1(row_count, n_features, noise=1.0, random_state=0)


@cache
def get_fitted_model() -> kst.KSTRegressor:
    return kst.KSTRegressor(n_rounds=3, random_state=0).fit(*generate_noisy_rows(300))


def generate_paper_tree(edges: int) -> kst.KSTTree:
    """Return a random three-layer tree that is defined everywhere. ``edges`` is a multiple of 5."""
    nodes, pset = edges // (_NODE_FEATURES + 1), kst.PrimitiveSet("set1", _NODE_FEATURES)
    return kst.KSTTree(kst.genKST(pset, nodes, nodes, connect_pb=1, rng=Random(0)))


def build_model_with_edges(edges: int) -> kst.KSTRegressor:
    """Return a model whose only formula has ``edges`` edges."""
    model = copy.copy(get_fitted_model())
    model.fronts_, model.runs_ = [Front([Candidate(generate_paper_tree(edges), 0.0)], 0)], []
    return model


def warm_up() -> None:
    """Make the smallest fit that compiles, or loads, all that a search needs."""
    kst.KSTRegressor(n_rounds=1, max_complexity=15, random_state=0).fit(*generate_noisy_rows(40))
