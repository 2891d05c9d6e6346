"""One island's work in one round. It shares no state, so any process or machine can run it."""

import math
import time
from dataclasses import dataclass, field, replace
from functools import partial
from random import Random

from deap_kst.constraints.limits import Limits
from deap_kst.gp.algorithms.memetic import eaMemetic
from deap_kst.gp.allocator import raise_collection_threshold
from deap_kst.gp.individual import Individual
from deap_kst.gp.islands.reduction import ReducedTask
from deap_kst.gp.islands.seeding import create_initial_trees
from deap_kst.gp.islands.task import Task
from deap_kst.gp.operators.selection import description_length, selFront, selPerSize
from deap_kst.gp.randomness import seed_global_generators
from deap_kst.gp.statistics import ACCEPTED, OperatorStatistics
from deap_kst.objectives.dataset import Dataset
from deap_kst.objectives.likelihoods import Likelihood
from deap_kst.training import MAX_ERROR, LamarckianEvaluator
from deap_kst.training.feasibility import evaluate_within_limits
from deap_kst.training.scoring import ScoredTree
from deap_kst.trees import KSTTree
from deap_kst.trees.edges import constant

# A user's operators may produce no new tree, in which case the evaluation cost never grows.
_MAX_IDLE_GENERATIONS = 100


@dataclass(frozen=True)
class Island:
    """A population and the parameters under which it evolves.

    :ivar seed: the seed of its sample of ``n_rows`` rows.
    :ivar penalty: the decrease in ``log(error)`` that one unit of complexity must achieve.
    :ivar stagnation_cost: the evaluation cost since ``best_description_length`` last decreased.
    :ivar is_exploring: whether it uses the task's exploration evaluator and toolbox.
    :ivar focus: the features from which operators build subtrees; by default all.
    :ivar likelihood: the noise model under which it trains; by default the task's loss.
    :ivar is_additive: whether it uses ``additive_toolbox``, and so evolves the readable front.
    """

    seed: int
    n_rows: int
    penalty: float
    max_complexity: float
    population: list[KSTTree] = field(default_factory=list)
    best_description_length: float = math.inf
    stagnation_cost: float = 0.0
    is_exploring: bool = False
    focus: tuple[int, ...] = ()
    likelihood: Likelihood | None = None
    is_additive: bool = False


@dataclass(frozen=True)
class EpochRequest:
    """A request to evolve ``island`` until ``max_cost`` or ``max_seconds`` is reached.

    :ivar front_fitnesses: the (error, complexity) pairs of the shared front.
    :ivar likelihood: the noise model of the shared front.
    :ivar reduced: if set, the island evolves on this task, and then converts its front.
    """

    island: Island
    seed: int
    max_cost: float
    max_seconds: float
    front_fitnesses: list[tuple[float, float]]
    likelihood: Likelihood
    reduced: ReducedTask | None = None


@dataclass(frozen=True)
class EpochResult:
    """The evolved island, and its best trees as trained and scored on all rows.

    :ivar migrants: for the shared front, under its noise model ``likelihood``.
    :ivar finalists: for the archive, each under its own best noise model.
    """

    island: Island
    migrants: list[KSTTree]
    likelihood: Likelihood
    finalists: list[ScoredTree]
    evaluations: int
    statistics: OperatorStatistics


@raise_collection_threshold()
def run_island_epoch(task: Task, request: EpochRequest) -> EpochResult:
    """Evolve the requested island on its row sample, and return it with its migrants."""
    evolve = _evolve_reduced_island if request.reduced else _evolve_island
    # An epoch with a time limit is not reproducible, so it does not take the generators' lock.
    if task.customize_toolbox is None or request.max_seconds < math.inf:
        return evolve(task, request)
    with seed_global_generators(request.seed):
        return evolve(task, request)


def _evolve_island(task: Task, request: EpochRequest) -> EpochResult:
    deadline = time.monotonic() + request.max_seconds
    config, island, rng = task.config, request.island, Random(request.seed)
    make_evaluator = task.scout_evaluator if island.is_exploring else task.evaluator
    evaluator = make_evaluator(island.n_rows, island.seed, island.likelihood)
    limits = replace(task.limits, max_complexity=island.max_complexity, focus=island.focus)
    toolbox = task.create_toolbox(
        island.is_exploring, evaluator, limits, island.penalty, rng, island.is_additive
    )
    is_within_limits, statistics = toolbox.feasible, OperatorStatistics()
    statistics.instrument(toolbox)

    def is_feasible(tree: KSTTree) -> bool:
        # An exact fit is exempt from the island's own complexity limit.
        error, complexity = tree.fitness.values
        is_exempt = error <= evaluator.data.resolution and complexity > island.max_complexity
        is_accepted = task.limits(tree) if is_exempt else is_within_limits(tree)
        if is_accepted:
            statistics.count_child(tree, ACCEPTED)
        return is_accepted

    toolbox.register("feasible", is_feasible)
    compute_length = partial(description_length, penalty=island.penalty)
    population = list(map(toolbox.clone, island.population)) or [Individual([constant(1.0)])]
    if limits.constraints:
        # Without backtracking, training on these rows could make every immigrant infeasible.
        population = [
            tree
            for tree in population
            if tree.fitness.valid or evaluate_within_limits(tree, evaluator, limits)
        ]
        population = selPerSize(population)
    eaMemetic(population, toolbox, ngen=0, config=config)
    population = population or [_evaluate_copy(KSTTree([constant(1.0)]), evaluator, limits)]
    best_length, max_cost = island.best_description_length, request.max_cost
    last_improved_cost, last_cost, idle_count = -island.stagnation_cost, 0.0, 0

    def should_stop() -> bool:
        nonlocal best_length, last_improved_cost, max_cost, last_cost, idle_count
        idle_count = idle_count + 1 if evaluator.effort == last_cost else 0
        last_cost = evaluator.effort
        best = min(population, key=compute_length)
        if compute_length(best) < best_length - 2 * island.penalty:
            best_length, last_improved_cost = compute_length(best), evaluator.effort
            if best.fitness.values[0] <= evaluator.data.resolution:
                # An exact fit may have a shorter equivalent.
                max_cost = evaluator.effort + config.exact_fit_cost_per_complexity * best.complexity
        is_over_budget = evaluator.effort >= max_cost or time.monotonic() >= deadline
        return is_over_budget or idle_count >= _MAX_IDLE_GENERATIONS

    eaMemetic(
        population,
        toolbox,
        cxpb=config.crossover_pb,
        ngen=10**9,
        stop=should_stop,
        rng=rng,
        # A step towards the exact expression may not reduce the error, so exploration keeps it.
        penalty=None if island.is_exploring else island.penalty,
        config=config,
    )
    front = selFront(population)
    best = min(front, key=compute_length)
    shared_evaluator = task.evaluator(likelihood=request.likelihood)
    migrants = [
        _evaluate_copy(tree, shared_evaluator, task.limits)
        for tree in front
        if tree is best
        or island.likelihood != request.likelihood
        and not island.is_exploring
        or _may_improve_front(tree, request.front_fitnesses, evaluator.data, shared_evaluator.data)
    ]
    island = replace(
        island,
        population=population,
        best_description_length=best_length,
        stagnation_cost=evaluator.effort - last_improved_cost,
    )
    migrants = [tree for tree in migrants if tree.fitness.values[0] < MAX_ERROR]
    count = config.finalist_counts[0 if island.is_exploring else 1]
    finalists = task.criterion.fit_best(population, count, evaluator.data)
    evaluations = evaluator.evaluations + shared_evaluator.evaluations
    return EpochResult(island, migrants, request.likelihood, finalists, evaluations, statistics)


def _evolve_reduced_island(task: Task, request: EpochRequest) -> EpochResult:
    """Evolve the reduced task's enumerated forms, and then score their front on ``task``."""
    assert request.reduced is not None
    (reduced, reduction), rng = request.reduced, Random(request.seed)
    initial = create_initial_trees(reduced, rng, request.max_seconds, is_reduced=True)
    population: list[KSTTree] = [Individual(each.tree) for each in initial]
    island = replace(request.island, population=population, likelihood=None)
    likelihood = reduced.criterion.family
    inner = _evolve_island(reduced, replace(request, island=island, likelihood=likelihood))
    population = [Individual(reduction.expand_tree(t)) for t in selFront(inner.island.population)]
    island = replace(request.island, population=population)
    result = _evolve_island(task, replace(request, island=island, max_cost=0.0))
    result.statistics.update(inner.statistics)
    return replace(result, evaluations=result.evaluations + inner.evaluations)


def _may_improve_front(
    tree: KSTTree,
    front_fitnesses: list[tuple[float, float]],
    island_data: Dataset,
    shared_data: Dataset,
) -> bool:
    error, complexity = tree.fitness.values
    front_error = min((e for e, c in front_fitnesses if c <= complexity), default=math.inf)
    return error / island_data.null_loss < 0.9999 * front_error / shared_data.null_loss


def _evaluate_copy(tree: KSTTree, evaluator: LamarckianEvaluator, limits: Limits) -> KSTTree:
    copy = Individual(tree)
    if not evaluate_within_limits(copy, evaluator, limits):
        copy.fitness.values = evaluator.score(copy, MAX_ERROR)
    copy.origin = getattr(tree, "origin", None)
    return copy
