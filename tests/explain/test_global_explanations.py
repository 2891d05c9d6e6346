"""Global explanations, against indices that are known in closed form."""

import numpy as np
import pandas as pd
import pytest

import deap_kst as kst
from deap_kst.primitives.library import LOG
from deap_kst.trees.edges import apply, constant, plain, product_of, sum_of


def test_ishigami_indices(make_model, ishigami):
    rows = np.random.default_rng(0).uniform(-np.pi, np.pi, (30_000, 3))
    model, X = make_model(ishigami), pd.DataFrame(rows, columns=["a", "b", "c"])
    from_a, from_b, from_ac = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2, 49 / 8, 0.08 * np.pi**8 / 225
    total = from_a + from_b + from_ac
    fractions = kst.importances(model, X)
    assert list(fractions.index) == ["a", "b", "c"]
    np.testing.assert_allclose(fractions * total, [from_a + from_ac, from_b, from_ac], rtol=0.04)
    pairs = [[0, 0, from_ac], [0, 0, 0], [from_ac, 0, 0]]
    np.testing.assert_allclose(kst.interactions(model, X) * total, pairs, rtol=0.05)


@pytest.mark.filterwarnings("error")
def test_a_constant_has_no_important_feature(make_model, X):
    model = make_model([constant(2.0)])
    assert kst.importances(model, X).tolist() == [0, 0, 0]
    assert not kst.interactions(model, X).any(axis=None)
    assert not kst.usage(model).any(axis=None)


def test_recombined_rows_outside_the_domain_are_ignored(make_model, X):
    model = make_model([apply(LOG, sum_of(plain(0), plain(1).scaled(-1.0)))])
    fractions = kst.importances(model, X.assign(a=X["b"] + X["c"].abs()))
    assert (fractions[["a", "b"]] > 0).all()
    assert fractions["c"] == 0


def test_usage_counts_features_and_pairs_within_terms():
    terms = [
        [product_of(plain(0), plain(1)), plain(2)],
        [sum_of(plain(0), plain(1))],  # separate additive terms
        [apply(LOG, sum_of(plain(0), plain(2)))],
        [plain(0), constant(1.0)],
        [constant(1.0)],
    ]
    fractions = kst.population_usage(map(kst.KSTTree, terms), ["a", "b", "c"])
    assert (4 * fractions).to_numpy().tolist() == [[4, 1, 1], [1, 2, 0], [1, 0, 2]]


def test_usage_of_smpf_is_its_last_generation(X):
    settings = {"population_size": 6, "survivors": 2, "generations": 1, "steps": 1}
    model = kst.SMPFRegressor(**settings, random_state=0).fit(X, X["a"])
    is_used = [[j in tree.features for j in range(3)] for tree in model.populations_[0]]
    np.testing.assert_allclose(np.diag(kst.usage(model)), np.mean(is_used, axis=0))
