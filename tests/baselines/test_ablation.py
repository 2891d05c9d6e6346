"""Each test observes the disabled component itself: any change would alter the random stream."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest

import deap_kst as kst
from baselines.ablation import PARTS, Without
from deap_kst.gp.islands.task import build_search_task
from deap_kst.preprocessing.sampling import TrainingSample
from deap_kst.trees.edges import constant, plain, power, sum_of

X = np.random.default_rng(0).uniform(0.8, 2, (40, 3))
Y = np.sin(3 * X[:, 0] * X[:, 1]) / X[:, 2] + np.abs(X[:, 0] - X[:, 1])
TASK = kst.Task(
    X, Y, np.ones(len(Y)), "squared", kst.Domain(X, Y), kst.Limits(kst.default_primitives(3))
)
GROWTH = {"mutAddTerm", "mutAddFactor", "mutAddPower", "mutAddPlane", "mutPowerLaw", "mutRelease"}


def list_called_operators(config):
    archipelago, task = kst.Archipelago(4), replace(TASK, config=config)
    archipelago.enter(task)
    counts = archipelago.advance(task)
    return {name for (name, column), count in counts.items() if column == "calls" and count}


@pytest.mark.parametrize(
    ("part", "disabled"),
    [
        ("grafts", {"mutGraft"}),
        ("growth", GROWTH),
        ("solving", {"mutSolve"}),
        ("knees", {"selKnees"}),
    ],
)
def test_disabled_operators_are_not_called(part, disabled):
    assert disabled & list_called_operators(kst.SearchConfig())
    assert not disabled & list_called_operators(PARTS[part])


def test_without_pruning_a_redundant_term_stays():
    def count_terms(config):
        evaluator = replace(TASK, y=2 * X[:, 0]).evaluator()
        tree = kst.Individual([plain(0).scaled(1.5), plain(1).scaled(0.5)])
        tree.fitness.values = evaluator(tree)
        kst.memetic_toolbox(evaluator, TASK.limits, 0.1, config=config).prune(tree)
        return len(tree.edges)

    assert (count_terms(kst.SearchConfig()), count_terms(PARTS["pruning"])) == (1, 2)


def test_without_restarts_a_stagnant_island_continues():
    def is_restarted(config):
        archipelago, task = kst.Archipelago(4), replace(TASK, config=config)
        archipelago.enter(task)
        arguments = task, task.evaluator().data, [0], Random(0), None
        (request,) = archipelago.create_requests(*arguments)
        island = archipelago.exploration_islands[0] = replace(request.island, stagnation_cost=1e6)
        return archipelago.create_requests(*arguments)[0].island is not island

    assert is_restarted(kst.SearchConfig()) and not is_restarted(PARTS["restarts"])


def test_without_the_domain_check_a_pole_is_not_penalised():
    sample = TrainingSample(X, Y, TASK.weights, "squared", 0)
    pole = kst.KSTTree([power(sum_of(plain(0), constant(-1.0)), -1.0)])
    assert not build_search_task(sample, TASK.limits).domain.is_tame(pole)
    assert build_search_task(sample, TASK.limits, PARTS["tameness"]).domain.is_tame(pole)


def test_without_polishing_constants_are_not_snapped():
    y = X[:, 0] * X[:, 1] / (4 * np.pi)
    assert "pi" in str(kst.KSTRegressor(random_state=0).fit(X, y).sympy())
    assert "pi" not in str(Without("polishing", random_state=0).fit(X, y).sympy())


def test_unknown_part_is_an_error():
    with pytest.raises(ValueError, match="Unknown part 'graft'"):
        Without("graft")
