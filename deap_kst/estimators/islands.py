"""The island search, as ``KSTRegressor`` and ``KSTClassifier`` run it."""

import math
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Annotated, Any, ClassVar

import joblib
import numpy as np
import pandas as pd

from deap_kst.constraints.limits import Limits
from deap_kst.constraints.shape import ShapeConstraint
from deap_kst.estimators import dimensionless
from deap_kst.estimators.initial_formulas import (
    FORMULAS,
    parse_initial_formulas,
    train_initial_trees,
)
from deap_kst.estimators.jobs import Job, Progress, is_check_due
from deap_kst.estimators.parameters import (
    BOOLEAN,
    CALLABLE,
    COUNT,
    NON_NEGATIVE,
    Constraint,
    allow_integers,
)
from deap_kst.estimators.prior_knowledge import ConstrainedEstimator
from deap_kst.estimators.runs import Run
from deap_kst.estimators.workers import can_submit, open_executor, open_map, warm_up_workers
from deap_kst.gp.config import DEFAULT_CONFIG, SearchConfig
from deap_kst.gp.individual import Individual
from deap_kst.gp.islands.archipelago import Archipelago
from deap_kst.gp.islands.asynchronous import advance_asynchronously
from deap_kst.gp.islands.task import Task, build_search_task
from deap_kst.gp.statistics import COLUMNS, OperatorStatistics
from deap_kst.model_selection.front import Front
from deap_kst.model_selection.selection import select_model
from deap_kst.objectives.likelihoods import CustomLoss, Loss
from deap_kst.preprocessing.sampling import TrainingSample
from deap_kst.primitives import PrimitiveSet
from deap_kst.training.scoring import PROHIBITIVE_COST
from deap_kst.trees import KSTTree

MAX_COMPLEXITY, MAX_DEPTH = 2_000, 50
_MIN_ISLAND_COUNT = 4
_ENUMERATION_TIME_FRACTION = 0.1
# The time reserved for model selection: this fraction of the total, up to this many seconds.
_SELECTION_TIME_FRACTION, _MAX_SELECTION_SECONDS = 0.12, 0.6
_SIMPLIFIED_TREE_COUNT = 5
# No round starts with less time than this.
_MIN_ROUND_SECONDS = 0.01

_JOB_COUNT = Constraint("a nonzero integer", lambda v: isinstance(v, Integral) and v != 0)


@dataclass(kw_only=True, eq=False, repr=False)
class IslandEstimator(ConstrainedEstimator):
    """The search of ``KSTRegressor`` and ``KSTClassifier``; the former describes the parameters."""

    n_rounds: Annotated[int | None, COUNT] = None
    max_complexity: Annotated[int, allow_integers(3, MAX_COMPLEXITY)] = 280
    max_depth: Annotated[int, allow_integers(1, MAX_DEPTH)] = 10
    max_interaction_order: Annotated[int | None, COUNT] = None
    products: Annotated[bool, BOOLEAN] = True
    parsimony: Annotated[float, NON_NEGATIVE] = 1.0
    require_readable: Annotated[bool, BOOLEAN] = False
    n_islands: Annotated[int | None, COUNT] = None
    n_jobs: Annotated[int | None, _JOB_COUNT] = 1
    initial_formulas: Annotated[Sequence[str] | None, FORMULAS] = None
    customize_toolbox: Annotated[Callable[[Any], Any] | None, CALLABLE] = None

    search_config: ClassVar[SearchConfig] = DEFAULT_CONFIG
    """The tuned constants of the search. Override it in a subclass."""

    _state_type = Archipelago

    @property
    def archipelagos_(self) -> list[Archipelago]:
        """Each output's search."""
        return [run.state for run in self.runs_ if run.state is not None]

    @property
    def n_evaluations_(self) -> int:
        """How many trees the search has trained."""
        return sum(archipelago.evaluations for archipelago in self.archipelagos_)

    @property
    def operator_stats_(self) -> pd.DataFrame:
        """One row per operator, with totals over the islands and outputs; empty after ``load``.

        The columns are ``calls``, the ``seconds`` spent in them, the children that an island
        ``accepted``, and ``front_entries``: those that entered the shared front.
        """
        self._check_fitted()
        names = sorted({name for run in self.runs_ for name, _ in run.statistics})
        totals = {
            column: [sum(run.statistics[name, column] for run in self.runs_) for name in names]
            for column in COLUMNS
        }
        return pd.DataFrame(totals, pd.Index(names, name="operator"))

    def _get_loss(self) -> Loss:
        raise NotImplementedError

    def _prepare_search(self, pset: PrimitiveSet) -> None:
        limits = self._build_limits(pset, np.zeros((1, pset.n_features)))
        # The shape of an initial formula depends on its constants, which are not yet trained.
        constraints = [each for each in limits.constraints if not isinstance(each, ShapeConstraint)]
        parse_initial_formulas(self, replace(limits, constraints=constraints))
        warm_up_workers(self.n_jobs, pset)

    def _run_search(self, job: Job) -> None:
        job = self._get_search_job(job)
        run, worker_count = job.run, joblib.effective_n_jobs(self.n_jobs)
        island_count = self._count_islands(worker_count)
        archipelago = run.state = run.state or Archipelago(island_count, run.seed)
        archipelago.n_islands = island_count
        sample, task = self._get_sample(job), self._build_task(job)
        # A file does not hold a loss function, so a search under one starts again from its trees.
        if job.is_stale or archipelago.likelihood == CustomLoss(unit=sample.scaler.y_scale):
            trees = self._get_search_front(job)
            run.scoring_fingerprint, run.scaler, archipelago.front = "", sample.scaler, trees
            archipelago.readable_front, archipelago.archive = [], []
            archipelago.enter(task, _ENUMERATION_TIME_FRACTION * max(job.remaining_seconds, 1e-3))
            if parsed := parse_initial_formulas(self, replace(task.limits, constraints=())):
                evaluator = task.evaluator(likelihood=archipelago.likelihood)
                trees = train_initial_trees(parsed, sample.scaler, evaluator, run.seed)
                archipelago.insert(task, trees)
            job.mark_scored()
            if archipelago.is_exact:
                task = self._update_sample(job, task)
            if archipelago.is_exact:
                job.report_progress(Progress(1.0, archipelago.relative_error))
        if job.pi_groups and not np.ptp(job.X, axis=0).any():
            # No dimensionless group varies, so the units determine the formula but for a factor.
            job.report_progress(Progress(1.0, archipelago.relative_error))
        else:
            self._run_rounds(job, task)

    def _run_rounds(self, job: Job, task: Task) -> None:
        run, archipelago, sample = job.run, job.run.state, self._get_sample(job)
        reserve = min(_SELECTION_TIME_FRACTION * job.remaining_seconds, _MAX_SELECTION_SECONDS)
        start = time.monotonic()

        def get_deadline() -> float:
            # Model selection evaluates the front on all rows, and again the trees it simplifies.
            trees = [*archipelago.front, *archipelago.front[-_SIMPLIFIED_TREE_COUNT:]]
            return job.deadline - reserve - sample.estimate_full_loss_seconds(trees)

        def compute_done() -> float:
            if self.max_time is None:
                return run.round_count / self._plan_round_count(run, task)
            elapsed, seconds = time.monotonic() - start, get_deadline() - start
            return elapsed / seconds if elapsed + _MIN_ROUND_SECONDS < seconds else 1.0

        done = 0.0 if self.max_time else compute_done()
        while done < 1 and not archipelago.is_exact:
            # Workers hold one task, so a new sample restarts the generator.
            shared_task = task
            with closing(self._generate_rounds(archipelago, task, get_deadline)) as rounds:
                for statistics in rounds:
                    run.round_count += 1
                    run.statistics.update(statistics)
                    if archipelago.is_exact or is_check_due(archipelago.rounds):
                        task = self._update_sample(job, task)
                    done = compute_done()
                    job.report_progress(Progress(done, archipelago.relative_error))
                    if done >= 1 or task is not shared_task:
                        break
                else:
                    return

    def _plan_round_count(self, run: Run, task: Task) -> int:
        """Return ``n_rounds``, or else the total that the progress so far justifies."""
        if self.n_rounds:
            return self.n_rounds
        low, high = task.config.round_count_range
        return min(max(run.round_count + run.state.is_promising(task), low), high)

    def _generate_rounds(
        self, archipelago: Archipelago, task: Task, get_deadline: Callable[[], float]
    ) -> Generator[OperatorStatistics, None, None]:
        """Advance the search a round at a time, and yield each round's statistics."""
        worker_count, deadline = joblib.effective_n_jobs(self.n_jobs), get_deadline()
        has_time = deadline - time.monotonic() > _MIN_ROUND_SECONDS
        if self.max_time and has_time and can_submit(self.n_jobs):
            with open_executor(self.n_jobs, task) as submit:
                yield from advance_asynchronously(archipelago, task, submit, worker_count, deadline)
            return
        islands_per_worker = math.ceil(archipelago.n_islands / worker_count)
        with open_map(self.n_jobs, task) as map_:
            while not archipelago.is_exact:
                seconds = (get_deadline() - time.monotonic()) / islands_per_worker
                yield archipelago.advance(task, map_, seconds if self.max_time else None)

    def _update_sample(self, job: Job, task: Task) -> Task:
        """Check the most accurate tree on all rows. Return a new task if it misses some."""
        archipelago = job.run.state
        if not job.include_missed_rows(archipelago.front[-1]):
            return task
        task, islands = self._build_task(job), archipelago.exploration_islands
        archipelago.enter(task, enumeration_seconds=0)
        # Exploration continues, with its trees evaluated again on the new rows.
        for index, island in islands.items():
            archipelago.exploration_islands[index] = replace(
                island,
                population=[Individual(tree) for tree in island.population],
                best_description_length=math.inf,
            )
        job.mark_scored()
        return task

    def _select_front(self, job: Job) -> Front:
        search_job, limits = self._get_search_job(job), self._build_limits(job.pset, job.X)
        trees, sample = self._get_search_front(search_job), self._get_sample(search_job)
        archive = [] if job.is_stale else job.run.state.archive
        likelihood = None if job.is_stale else job.run.state.likelihood
        if trees and sample.is_partial:
            sample.include_missed_rows(sample.scaler.unscale_tree(trees[-1]))
        config = self._get_config()
        if groups := search_job.pi_groups:
            config = replace(config, prior=dimensionless.build_prior(config, groups))
            trees = [*trees, *(each.tree for each in archive)]
            trees = dimensionless.expand_trees(trees, sample.scaler, groups)
            trees += search_job.enumerated_trees
            sample = dimensionless.draw_unscaled_sample(job, self._get_job_loss(job))
            archive = dimensionless.build_archive(trees, sample, limits, config)
            likelihood = archive[0].likelihood if archive else None
        return select_model(
            trees,
            sample,
            limits,
            self.parsimony,
            stop=lambda: job.interruption is not None or job.remaining_seconds < 0,
            config=config,
            archive=archive,
            likelihood=likelihood,
        )

    def _get_search_front(self, job: Job) -> list[KSTTree]:
        """Return the best trees so far, in the units of the job's sample."""
        run, trees = job.run, list(job.inherited_trees)
        if not job.is_stale:
            return run.state.trees
        if run.scaler is not None and run.state is not None:
            trees += map(
                run.scaler.unscale_tree, [*run.state.trees, *(e.tree for e in run.state.archive)]
            )
        return list(map(self._get_sample(job).scaler.scale_tree, trees))

    def _get_config(self) -> SearchConfig:
        if self.require_readable:
            return replace(self.search_config, unreadable_cost=PROHIBITIVE_COST)
        return self.search_config

    def _count_islands(self, worker_count: int) -> int:
        if self.n_islands or not self.max_time:
            return self.n_islands or _MIN_ISLAND_COUNT
        return math.ceil(_MIN_ISLAND_COUNT / worker_count) * worker_count

    def _get_sample(self, job: Job) -> TrainingSample:
        return job.get_sample(self._get_job_loss(job))

    def _get_job_loss(self, job: Job) -> Loss:
        return job.likelihood or self._get_loss()

    def _get_search_job(self, job: Job) -> Job:
        """Return the job in dimensionless variables if ``units`` gives any, and else ``job``."""
        if self.units is None and not self._part_constraints:
            return job
        if job.search_job is None:
            job.search_job = dimensionless.reduce_job(
                job, self._build_limits(job.pset, job.X), self._get_config()
            )
        return job.search_job

    def _build_task(self, job: Job) -> Task:
        limits = self._build_limits(
            job.pset, job.X if job.user_features is None else job.user_features
        )
        if job.pi_groups:
            limits = dimensionless.reduce_limits(limits, job.pi_groups)
        task = build_search_task(self._get_sample(job), limits, self._get_config())
        return replace(task, customize_toolbox=self.customize_toolbox)

    def _build_limits(self, pset: PrimitiveSet, X: np.ndarray) -> Limits:
        """Return the limits on trees in the user's units, whose features are those of ``X``."""
        limits = Limits(pset, self.max_complexity, self.max_depth, self.products)
        constraints, order = self._build_constraints(pset, X), self.max_interaction_order
        return replace(limits, constraints=constraints, max_interaction_order=order)
