import dataclasses

import pytest

import deap_kst as kst


@pytest.fixture(scope="session")
def create_regressor():
    """Return a factory of regressors whose searches run one short round on one island."""

    class QuickRegressor(kst.KSTRegressor):
        search_config = dataclasses.replace(
            kst.KSTRegressor.search_config, epoch_cost_range=(10, 10), archive_size=4
        )

    return lambda **parameters: QuickRegressor(
        **{"n_rounds": 1, "n_islands": 1, "random_state": 0} | parameters
    )
