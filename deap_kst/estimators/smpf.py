"""The paper's algorithm as an estimator."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Annotated, Self

import numpy as np
from deap import base
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin

from deap_kst.constraints.limits import Limits
from deap_kst.estimators.base import PRIMITIVES, FormulaModel
from deap_kst.estimators.fitting import fit_outputs, rollback_on_error
from deap_kst.estimators.initial_formulas import (
    FORMULAS,
    parse_initial_formulas,
    train_initial_trees,
)
from deap_kst.estimators.intervals import IntervalMixin
from deap_kst.estimators.jobs import Job, Progress, is_check_due
from deap_kst.estimators.parameters import COUNT, NON_NEGATIVE, PROBABILITY
from deap_kst.estimators.runs import SMPFState
from deap_kst.gp.algorithms.smpf import eaSMPF
from deap_kst.gp.individual import Individual
from deap_kst.gp.operators.crossover import cxNode
from deap_kst.gp.operators.initialization import genKST
from deap_kst.gp.operators.mutation.edge import mutEdge
from deap_kst.gp.operators.selection import selFront
from deap_kst.model_selection.boundedness import find_last_bounded_index
from deap_kst.model_selection.front import Candidate, Front, filter_dominated
from deap_kst.preprocessing.scaling import AffineScaler
from deap_kst.primitives import PrimitiveSet
from deap_kst.primitives.sets import PrimitiveChoice
from deap_kst.training import MAX_ERROR, LamarckianEvaluator
from deap_kst.trees import KSTTree
from deap_kst.trees.edges import constant


@dataclass(kw_only=True, eq=False, repr=False)
class SMPFRegressor(MultiOutputMixin, RegressorMixin, IntervalMixin, FormulaModel):
    """Algorithm 1 as published: three-layer trees, trained by fixed-rate descent on autograd.

    The defaults are those of the paper's experiment 3, and the letters are the paper's. The
    result is the best tree ever evaluated, excluding any with a pole between the training rows.

    :param population_size: M.
    :param survivors: s, the trees that survive a generation.
    :param generations: the maximum number of generations after the first. ``max_time`` replaces it.
    :param threshold: stop at this fitness, in units where the mean magnitude of ``y`` is 1.
    :param steps: k, the gradient steps a generation.
    :param min_nodes: l₁, the minimum number of middle nodes in a new tree; ``max_nodes`` is l₂.
    :param connect_pb: p₀, the probability that a feature joins a middle node.
    :param crossover_pb: the probability that a child comes from crossover.
    :param delete_pb: the probability that a mutation deletes an edge.
    :param n_mutations: the edges that a mutation changes.
    :param edge_penalty: λ in the fitness, MSE + λ·edges.
    :param initial_formulas: as in ``KSTRegressor``; they replace members of the first generation.

    ``warm_start``, ``checkpoint`` and ``callback`` are as in ``KSTRegressor``, by generations.
    """

    population_size: Annotated[int, COUNT] = 20
    survivors: Annotated[int, COUNT] = 4
    generations: Annotated[int, COUNT] = 20
    threshold: Annotated[float, NON_NEGATIVE] = 0.0
    steps: Annotated[int, COUNT] = 20
    learning_rate: Annotated[float, NON_NEGATIVE] = 0.05
    min_nodes: Annotated[int, COUNT] = 2
    max_nodes: Annotated[int, COUNT] = 2
    connect_pb: Annotated[float, PROBABILITY] = 0.6
    crossover_pb: Annotated[float, PROBABILITY] = 0.7
    delete_pb: Annotated[float, PROBABILITY] = 0.5
    n_mutations: Annotated[int, COUNT] = 1
    edge_penalty: Annotated[float, NON_NEGATIVE] = 0.0
    primitives: Annotated[PrimitiveChoice, PRIMITIVES] = "paper"
    initial_formulas: Annotated[Sequence[str] | None, FORMULAS] = None

    _state_type = SMPFState

    @rollback_on_error
    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Search for a formula for each column of ``y``. The data needs no scaling."""
        X, y = self._validate_training_data(X, y, multi_output=True, y_numeric=True)
        fit_outputs(self, X, y, sample_weight)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the formula's value at each row; NaN where it is undefined."""
        return self._evaluate_formulas(self._validate_rows(X))

    @property
    def populations_(self) -> list[list[KSTTree]]:
        """Each output's last complete generation, in the paper's units."""
        return [run.state.population if run.state else [] for run in self.runs_]

    def _prepare_search(self, pset: PrimitiveSet) -> None:
        if self.survivors > self.population_size:
            raise ValueError("survivors must not exceed population_size")
        if self.min_nodes > self.max_nodes:
            raise ValueError("min_nodes must not exceed max_nodes")
        if len(self._parse_initial_formulas(pset)) > self.population_size:
            raise ValueError("initial_formulas must not have more entries than population_size")

    def _parse_initial_formulas(self, pset: PrimitiveSet) -> dict[str, KSTTree]:
        any_power = PrimitiveSet([*pset, "power"], pset.n_features)
        return parse_initial_formulas(self, Limits(any_power, math.inf, 10**9))

    def _run_search(self, job: Job) -> None:
        run, rng = job.run, Random(job.run.seed)
        run.scaler = run.scaler or AffineScaler.from_ranges(job.X, job.y)
        state = run.state = run.state or SMPFState(rng.getstate())
        rng.setstate(state.rng_state)
        sample, evaluator = job.get_sample("squared"), self._build_evaluator(job)
        initial: list[KSTTree] = []
        if job.is_stale:
            if parsed := self._parse_initial_formulas(job.pset):
                data = evaluator.data
                trainer = LamarckianEvaluator(data.X, data.y, sample_weight=data.weights)
                initial += map(
                    Individual, train_initial_trees(parsed, run.scaler, trainer, run.seed)
                )
            _rescore_run(job, evaluator)
        toolbox, seconds = self._build_toolbox(job.pset, rng), job.remaining_seconds

        def get_search_seconds() -> float:
            return job.remaining_seconds - sample.estimate_full_loss_seconds(state.front)

        def evaluate_tree(tree: KSTTree) -> tuple[float, ...]:
            if state.front and get_search_seconds() < 0:
                return tree.fitness.values or (MAX_ERROR, tree.complexity)
            fitness = evaluator(tree)
            state.front = selFront([*state.front, Individual(tree, fitness)])
            return fitness

        def record_generation(population: list[KSTTree]) -> None:
            nonlocal evaluator
            run.round_count += bool(state.population)
            state.population = list(map(toolbox.clone, population))
            state.rng_state = rng.getstate()
            best, generation = state.front[-1], run.history[-1][0] + 1 if run.history else 1
            is_due = is_check_due(generation) or best.fitness.values[0] < self.threshold
            if is_due and sample.is_partial and job.include_missed_rows(best):
                evaluator = self._build_evaluator(job)
                _rescore_run(job, evaluator)
                population[:] = map(toolbox.clone, state.population)
            time_fraction = 1 - get_search_seconds() / seconds if seconds > 0 else 1.0
            done = min(time_fraction if self.max_time else run.round_count / self.generations, 1.0)
            error = state.front[-1].fitness.values[0] / evaluator.data.null_loss
            job.report_progress(Progress(done, error))

        toolbox.register("evaluate", evaluate_tree)
        population = self._build_population(state, toolbox)
        for index, tree in enumerate(initial, 1):
            tree.fitness.values, population[-index] = evaluate_tree(tree), tree
        eaSMPF(
            population,
            toolbox,
            survivors=self.survivors,
            cxpb=self.crossover_pb,
            ngen=10**9 if self.max_time else max(self.generations - run.round_count, 0),
            threshold=self.threshold,
            stop=lambda: get_search_seconds() < 0,
            rng=rng,
            callback=record_generation,
            resume=bool(state.population),
        )

    def _build_population(self, state: SMPFState, toolbox: base.Toolbox) -> list[KSTTree]:
        if not state.population:
            return [Individual(toolbox.edges()) for _ in range(self.population_size)]
        # ``population_size`` may have changed since the stored generation.
        ranked = sorted(state.population, key=lambda tree: tree.fitness, reverse=True)
        ranked += [ranked[-1]] * (self.population_size - len(ranked))
        return list(map(toolbox.clone, ranked[: self.population_size]))

    def _build_evaluator(self, job: Job) -> LamarckianEvaluator:
        sample, scaler = job.get_sample("squared"), job.run.scaler
        assert scaler is not None
        return LamarckianEvaluator(
            scaler.scale_features(sample.X),
            scaler.scale_target(sample.y),
            sample_weight=sample.weights,
            optimizer="descent",
            steps=self.steps,
            learning_rate=self.learning_rate,
            edge_penalty=self.edge_penalty,
            multi_objective=True,
        )

    def _build_toolbox(self, pset: PrimitiveSet, rng: Random) -> base.Toolbox:
        toolbox = base.Toolbox()
        toolbox.register(
            "edges", genKST, pset, self.min_nodes, self.max_nodes, self.connect_pb, rng
        )
        toolbox.register("mate", cxNode, rng=rng)
        toolbox.register(
            "mutate",
            mutEdge,
            pset=pset,
            delete_pb=self.delete_pb,
            n_mutations=self.n_mutations,
            rng=rng,
        )
        return toolbox

    def _select_front(self, job: Job) -> Front:
        run, sample, trees = job.run, job.get_sample("squared"), list(job.inherited_trees)
        if run.scaler is not None and run.state is not None:
            trees += map(run.scaler.unscale_tree, run.state.front)
        trees.sort(key=lambda tree: tree.complexity)
        mean = KSTTree([constant(float(np.average(job.y, weights=job.weights)))])
        candidates = [Candidate(tree, sample.compute_full_loss(tree)) for tree in (mean, *trees)]
        candidates = filter_dominated(candidates)
        chosen = find_last_bounded_index([each.tree for each in candidates], job.X, job.y)
        return Front(candidates, chosen)


def _rescore_run(job: Job, evaluator: LamarckianEvaluator) -> None:
    """Give the run's trees their fitness under ``evaluator``, without training them."""

    def rescore_tree(tree: KSTTree) -> KSTTree:
        return Individual(tree, evaluator.score(tree, evaluator.train(tree, 0)))

    state = job.run.state
    state.population = list(map(rescore_tree, state.population))
    state.front = selFront(list(map(rescore_tree, state.front)))
    job.mark_scored()
