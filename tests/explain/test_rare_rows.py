"""Rare classes and outliers reach both the fit and the held-out rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score, precision_score, recall_score
from sklearn.tree import DecisionTreeClassifier

import deap_kst as kst
from deap_kst.explain.queries import sample_rows
from deap_kst.trees.edges import constant, plain

ROWS = np.random.default_rng(0).normal(size=(100_000, 3))
THRESHOLD = np.sort(ROWS[:, 1])[-101:-99].mean()


def flag_rows(rows):
    return rows[:, 1] > THRESHOLD


@pytest.mark.parametrize("is_classification", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_100_rows_in_100_000_are_split_in_proportion(seed, is_classification):
    def query(rows):
        flags = flag_rows(rows)[:, None] * 1.0
        return np.hstack([1 - flags, flags]) if is_classification else 1000 * flags

    rng = np.random.default_rng(seed)
    points, targets, held_out_count = sample_rows(
        ROWS, query, None, rng, nearby=False, is_classification=is_classification
    )
    assert flag_rows(points[:held_out_count]).sum() == 20
    assert flag_rows(points[held_out_count:]).sum() == 80
    assert (targets == query(points)).all()


def test_a_tree_that_flags_100_of_100_000_rows_is_reproduced():
    black_box = DecisionTreeClassifier(random_state=0).fit(ROWS, flag_rows(ROWS))
    model = kst.metamodel(black_box, ROWS, n_rounds=1, n_islands=1, random_state=0)
    assert model.fidelity_["rows"] == 20_000
    for scores in model.fidelity_, kst.fidelity(model, black_box, ROWS):
        assert min(scores["recall_True"], scores["precision_True"]) >= 0.9


def test_a_long_table_without_rare_rows_is_subsampled():
    rng = np.random.default_rng(0)
    queries = sample_rows(ROWS, np.sin, None, rng, nearby=True, is_classification=False)
    assert (len(queries.points), queries.held_out_count) == (2_500, 500)
    assert (queries.targets == np.sin(queries.points)).all()


def test_fidelity_per_class_equals_scikit_learn(make_model, X):
    class Threshold:
        classes_ = np.array(["no", "yes"])

        def predict(self, rows):
            return np.where(rows["a"] > 2, "yes", "no")

    model, expected = make_model([plain(0)], classes=["no", "yes"]), Threshold().predict(X)
    scores, predicted = kst.fidelity(model, Threshold(), X), model.predict(X)
    assert scores["balanced_accuracy"] == balanced_accuracy_score(expected, predicted)
    for label in model.classes_:
        assert scores[f"recall_{label}"] == recall_score(expected, predicted, pos_label=label)
        assert scores[f"precision_{label}"] == precision_score(expected, predicted, pos_label=label)

    scores = kst.fidelity(make_model([constant(-5.0)], classes=["no", "yes"]), Threshold(), X)
    assert (scores["recall_yes"], scores["balanced_accuracy"]) == (0, 0.5)
    assert "precision_yes" not in scores


def test_importances_include_a_feature_that_is_nonzero_in_5_rows(make_model):
    X = pd.DataFrame(np.tile(ROWS, (5, 1)), columns=["a", "b", "c"])
    X["b"] = 1.0 * (X.index < 5)
    model = make_model([plain(0), plain(1).scaled(500)])
    variances = (X * [1, 500, 0]).var()
    expected = variances / variances.sum()
    assert kst.importances(model, X).to_dict() == pytest.approx(expected.to_dict(), rel=0.05)
