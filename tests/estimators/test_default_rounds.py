import numpy as np
import pytest

import deap_kst as kst


class QuickRegressor(kst.KSTRegressor):
    search_config = kst.SearchConfig(round_count_range=(2, 3), epoch_cost_range=(30, 30))


def record_fractions(noise, function, **parameters):
    rng, reports = np.random.default_rng(0), []
    X = rng.uniform(1, 3, (200, 2))
    model = QuickRegressor(random_state=0, callback=reports.append, **parameters)
    model.fit(X, function(*X.T) + noise * rng.normal(size=len(X)))
    return [report.done for report in reports]


def test_a_search_that_has_found_the_law_ends_after_the_minimum():
    assert record_fractions(0.05, np.multiply) == [1 / 2, 1]


def test_a_close_approximation_continues_to_the_maximum():
    fractions = record_fractions(
        0, lambda x, y: np.sinc(x / 9) * np.cosh(y / x) + np.arcsinh(x * y)
    )
    assert fractions == pytest.approx([1 / 2, 2 / 3, 1])


def test_n_rounds_is_exact():
    assert record_fractions(0.05, np.multiply, n_rounds=4) == [1 / 4, 2 / 4, 3 / 4, 1]
