import dataclasses
import pickle

import pytest

import deap_kst as kst


def test_config_and_its_tables_are_immutable_and_picklable():
    weights = {"ADD": 1.0}
    config = kst.SearchConfig(graft_weights=weights)
    weights["WRAP"] = 1.0
    assert config.graft_weights == {"ADD": 1.0}
    with pytest.raises(TypeError):
        config.graft_weights["ADD"] = 2.0
    with pytest.raises(dataclasses.FrozenInstanceError):
        config.crossover_pb = 0.5
    restored = pickle.loads(pickle.dumps(config))
    assert restored == config != kst.SearchConfig() and hash(restored) == hash(config)


def test_unknown_mutation_name_is_an_error(task):
    config = kst.SearchConfig(exploitation_mutation_weights={"mutAddTern": 1})
    with pytest.raises(ValueError, match="mutAddTern"):
        kst.memetic_toolbox(task.evaluator(), task.limits, 0.1, config=config)
