from dataclasses import dataclass

import numpy as np
import pytest

import deap_kst as kst
from deap_kst.estimators.fingerprints import (
    compute_scoring_fingerprint,
    find_differences,
    identify_fit,
)

PSET = kst.default_primitives(2)


@dataclass(kw_only=True, eq=False, repr=False)
class LaterRegressor(kst.KSTRegressor):
    """Stands for a later release, with another default and a new parameter."""

    max_depth: int = 5
    new_option: dict | None = None


@pytest.mark.parametrize(
    ("stored", "current", "expected"),
    [
        ({}, {}, []),
        ({"max_depth": 10}, {"max_depth": np.int64(10), "n_jobs": 2, "n_rounds": 50}, []),
        ({"max_depth": 5}, {}, []),
        ({"max_depth": 3}, {}, ["max_depth"]),
        ({}, {"new_option": {"a": 1}, "random_state": 1}, ["new_option", "random_state"]),
    ],
)
def test_a_checkpoint_matches_the_same_program_after_an_upgrade(stored, current, expected):
    stored_fit = identify_fit(kst.KSTRegressor(**stored), "digest", is_warm=False)
    current_fit = identify_fit(LaterRegressor(**current), "digest", is_warm=False)
    assert find_differences(stored_fit, current_fit) == expected


def test_scores_depend_on_every_parameter_but_those_of_the_schedule():
    def compute_fingerprint(**parameters):
        return compute_scoring_fingerprint(LaterRegressor(**parameters), "digest", PSET)

    assert compute_fingerprint() == compute_fingerprint(n_rounds=1, parsimony=2, callback=print)
    assert compute_fingerprint() != compute_fingerprint(new_option={"a": 1})
