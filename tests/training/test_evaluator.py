import copy

import autograd.numpy as anp
import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, QuantileRegressor
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import deap_kst as kst
from deap_kst.primitives.library import LOGARITHM
from deap_kst.training import MAX_ERROR
from deap_kst.trees.edges import constant, plain, power, sum_of

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 2))
Y = X @ [2.0, -1.0] + 0.5 + RNG.normal(0, 0.3, 300)


def line():
    return kst.KSTTree([plain(0).weighted(0.1), plain(1).weighted(0.1), constant(0.1)])


def assert_same_line(tree, model, tolerance):
    expected = np.r_[np.ravel(model.coef_), model.intercept_]
    np.testing.assert_allclose(tree.numbers[1:], expected, atol=tolerance)


@pytest.mark.parametrize(("optimizer", "steps"), [("lm", 10), ("descent", 200), ("adam", 400)])
def test_every_optimiser_reaches_weighted_least_squares(optimizer, steps):
    tree, weights = line(), np.linspace(0, 2, len(Y))
    evaluator = kst.LamarckianEvaluator(
        X, Y, optimizer=optimizer, steps=steps, sample_weight=weights, tolerance=1e-12
    )
    (error,) = evaluator(tree)
    assert_same_line(tree, LinearRegression().fit(X, Y, weights), 1e-4)
    assert error == pytest.approx(np.average((tree.predict(X) - Y) ** 2, weights=weights))


def test_one_descent_step_follows_the_gradient():
    tree, design = line(), np.c_[X, np.ones(len(X))]
    expected = 0.1 - 0.05 * 2 * design.T @ (tree.predict(X) - Y) / len(X)
    kst.LamarckianEvaluator(X, Y, optimizer="descent", steps=1, learning_rate=0.05)(tree)
    np.testing.assert_allclose(tree.numbers[1:], expected)


def test_the_logistic_and_absolute_losses_reach_their_optima():
    labels = (Y + RNG.logistic(size=len(Y)) > 0).astype(float)
    for loss, y, model in [
        ("logistic", labels, LogisticRegression(C=1e9, tol=1e-9)),
        ("absolute", Y, QuantileRegressor(alpha=0)),
    ]:
        tree = line()
        kst.LamarckianEvaluator(X, y, loss=loss, steps=200, tolerance=1e-10)(tree)
        assert_same_line(tree, model.fit(X, y), 2e-3)


def test_a_users_loss_trains_through_autograd():
    def pinball(y, prediction):
        return anp.maximum(0.9 * (y - prediction), 0.1 * (prediction - y))

    tree = line()
    kst.LamarckianEvaluator(X, Y, loss=pinball, steps=300)(tree)
    assert np.mean(tree.predict(X) > Y) == pytest.approx(0.9, abs=0.03)


def test_a_cautious_error_is_the_leave_one_out_error():
    held_out = cross_val_predict(LinearRegression(), X[:40], Y[:40], cv=LeaveOneOut())
    (error,) = kst.LamarckianEvaluator(X[:40], Y[:40], cautious=True, tolerance=1e-12)(line())
    assert error == pytest.approx(np.mean((held_out - Y[:40]) ** 2), rel=1e-6)


def test_a_pole_near_the_data_is_not_tame():
    domain = kst.Domain(np.linspace(1, 2, 50)[:, None], np.linspace(0, 1, 50))
    inverse = [power(sum_of(plain(0), constant(shift)), -1.0) for shift in (1.0, -1.505, -3.0)]
    assert [domain.is_tame(kst.KSTTree([edge])) for edge in inverse] == [True, False, False]


def test_learning_modes_differ_in_what_is_kept():
    trees = {mode: line() for mode in ("lamarckian", "baldwinian", "none")}
    fitness = {m: kst.LamarckianEvaluator(X, Y, learning=m)(tree) for m, tree in trees.items()}
    assert trees["baldwinian"] == trees["none"] == line() != trees["lamarckian"]
    assert fitness["baldwinian"] == fitness["lamarckian"] < fitness["none"]


def test_the_fitness_charges_for_edges_or_reports_size():
    (plain_error,) = kst.LamarckianEvaluator(X, Y)(line())
    assert kst.LamarckianEvaluator(X, Y, edge_penalty=0.5)(line()) == (plain_error + 1.5,)
    assert kst.LamarckianEvaluator(X, Y, multi_objective=True)(line())[1] == line().complexity


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("optimizer", ["lm", "descent", "adam"])
def test_leaving_a_domain_keeps_the_last_finite_numbers(optimizer):
    x = np.linspace(1e-6, 1, 50)[:, None]
    evaluator = kst.LamarckianEvaluator(x, -50 * x[:, 0], optimizer=optimizer, learning_rate=5.0)
    tree = kst.KSTTree([kst.Edge(LOGARITHM, 0, 1.0, (1.0, 1.0, 1e-3), pinned=1)])
    (error,) = evaluator(tree)
    assert error == pytest.approx(np.mean((tree.predict(x) + 50 * x[:, 0]) ** 2))
    undefined = kst.KSTTree([kst.Edge(LOGARITHM, 0, 1.0, (1.0, -1.0, -1.0))])
    assert evaluator(undefined) == (MAX_ERROR,)


def test_training_never_raises_the_loss(random_trees, positive_rows):
    y = np.sin(positive_rows.sum(axis=1))
    evaluator = kst.LamarckianEvaluator(positive_rows, y)
    for tree in copy.deepcopy(random_trees):
        before = np.mean((tree.predict(positive_rows) - y) ** 2)
        (error,) = evaluator(tree)
        assert error <= before * (1 + 1e-12)
        assert error == pytest.approx(np.mean((tree.predict(positive_rows) - y) ** 2), rel=1e-6)
