"""The trees with which a search starts: a constant, and enumerated, scanned and exact forms."""

import time
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from random import Random

from deap import base

from deap_kst.gp.individual import Individual
from deap_kst.gp.islands.task import Task
from deap_kst.gp.randomness import seed_global_generators
from deap_kst.objectives.likelihoods import Automatic, Bernoulli, Gaussian, Multiplicative
from deap_kst.objectives.noise_estimation import is_exact_fit
from deap_kst.training import MAX_ERROR
from deap_kst.training.scoring import ScoredTree
from deap_kst.trees import Edge, KSTTree
from deap_kst.trees.edges import constant


def create_initial_trees(
    task: Task, rng: Random, seconds: float, is_reduced: bool = False
) -> list[ScoredTree]:
    """Return the best constant, and the best trees of the toolbox's generators.

    :param seconds: the enumeration stops after this time, or at an exact fit. 0 skips it.
    :param is_reduced: whether symmetries have left few variables, as one more generator needs.
    """
    criterion, config = task.criterion, task.config
    data, likelihoods = criterion.data, [criterion.data.likelihood]
    value = data.likelihood.estimate_constant(data.y, data.weights)
    initial = [criterion.fit(KSTTree([constant(value)]), data.likelihood)]
    if isinstance(data.likelihood, Bernoulli) or not seconds:
        return initial
    if isinstance(data.likelihood, Automatic):
        unit = data.likelihood.unit
        likelihoods = [Gaussian(unit=unit), *[Multiplicative(unit=unit)] * bool(data.y.all())]
    # The scan is first, since a steep tanh also fits a step exactly and would end the search.
    passes = [("scan", config.scan_row_count, likelihoods[0])]
    passes += [("enumerate", config.enumeration_row_count, each) for each in likelihoods]
    passes.append(("solve", config.enumeration_row_count, likelihoods[0]))
    passes.append(("divide", config.ratio_row_count, likelihoods[0]))
    passes += [("search_ratios", config.symmetry_row_count, likelihoods[0])] * is_reduced
    for alias, row_count, likelihood in passes:
        evaluator = task.scout_evaluator(row_count, rng.getrandbits(63), likelihood)
        penalty = config.exploration_penalty_range[0] / len(evaluator.data)
        with (
            seed_global_generators(rng.getrandbits(63)) if task.customize_toolbox else nullcontext()
        ):
            toolbox = task.create_toolbox(True, evaluator, task.limits, penalty, rng)
            trained = _train_forms(toolbox, getattr(toolbox, alias, list)())
            trees, deadline = [], time.monotonic() + seconds / len(likelihoods)
            for tree in trained:
                trees.append(tree)
                if (
                    tree.fitness.values[0] <= evaluator.data.resolution
                    or time.monotonic() > deadline
                ):
                    break
        count = max(min(config.archive_size // 2, len(trees) // 4), 2)
        initial += criterion.fit_best(trees, count, evaluator.data)
        best = min(initial, key=lambda each: each.description_length)
        if is_exact_fit(data.with_loss(best.likelihood), best.tree, best.loss):
            break
    return initial


def _train_forms(toolbox: base.Toolbox, forms: Iterable[Iterable[Edge]]) -> Iterator[KSTTree]:
    for tree in map(Individual, forms):
        tree.fitness.values = toolbox.evaluate(tree)
        if tree.fitness.values[0] < MAX_ERROR:
            toolbox.prune(tree)
            if toolbox.feasible(tree):
                yield tree
