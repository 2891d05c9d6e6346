"""The fast path of input validation changes no result, and accepts no invalid input."""

import numpy as np
import pandas as pd
import pytest

import deap_kst as kst

FRAME = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (30, 2)), columns=["a", "b"])


@pytest.fixture(scope="module")
def model():
    return kst.KSTRegressor(n_rounds=1, random_state=0).fit(FRAME, FRAME.a - FRAME.b)


def test_floats_predict_as_other_types_do(model):
    np.testing.assert_array_equal(model.predict(FRAME), model.predict(FRAME.astype(object)))


def test_finite_floats_whose_sum_overflows_are_accepted(model):
    assert model.predict(FRAME * 1e307).shape == (len(FRAME),)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (FRAME.assign(a=pd.Timestamp("2024-01-01")), "'a' must hold real numbers"),
        (FRAME.assign(a=np.inf), "infinity"),
        (FRAME[["b", "a"]], "same order"),
        (FRAME[["a"]], "missing"),
        (FRAME[:0], "0 sample"),
    ],
)
def test_invalid_floats_are_rejected(model, rows, message):
    with pytest.raises(ValueError, match=message):
        model.predict(rows)


def test_floats_without_the_fitted_names_give_a_warning(model):
    with pytest.warns(UserWarning, match="feature names"):
        model.predict(FRAME.to_numpy())
