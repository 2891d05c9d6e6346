"""Bad input gets one message that names the cause."""

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

import deap_kst as kst

X, Y = np.arange(12.0).reshape(6, 2), np.array([0.0, 1, 0, 1, 1, 0])


def replace_one_value(values, value):
    values = values.astype(type(value) if isinstance(value, float) else object)
    values.flat[3] = value
    return values


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((replace_one_value(X, np.inf), Y), "X contains infinity"),
        ((X, replace_one_value(Y, np.nan)), "y contains NaN"),
        ((X, replace_one_value(Y, -np.inf)), "y contains infinity"),
        ((replace_one_value(X, "tall"), Y), "'x1' mixes numbers with text, such as 'tall'"),
        ((X, Y[:5]), r"inconsistent numbers of samples: \[6, 5\]"),
        ((X[:1], Y[:1]), "1 sample.*minimum of 2"),
        ((X[:, :0], Y), "0 feature"),
        ((X[:, 0], Y), "Expected 2D array"),
        ((np.zeros((6, 10_001)), Y), "10,001 features, and the limit is 10,000"),
        ((pd.DataFrame(X, columns=["a", "a"]), Y), "2 columns named 'a'"),
        ((X, Y, np.zeros(6)), "zero"),
        ((X, Y, -np.ones(6)), "Negative values.*sample_weight"),
        ((X, Y, replace_one_value(np.ones(6), np.nan)), "sample_weight contains NaN"),
        ((X, Y, np.ones(5)), "sample_weight.shape"),
    ],
)
def test_invalid_data_is_rejected(kind, arguments, message):
    model = kind()
    with pytest.raises(ValueError, match=message):
        model.fit(*arguments)
    with pytest.raises(NotFittedError):
        model.predict(X)


INVALID_PARAMETERS = [
    *[{"max_time": value} for value in (0, -1, np.nan, np.inf, "10")],
    *[{"primitives": value} for value in ("all", ["sine"], [], [np.sin], None)],
    {"random_state": -1},
    {"callback": 3},
    {"n_rounds": 0},
    {"max_depth": 51},
    {"max_complexity": 2},
    {"parsimony": np.inf},
    {"n_jobs": 0},
    {"loss": "logistic"},
    {"survivors": 5},
    {"min_nodes": 3},
    {"crossover_pb": 1.5},
    {"learning_rate": np.nan},
]


@pytest.mark.parametrize("change", INVALID_PARAMETERS, ids=lambda change: next(iter(change)))
def test_an_invalid_hyperparameter_is_named(kinds, change):
    (name,) = change
    applicable_kinds = [kind for kind in kinds if name in kind().get_params()]
    assert applicable_kinds
    for kind in applicable_kinds:
        message = "primitive|set is named" if name == "primitives" else name
        with pytest.raises(ValueError, match=message):
            kind(**change).fit(X, Y)


@pytest.mark.parametrize(
    ("y", "loss", "message"),
    [
        (Y, "relative", "divides by y, which holds a zero"),
        (1e200 * Y, "squared", "y reaches 1e.200: rescale"),
        (np.array(list("abcabc")), "squared", "could not convert string"),
    ],
)
def test_an_invalid_target_is_rejected(y, loss, message):
    model = kst.KSTRegressor(loss=loss)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)
    assert not hasattr(model, "fronts_")


def test_a_rejected_fit_leaves_the_last_model(kind):
    model = kind().fit(X, Y)
    before = model.predict(X)
    with pytest.raises(ValueError, match="zero"):
        model.fit(np.ones((6, 5)), Y, np.zeros(6))
    assert (model.predict(X) == before).all()


def test_invalid_arguments_to_predict_and_select_are_rejected(fitted, noisy):
    with pytest.raises(ValueError, match="X contains infinity"):
        fitted.predict(noisy[0] * np.inf)
    with pytest.raises(IndexError, match="no row 99"):
        fitted.select(99)
