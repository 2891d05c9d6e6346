"""From a search's trees to the user's front: restore units, refit, simplify and choose."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import attrgetter
from random import Random

from deap_kst.constraints.limits import Limits
from deap_kst.constraints.readability import has_readable_structure, is_readable
from deap_kst.gp.candidates.guide import Guide
from deap_kst.gp.config import DEFAULT_CONFIG, SearchConfig
from deap_kst.gp.individual import Individual
from deap_kst.gp.islands.task import Task, build_refit_task, restore_units
from deap_kst.gp.operators.enumeration import genBinomialForms
from deap_kst.model_selection.approximation import (
    build_approximation_criterion,
    find_approximation,
)
from deap_kst.model_selection.front import Candidate, Front, filter_dominated
from deap_kst.objectives.dataset import Dataset
from deap_kst.objectives.description_length import differentiate_tree
from deap_kst.objectives.likelihoods import Bernoulli, Likelihood
from deap_kst.objectives.noise_estimation import calibrate_mean
from deap_kst.preprocessing.sampling import TrainingSample
from deap_kst.simplification.conventions import write_conventionally
from deap_kst.simplification.polishing import polish
from deap_kst.simplification.pruning import prune
from deap_kst.training import MAX_ERROR
from deap_kst.training.scoring import DescriptionLength, ScoredTree, select_shortest
from deap_kst.trees import KSTTree

# The optimiser's steps in the final refit, and its tolerance times the row count.
_REFIT_STEPS, _REFIT_TOLERANCE = 40, 1e-3
_get_length = attrgetter("description_length")


def select_model(
    front: Sequence[KSTTree],
    sample: TrainingSample,
    limits: Limits,
    parsimony: float = 1.0,
    stop: Callable[[], bool] = lambda: False,
    config: SearchConfig = DEFAULT_CONFIG,
    archive: Sequence[ScoredTree] = (),
    likelihood: Likelihood | None = None,
) -> Front:
    """Return the front in the user's units, with the shortest description of the data chosen.

    :param front: trees in the units of ``sample.scaler``.
    :param stop: once it returns true, no further tree is simplified.
    :param archive: more such trees, each with its noise model, as in ``Archipelago.archive``.
    :param likelihood: the noise model under which ``front`` was trained.
    """
    task = build_refit_task(sample, limits, config)
    criterion = replace(
        task.criterion,
        parsimony=parsimony,
        systematic_error_floor=config.systematic_error_floor,
        steps=_REFIT_STEPS,
        tolerance=_REFIT_TOLERANCE / min(len(task.y), 100),
    )

    def get_dataset(likelihood: Likelihood) -> Dataset:
        # The search's noise models convert its scaled targets, and these are not scaled.
        return criterion.data.get_variant(replace(likelihood, unit=1.0))

    data = get_dataset(likelihood or criterion.family)
    mean = limits.find_feasible_constant(data.likelihood.estimate_constant(data.y, data.weights))
    unmeasured = [
        ScoredTree(tree, data.likelihood, data.compute_loss(tree.predict(data.X)), math.inf)
        for tree in (restore_units(sample.scaler, each) for each in front)
    ]
    trees = [mean, *(each.tree for each in thin_front(unmeasured, config))]
    pool = [criterion.measure(tree, data) for tree in trees]
    archived = [
        criterion.measure(restore_units(sample.scaler, each.tree), get_dataset(each.likelihood))
        for each in archive
    ]
    if config.polish_front and not stop():
        archived += _enumerate_rivals([*pool, *archived], task, criterion)
    if approximation := find_approximation(pool, archived, criterion, config):
        criterion = build_approximation_criterion(approximation, criterion, config)
        pool = [criterion.measure(tree, data) for tree in trees]
        archived = [criterion.measure(each.tree, data) for each in archived]
    finalists = _simplify_best([*pool, *archived], task, criterion, stop)
    return _refit_front(finalists, pool, sample, task, criterion, stop)


def _enumerate_rivals(
    trees: list[ScoredTree], task: Task, criterion: DescriptionLength
) -> list[ScoredTree]:
    """Return the forms that are short only in the user's units, which the search does not see."""
    best = min(trees, key=_get_length)
    data, config = criterion.data.with_loss(best.likelihood), task.config
    is_logistic = isinstance(best.likelihood, Bernoulli)
    if is_logistic or best.loss <= data.resolution or not best.tree.features:
        return []
    evaluator = task.scout_evaluator(config.exploitation_row_counts[0], 0, best.likelihood)
    limits = replace(task.limits, focus=best.tree.features)
    guide, rivals = Guide(evaluator, limits, rng=Random(0), config=config), []
    for tree in map(Individual, genBinomialForms(guide, best.tree)):
        tree.fitness.values = evaluator(tree)
        if tree.fitness.values[0] < MAX_ERROR:
            prune(tree, evaluator, config.exploration_penalty_range[1] / len(evaluator.data))
            rivals += [criterion.measure(tree, data)] * task.limits(tree)
    return rivals


def _simplify_best(
    trees: list[ScoredTree], task: Task, criterion: DescriptionLength, stop: Callable[[], bool]
) -> list[ScoredTree]:
    """Return the trees that simplification could make the best, simplified and fitted."""
    config = task.config
    finalists: list[ScoredTree] = []
    for scored in select_shortest(trees, config.archive_size):
        best_length = min((each.description_length for each in finalists), default=math.inf)
        is_close = scored.description_length < best_length + config.max_polishing_gain
        # Simplifying a long formula is slow, and changes its rank little.
        is_close &= scored.tree.complexity <= config.exploration_complexity_range[1]
        if finalists and (stop() or not (is_close or len(finalists) < 2)):
            break
        scored = criterion.fit(scored.tree, scored.likelihood)
        finalists.append(_polish(scored, task, criterion, stop) if config.polish_front else scored)
    return finalists


def _refit_front(
    finalists: list[ScoredTree],
    pool: list[ScoredTree],
    sample: TrainingSample,
    task: Task,
    criterion: DescriptionLength,
    stop: Callable[[], bool],
) -> Front:
    """Train all the trees to their optimum under the best finalist's noise model, and choose."""
    best = min(finalists, key=_get_length)
    data = criterion.data.with_loss(best.likelihood)
    data = calibrate_mean(data, differentiate_tree(best.tree, data).predictions)
    if sample.is_partial:
        data.effective_sample_size *= sample.compute_size_ratio()
    rows: list[ScoredTree] = []
    ranked = [*finalists, *sorted(pool, key=_get_length)]
    for index, scored in enumerate(each for each in ranked if task.limits(each.tree)):
        # Out of time, the front omits the long formulas that would not be chosen.
        is_short = scored.tree.complexity <= task.config.exploration_complexity_range[0]
        if is_short or index <= len(finalists) or not stop():
            rows.append(_refit_row(scored.tree, data, sample, task, criterion))
    rows = sorted((row for row in rows if row.loss < math.inf), key=_get_length)
    if not rows:
        raise ValueError("The search found no formula that satisfies all the constraints together")
    chosen = rows[0]
    if criterion.requires_readable and has_readable_structure(chosen.tree):
        # The edges only predict how SymPy will write the formula.
        chosen = next((row for row in rows if is_readable(row.tree.sympy())), chosen)
    return build_front(chosen, rows, data)


def _refit_row(
    tree: KSTTree, data: Dataset, sample: TrainingSample, task: Task, criterion: DescriptionLength
) -> ScoredTree:
    row = criterion.measure(criterion.train(tree, data), data)
    is_short = tree.complexity <= task.config.exploration_complexity_range[0]
    if not is_short:
        # Training can make it unbounded on the input domain, or raise an exponent above 4.
        before = criterion.measure(tree, data)
        if row.description_length > before.description_length + task.config.max_polishing_gain:
            row = before
    if sample.is_partial:
        row = criterion.measure(row.tree, data, sample.compute_full_loss(row.tree, data.likelihood))
    if is_short and task.limits(conventional := write_conventionally(row.tree)):
        return row._replace(tree=conventional)
    return row


def _polish(
    scored: ScoredTree, task: Task, criterion: DescriptionLength, stop: Callable[[], bool]
) -> ScoredTree:
    evaluator = task.scout_evaluator(len(task.y), 0, scored.likelihood)
    evaluator.tolerance /= 20
    data = criterion.data.with_loss(scored.likelihood)
    nat = 2 / data.effective_sample_size  # in log(error)
    tree = Individual(scored.tree)
    tree.fitness.values = evaluator(tree)

    def measure(candidate: KSTTree) -> float:
        return nat * criterion.measure(candidate, data).description_length

    polish(tree, evaluator, 2 * nat * max(criterion.parsimony, 1), task.limits, stop, measure)
    polished = criterion.fit(tree, scored.likelihood)
    return polished if task.limits.satisfies_constraints(polished.tree) else scored


def thin_front(trees: list[ScoredTree], config: SearchConfig) -> list[ScoredTree]:
    """Return the trees that are clearly more accurate than all simpler, equally readable ones."""
    kept, min_losses = [], {True: math.inf, False: math.inf}
    for scored in sorted(trees, key=lambda each: (each.tree.complexity, each.loss)):
        tree, loss, is_flat = scored.tree, scored.loss, has_readable_structure(scored.tree)
        if loss < min_losses[is_flat] * (1 - config.min_front_gain * tree.complexity):
            kept.append(scored)
            min_losses[is_flat], min_losses[False] = loss, min(loss, min_losses[False])
    return kept


def build_front(chosen: ScoredTree, rows: list[ScoredTree], data: Dataset) -> Front:
    """Return the chosen tree among those that are simpler and worse, or longer and better."""
    complexity = chosen.tree.complexity
    rows = [
        row
        for row in rows
        if row is chosen
        or (row.tree.complexity < complexity and row.loss > chosen.loss)
        or (
            row.tree.complexity > complexity
            and row.loss < chosen.loss * (1 - 1e-9) - data.resolution
        )
    ]
    rows.sort(key=lambda row: (row.tree.complexity, row.loss))
    candidates = [Candidate(row.tree, row.loss, row.description_length) for row in rows]
    candidates = filter_dominated(candidates)
    index = next(i for i, candidate in enumerate(candidates) if candidate.tree is chosen.tree)
    return Front(candidates, index, chosen.likelihood)
