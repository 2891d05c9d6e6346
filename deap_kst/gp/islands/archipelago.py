"""The island model: two kinds of island and one shared Pareto front.

*Exploration* islands start from a constant on a few rows, with a high complexity penalty, and
restart when they stagnate: they find short exact expressions. *Exploitation* islands start each
round from the shared front, on many rows: they fit data that has no short exact expression.
"""

import math
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from random import Random

from deap_kst.constraints.readability import MAX_TERM_NODES, has_readable_structure
from deap_kst.gp.config import SearchConfig
from deap_kst.gp.individual import Individual
from deap_kst.gp.islands.epoch import EpochRequest, EpochResult, Island, run_island_epoch
from deap_kst.gp.islands.reduction import ReducedTask, reduce_task
from deap_kst.gp.islands.seeding import create_initial_trees
from deap_kst.gp.islands.task import Task
from deap_kst.gp.operators.selection import description_length, selFront
from deap_kst.gp.statistics import FRONT_ENTRIES, OperatorStatistics
from deap_kst.gp.toolboxes import memetic_toolbox
from deap_kst.objectives.dataset import Dataset
from deap_kst.objectives.likelihoods import HeavyTailed, Likelihood
from deap_kst.objectives.noise_estimation import is_exact_fit
from deap_kst.training.feasibility import evaluate_within_limits
from deap_kst.training.scoring import ScoredTree, select_shortest
from deap_kst.trees import KSTTree


class Archipelago:
    """An island search that advances one round at a time and can be stored between rounds.

    Rounds without ``seconds`` are deterministic given ``seed``, whichever map runs them.

    :ivar front: the Pareto front of error and complexity so far, simplest first.
    :ivar readable_front: the same among the readable trees.
    :ivar likelihood: the noise model under which the front is scored.
    :ivar archive: the trees of the shortest description length, each with its own noise model.
    :ivar rounds: the number of completed rounds.
    :ivar evaluations: the number of trees trained.
    :ivar last_gain: the nats by which the latest round improved the front.
    """

    def __init__(self, n_islands: int = 4, seed: int = 0) -> None:
        self.n_islands, self.seed = n_islands, seed
        self.exploration_islands: dict[int, Island] = {}
        self.front: list[KSTTree] = []
        self.readable_front: list[KSTTree] = []
        self.likelihood: Likelihood | None = None
        self.archive: list[ScoredTree] = []
        self.rounds = self.evaluations = 0
        self.relative_error = self.best_description_length = math.inf
        self.last_improved_round, self.last_gain = 0, 0.0
        self.is_exact = False

    @property
    def trees(self) -> list[KSTTree]:
        """The trees of both fronts."""
        return list({id(tree): tree for tree in (*self.front, *self.readable_front)}.values())

    def enter(self, task: Task, enumeration_seconds: float = math.inf) -> None:
        """Evaluate the front on ``task``. Call it first, and again whenever the task changes.

        :param enumeration_seconds: the time for enumerating short forms; 0 adds none.
        """
        trees = list(filter(task.limits, [*self.trees, *(each.tree for each in self.archive)]))
        self.exploration_islands, self.front, self.readable_front, self.archive = {}, [], [], []
        initial = create_initial_trees(task, Random(self.seed), enumeration_seconds)
        self.likelihood = None if enumeration_seconds else self.likelihood
        self.best_description_length = math.inf
        self._merge_finalists(task, initial)
        self.insert(task, [*(each.tree for each in (initial[0], *self.archive)), *trees])

    def insert(self, task: Task, trees: Iterable[KSTTree]) -> None:
        """Train copies of ``trees`` on ``task``, and merge them into the front and the archive."""
        self.likelihood = self.likelihood or self.archive[0].likelihood
        evaluator = task.evaluator(likelihood=self.likelihood)
        individuals = [
            tree
            for tree in map(Individual, trees)
            if evaluate_within_limits(tree, evaluator, task.limits)
        ]
        self._merge_migrants(task, individuals, evaluator.data)
        count = task.config.finalist_counts[0]
        self._merge_finalists(task, task.criterion.fit_best(individuals, count, evaluator.data))

    def get_dataset(self, task: Task) -> Dataset:
        """Return the task's rows under the noise model of the shared front."""
        assert self.likelihood is not None, "call enter(task) first"
        return task.criterion.data.with_loss(self.likelihood)

    def advance(
        self,
        task: Task,
        map_: Callable[..., Iterable[EpochResult]] = map,
        seconds: float | None = None,
    ) -> OperatorStatistics:
        """Run one round through an order-preserving map, giving each island at most ``seconds``.

        Return what each operator cost and contributed in this round.
        """
        data, statistics = self.get_dataset(task), OperatorStatistics()
        rng = Random(f"{self.seed} {self.rounds}")
        indices = range(self.n_islands)
        requests: Iterable[EpochRequest]
        if seconds is None:
            requests = self.create_requests(task, data, indices, rng, seconds)
        else:
            # A lazy map then starts each island from the results of the ones before it.
            requests = (self.create_requests(task, data, [i], rng, seconds)[0] for i in indices)
        for index, result in enumerate(map_(partial(run_island_epoch, task), requests)):
            statistics.update(self.merge_result(task, index, result, data))
            if self.is_exact:
                break
        self.finish_round(task, data)
        return statistics

    def create_requests(
        self, task: Task, data: Dataset, indices: Sequence[int], rng: Random, seconds: float | None
    ) -> list[EpochRequest]:
        """Return the next epoch of each island in ``indices``. ``data`` is the task's dataset."""
        config = task.config
        first_cost, max_cost = config.epoch_cost_range
        cost = min(first_cost * config.epoch_cost_growth ** min(self.rounds, 50), max_cost)
        reduced = None
        if self.n_islands - 1 in indices and (seconds is None or seconds > config.symmetry_seconds):
            reduced = self._reduce_task(task, rng)
        if seconds is None:
            seconds = math.inf
        else:
            # Equal durations keep parallel workers from waiting for each other.
            cost, seconds = math.inf, min(seconds, cost * config.seconds_per_cost)
        exploration_count = self._count_exploration_islands(task)
        islands = [
            self._get_exploration_island(index, task, rng)
            if index < exploration_count
            else self._create_exploitation_island(task, data, rng)
            for index in indices
        ]
        fitnesses = [[tree.fitness.values for tree in f] for f in (self.front, self.readable_front)]
        requests = [
            EpochRequest(
                each,
                rng.getrandbits(63),
                cost,
                seconds,
                fitnesses[each.is_additive],
                data.likelihood,
            )
            for each in islands
        ]
        if reduced:
            island = self._create_reduced_island(task, data, rng)
            requests[-1] = replace(requests[-1], island=island, reduced=reduced)
        return requests

    def merge_result(
        self, task: Task, index: int, result: EpochResult, data: Dataset
    ) -> OperatorStatistics:
        """Merge the result of island ``index``, and return its operators' statistics."""
        if result.island.is_exploring:
            self.exploration_islands[index] = result.island
        self.evaluations += result.evaluations
        if result.likelihood == data.likelihood:
            self._merge_migrants(task, result.migrants, data)
        self._merge_finalists(task, result.finalists)
        for migrant in result.migrants:
            if any(migrant is member for member in self.trees):
                result.statistics.count_child(migrant, FRONT_ENTRIES)
        return result.statistics

    def finish_round(self, task: Task, data: Dataset) -> None:
        """Count a round, record whether it improved the front, and update the noise model."""
        self.rounds += 1
        best, criterion, margin = self.archive[0], task.criterion, task.config.min_improvement
        length = self._find_leader(task)[0]
        self.last_gain = min(self.best_description_length - length, sys.float_info.max)
        if self.last_gain > margin:
            self.best_description_length, self.last_improved_round = length, self.rounds
        self._update_exactness(task)
        likelihood = best.likelihood
        if self._is_approximating(task):
            likelihood = criterion.select_approximation_model(best)
        if likelihood == self.likelihood or self.is_exact:
            return
        if likelihood == best.likelihood:
            current = criterion.measure(criterion.train(best.tree, data), data)
            if current.description_length < best.description_length + margin:
                return
        trees = [*self.trees, *(each.tree for each in self.archive)]
        self.front, self.readable_front, self.likelihood = [], [], likelihood
        self.insert(task, trees)
        self.best_description_length = self._find_leader(task)[0]

    def is_promising(self, task: Task) -> bool:
        """Whether another round is likely to change the result.

        That holds after a large gain, and while a long formula fits so closely that the data
        probably follows a law.
        """
        is_close = self.relative_error < task.config.min_exploitation_error
        is_improving = self.last_gain > task.config.min_round_gain
        return is_improving or (is_close and self._is_approximating(task))

    def _find_leader(self, task: Task) -> tuple[float, KSTTree]:
        """Return the front's best tree by error and complexity, and about its length in nats."""
        size = task.criterion.data.effective_sample_size
        compute_length = partial(
            description_length, penalty=2 * task.config.exploitation_penalty / size
        )
        leader = min(self.front, key=compute_length)
        return size / 2 * compute_length(leader), leader

    def _is_approximating(self, task: Task) -> bool:
        """Whether the best tree is longer than the laws that exploration islands look for."""
        return self._find_leader(task)[1].complexity > task.config.exploration_complexity_range[0]

    def _count_exploration_islands(self, task: Task) -> int:
        config, error = task.config, self.relative_error
        if error < config.noiseless_error and not isinstance(self.likelihood, HeavyTailed):
            return self.n_islands
        is_exploiting = error > config.min_exploitation_error and not self._is_stagnant(config)
        may_skip_exploration = self.rounds >= config.min_exploration_rounds
        # The first rounds are too short to tell whether a long formula is better.
        is_exploiting &= not may_skip_exploration or self._is_approximating(task)
        if is_exploiting and error > config.max_exploration_error and may_skip_exploration:
            return 0
        if self.rounds == 0:
            is_exploiting = task.X.shape[1] > config.wide_feature_count
        fraction = config.exploration_fractions[1 if is_exploiting else 0]
        return min(round(self.n_islands * fraction), self.n_islands - 1 or self.rounds % 2)

    def _is_stagnant(self, config: SearchConfig) -> bool:
        """Whether the front has stopped improving, as it does once the residual is noise."""
        return self.rounds - self.last_improved_round >= config.stagnation_rounds

    def _merge_migrants(self, task: Task, migrants: Sequence[KSTTree], data: Dataset) -> None:
        readable = filter(task.limits.is_readable, migrants)
        self.readable_front = selFront([*self.readable_front, *readable])
        self.front = selFront([*self.front, *migrants])
        min_error = self.front[-1].fitness.values[0]
        self.relative_error = min_error / data.null_loss

    def _merge_finalists(self, task: Task, finalists: Iterable[ScoredTree]) -> None:
        self.archive = select_shortest([*self.archive, *finalists], task.config.archive_size)
        self._update_exactness(task)

    def _update_exactness(self, task: Task) -> None:
        """End the search at an exact fit. For a long one, first look for a shorter equivalent."""
        best, config = self.archive[0], task.config
        is_short = best.tree.complexity - len(best.tree.program.free) <= MAX_TERM_NODES
        data = task.criterion.data.with_loss(best.likelihood)
        is_final = is_short or self._is_stagnant(config)
        self.is_exact = is_final and is_exact_fit(data, best.tree, best.loss)

    def _reduce_task(self, task: Task, rng: Random) -> ReducedTask | None:
        """Look for symmetries after the first round, and every few while the leader is long."""
        is_due = self.rounds > 0 and (self.rounds - 1) % task.config.symmetry_interval == 0
        if not (is_due and (self.rounds == 1 or self._is_approximating(task))):
            return None
        return reduce_task(task, self._find_leader(task)[1], self.archive[0].likelihood, rng)

    def _create_reduced_island(self, task: Task, data: Dataset, rng: Random) -> Island:
        config = task.config
        n_rows = min(config.symmetry_row_count, len(data))
        return Island(
            rng.getrandbits(63),
            n_rows,
            config.exploration_penalty_range[1] / n_rows,
            min(config.exploration_complexity_range[1], task.limits.max_complexity),
            is_exploring=True,
            likelihood=data.likelihood,
        )

    def _get_exploration_island(self, index: int, task: Task, rng: Random) -> Island:
        """Return the exploration island at ``index``, restarted if it has stagnated."""
        config, island = task.config, self.exploration_islands.get(index)
        if island is not None and island.stagnation_cost < config.stagnation_limit:
            return island
        complexity = rng.uniform(*config.exploration_complexity_range)
        complexity = min(complexity, task.limits.max_complexity)
        n_rows = config.exploration_row_count
        immigrants: list[KSTTree] = []
        if self._is_stagnant(config) and self.relative_error >= config.noiseless_error:
            n_rows = rng.choice(config.stagnant_exploration_row_counts)
            if rng.random() < 0.5:
                trees = *self.front, *(each.tree for each in self.archive)
                immigrants = [Individual(tree) for tree in trees if tree.complexity <= complexity]
        penalty = rng.uniform(*config.exploration_penalty_range) / n_rows
        seed = rng.getrandbits(63)
        focus = self._draw_feature_subset(task, rng, config.exploration_extra_features)
        estimate = self.archive[0].likelihood
        likelihood = task.draw_exploration_likelihood(estimate, self._is_stagnant(config), rng)
        return Island(
            seed,
            n_rows,
            penalty,
            complexity,
            immigrants,
            is_exploring=True,
            focus=focus,
            likelihood=likelihood,
        )

    def _create_exploitation_island(self, task: Task, data: Dataset, rng: Random) -> Island:
        config, row_counts = task.config, task.config.exploitation_row_counts
        stagnant_rounds = min(self.rounds - self.last_improved_round, len(row_counts) - 1)
        n_rows = min(row_counts[stagnant_rounds], len(task.y))
        penalty = config.exploitation_penalty * len(data) / n_rows / data.effective_sample_size
        penalty *= 2 ** rng.uniform(-1, 2)
        is_additive = (rng.random() < config.additive_pb) == has_readable_structure(
            self.archive[0].tree
        )
        is_additive |= task.limits.max_interaction_order is not None
        is_additive &= task.make_toolbox is memetic_toolbox
        front = self.readable_front if is_additive else self.front
        ranked = sorted(front, key=partial(description_length, penalty=penalty))
        best_count, other_count = config.immigrant_counts
        best, others = ranked[:best_count], ranked[best_count:]
        immigrants = best + rng.sample(others, min(other_count, len(others)))
        likelihood = data.likelihood
        if isinstance(likelihood, HeavyTailed) and self.rounds % 2 == 0:
            # Only a loss that sees the outliers can find a term that explains them.
            likelihood = likelihood.inlier_model
        has_fitness = n_rows == len(task.y) and likelihood == data.likelihood
        population: list[KSTTree] = [
            Individual(tree, tree.fitness.values if has_fitness else ()) for tree in immigrants
        ]
        seed, complexity = rng.getrandbits(63), task.limits.max_complexity
        focus = self._draw_feature_subset(task, rng, rng.choice(config.exploitation_extra_features))
        return Island(
            seed,
            n_rows,
            penalty,
            complexity,
            population,
            focus=focus,
            likelihood=likelihood,
            is_additive=is_additive,
        )

    def _draw_feature_subset(self, task: Task, rng: Random, extra_count: int) -> tuple[int, ...]:
        """Return a parsimonious tree's features and ``extra_count`` random ones; () means all."""
        n_rows, n_features = task.X.shape
        if n_features <= task.config.wide_feature_count or extra_count >= n_features:
            return ()
        penalty = task.config.feature_subset_penalty / n_rows
        features = min(self.front, key=partial(description_length, penalty=penalty)).features
        if not features:
            return ()
        return tuple(sorted({*features, *rng.sample(range(n_features), extra_count)}))
