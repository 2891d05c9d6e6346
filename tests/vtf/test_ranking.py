import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, Ridge


def test_gains_of_a_linear_model_are_the_increments_of_refits(planted, explain_linear, rng):
    X = planted[0] @ (np.eye(8) + 0.3 * rng.normal(size=(8, 8)))
    result = explain_linear(X, planted[1], n_masks=4)
    order, predictions = np.argsort(result.ranking_), result.model_.predict(X)
    expected = [
        LinearRegression().fit(X[:, kept], predictions).score(X[:, kept], predictions)
        for kept in (order[:count] for count in range(1, 9))
    ]
    np.testing.assert_allclose(result.table_["gain"].cumsum(), expected, atol=0.01)
    assert result.table_["rank"].tolist() == list(range(1, 9))


@pytest.mark.parametrize("noise", [0, 0.3])
def test_copies_rank_below_weaker_features_and_above_noise(noise, planted, explain, rng):
    X, y = planted
    X = np.c_[X, X[:, [0, 0]] + noise * rng.normal(size=(400, 2))]
    order = np.argsort(explain(Ridge(10).fit(X, y), X, y, n_masks=4).ranking_)
    assert order[1:3].tolist() == [1, 2]
    assert {order[0], *order[3:5]} == {0, 8, 9}


def test_factors_of_a_product_are_not_redundant(planted, explain):
    def predict(X):
        return 2 * X[:, 3] * X[:, 5] + X[:, 1]

    ranks = explain(predict, planted[0], predict(planted[0]), n_masks=4).ranking_
    assert (sorted(ranks[[3, 5]]), ranks[1]) == ([1, 2], 3)


def test_ignored_feature_does_not_lead(planted, explain):
    X = planted[0][:, :3].copy()
    X[:, 2] = X[:, 0] + X[:, 1]
    result = explain(lambda X: X[:, 0] + X[:, 1] + 1e-7 * X[:, 2], X, X[:, 2], n_masks=4)
    assert result.ranking_[2] == 3


def test_more_outputs_and_features_than_are_swept(rng, explain, monkeypatch):
    monkeypatch.setattr("vtf.ranking._MAX_SWEPT_FEATURES", 3)
    X = rng.normal(size=(300, 6))
    y = (X * [1, 32, 2, 16, 4, 8]) @ np.linalg.qr(rng.normal(size=(15, 6))).Q.T
    result = explain(LinearRegression().fit(X, y), X, y, n_masks=4)
    assert result.ranking_.tolist() == [6, 1, 5, 2, 4, 3]
