import multiprocessing
import operator
import random
from functools import partial

import numpy as np
import pytest
from deap import algorithms, base, creator, gp, tools

import deap_kst as kst

creator.create("FitnessMin", base.Fitness, weights=(-1.0,))
creator.create("FitnessPair", base.Fitness, weights=(-1.0, -1.0))
creator.create("Single", kst.KSTTree, fitness=creator.FitnessMin)
creator.create("Pair", kst.KSTTree, fitness=creator.FitnessPair)

X = np.random.default_rng(0).uniform(size=(60, 2))
Y = np.exp(-3 * X[:, 0] + X[:, 1])
PSET = kst.paper_primitives(2)


def create_population_and_toolbox(pset=PSET, individual_class=creator.Single, **settings):
    random.seed(0)
    toolbox = base.Toolbox()
    toolbox.register(
        "individual", tools.initIterate, individual_class, partial(kst.genKST, pset, 1, 3)
    )
    toolbox.register("mate", kst.cxNode)
    toolbox.register("mutate", kst.mutEdge, pset=pset)
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("evaluate", kst.LamarckianEvaluator(X, Y, **settings))
    return [toolbox.individual() for _ in range(20)], toolbox


def assert_fitnesses_are_current(trees):
    for tree in trees:
        error = np.mean((tree.predict(X) - Y) ** 2)
        assert tree.fitness.values[0] == pytest.approx(error, rel=1e-5, abs=1e-12)


@pytest.mark.parametrize(
    "loop",
    [
        kst.eaSMPF,
        partial(algorithms.eaSimple, cxpb=0.5, mutpb=1.0),
        partial(algorithms.eaMuPlusLambda, mu=20, lambda_=20, cxpb=0.5, mutpb=0.5),
        partial(algorithms.eaMuCommaLambda, mu=20, lambda_=30, cxpb=0.5, mutpb=0.5),
    ],
)
def test_loops_learn_and_the_hall_of_fame_keeps_the_best_ever(loop):
    population, toolbox = create_population_and_toolbox()
    hall_of_fame, stats = tools.HallOfFame(3), tools.Statistics(lambda tree: tree.fitness.values[0])
    stats.register("min", min)
    _, logbook = loop(
        population, toolbox, ngen=10, stats=stats, halloffame=hall_of_fame, verbose=False
    )
    assert hall_of_fame[0].fitness.values[0] == min(logbook.select("min")) < 1e-3 * Y.var()
    assert_fitnesses_are_current(hall_of_fame)


def test_smpf_stops_at_its_threshold():
    _, logbook = kst.eaSMPF(*create_population_and_toolbox(), ngen=50, threshold=1.0)
    assert logbook.select("gen") == [0]


def test_nsga2_gives_a_pareto_front():
    population, toolbox = create_population_and_toolbox(
        individual_class=creator.Pair, multi_objective=True
    )
    toolbox.register("select", tools.selNSGA2)
    front = tools.ParetoFront()
    algorithms.eaMuPlusLambda(population, toolbox, 20, 20, 0.5, 0.5, 8, None, front, False)
    sizes = [tree.fitness.values[1] for tree in front]
    assert len(set(sizes)) > 2 and sizes == sorted(sizes, reverse=True)
    assert_fitnesses_are_current(front)


def test_static_limits_and_ring_migration_work():
    population, toolbox = create_population_and_toolbox()
    limit = max(map(len, population))
    toolbox.decorate("mate", gp.staticLimit(len, limit))
    toolbox.decorate("mate", gp.staticLimit(operator.attrgetter("height"), 2))
    demes = [population[:10], population[10:]]
    for deme in demes:
        algorithms.eaSimple(deme, toolbox, 1.0, 0.0, 5, verbose=False)
    emigrant = tools.selBest(demes[0], 1)[0]
    tools.migRing(demes, 1, tools.selBest)
    assert emigrant in demes[1]
    assert max(len(tree) for deme in demes for tree in deme) <= limit


def test_a_spawned_pool_gives_the_serial_population_and_a_plain_one_raises():
    pset = kst.PrimitiveSet(["sinusoid", kst.Primitive("bump", "a / (1 + (b*x + c)**2)")], 2)
    serial, _ = algorithms.eaSimple(
        *create_population_and_toolbox(pset), 0.5, 0.3, 4, verbose=False
    )
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        population, toolbox = create_population_and_toolbox(pset)
        toolbox.register("map", kst.lamarckian_map, pool.map)
        algorithms.eaSimple(population, toolbox, 0.5, 0.3, 4, verbose=False)
        assert population == serial
        assert [tree.fitness for tree in population] == [tree.fitness for tree in serial]
        with pytest.raises(RuntimeError, match="lamarckian_map"):
            pool.map(toolbox.evaluate, population)
