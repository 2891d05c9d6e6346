"""Our times against the alternatives', both measured in the same run."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from time import process_time
from typing import Any

import joblib
import numpy as np
import sympy
from sklearn.base import clone

import deap_kst as kst
from baselines import markdown
from baselines.benchmark.problems import Split
from baselines.benchmark.suites import load_suite
from baselines.speed import timing
from baselines.speed.inputs import (
    build_model_with_edges,
    generate_noisy_rows,
    generate_paper_tree,
    get_fitted_model,
)
from baselines.speed.timing import format_duration, format_ratio, time_fastest_call
from baselines.speed.toolboxes import EvolutionSetup, build_kst_setup, build_standard_setup
from deap_kst.kernel.compilation import compile_search

_TABLE_1_FUNCTIONS = 4
_GP_ROW_COUNT, _GP_SEED_COUNT, _GP_TIMEOUT, _GP_TARGET_R2 = 250, 3, 2.0, 0.99
_PARALLEL_SEEDS = 3
_FITS_AND_JOBS = (1, 1), (1, 2), (2, 1)
_PARALLEL_LIMITS: dict[str, dict[str, Any]] = {
    "10 s": {"max_time": 10},
    "14 rounds": {"n_rounds": 14},
}


def compare_with_alternatives() -> str:
    rows = [
        [job, format_duration(ours), other, format_duration(theirs), format_ratio(theirs / ours)]
        for job, ours, other, theirs in [_time_training_step(), *_time_predictions()]
    ]
    return markdown.format_table(["job", "time", "alternative", "its time", "times faster"], rows)


def compare_with_standard_gp() -> str:
    compile_search(kst.paper_primitives(1))
    rows = []
    for problem in load_suite("paper")[:_TABLE_1_FUNCTIONS]:
        splits = [problem.split(seed) for seed in range(_GP_SEED_COUNT)]
        ours, theirs = (
            median(
                measure_time_to_accuracy(build_setup, split, seed)
                for seed, split in enumerate(splits)
            )
            for build_setup in (build_kst_setup, build_standard_setup)
        )
        cells = [
            format_duration(t) if t < math.inf else f"over {_GP_TIMEOUT:g} s"
            for t in (ours, theirs)
        ]
        ratio = "over " * (theirs == math.inf) + format_ratio(min(theirs, _GP_TIMEOUT) / ours)
        rows.append([f"`{splits[0].truth}`", *cells, ratio if ours < math.inf else "–"])
    return markdown.format_table(["function", "KST toolbox", "`deap.gp`", "times sooner"], rows)


def measure_parallel_speedup() -> str:
    data = generate_noisy_rows(1_000)

    def measure_throughput(n_fits: int, n_jobs: int, **settings: Any) -> tuple[int, float]:
        model = kst.KSTRegressor(n_jobs=n_jobs, **settings)
        fit_all = partial(_fit_concurrently, data=data, n_fits=n_fits)
        fit_all(clone(model).set_params(max_time=0.1))  # starts the workers
        start = timing.clock()
        return fit_all(model), timing.clock() - start

    rows = []
    for name, limit in _PARALLEL_LIMITS.items():
        # Interleave the three setups, so that drift in the machine's speed affects them equally.
        runs = [
            [measure_throughput(*setup, random_state=seed, **limit) for setup in _FITS_AND_JOBS]
            for seed in range(_PARALLEL_SEEDS)
        ]
        one, two, separate = (trees / seconds for trees, seconds in np.sum(runs, axis=0))
        rows.append([name, f"{one:.0f}", f"{two:.0f}", f"{two / one:.2f}", f"{separate / one:.2f}"])
    header = ["each fit", "trees a second, `n_jobs=1`", "`n_jobs=2`", "ratio", "two separate fits"]
    return markdown.format_table(header, rows)


def _fit_concurrently(model: kst.KSTRegressor, data: tuple, n_fits: int) -> int:
    """Return how many trees some copies of a model train, each in a process of its own."""
    fits = [joblib.delayed(clone(model).fit)(*data) for _ in range(n_fits)]
    fitted = joblib.Parallel(n_fits)(fits) if n_fits > 1 else [model.fit(*data)]
    return sum(each.n_evaluations_ for each in fitted)


class _StopEvolution(Exception):
    """Exits ``eaSimple``, which has no other way to stop early."""


def measure_time_to_accuracy(
    build_setup: Callable[[np.ndarray, np.ndarray], EvolutionSetup],
    split: Split,
    seed: int,
    limit: float = _GP_TIMEOUT,
    target_r2: float = _GP_TARGET_R2,
) -> float:
    """Return the CPU seconds until a tree is accurate on training and test rows, or infinity."""
    X, y = split.X_train.to_numpy()[:_GP_ROW_COUNT], split.y_train[:_GP_ROW_COUNT]
    X_test, y_test = split.X_test.to_numpy(), split.y_test
    start, max_error = process_time(), (1 - target_r2) * y.var()
    setup = build_setup(X, y)
    evaluate = setup.toolbox.evaluate

    def evaluate_and_check(tree: Any) -> tuple[float]:
        fitness = evaluate(tree)
        if fitness[0] < max_error:
            error = np.mean((setup.toolbox.predict(tree, X_test) - y_test) ** 2)
            if error < (1 - target_r2) * y_test.var():
                raise _StopEvolution(process_time() - start)
        if process_time() - start > limit:
            raise _StopEvolution(math.inf)
        return fitness

    setup.toolbox.register("evaluate", evaluate_and_check)
    try:
        setup.evolve(10**9, seed)
    except _StopEvolution as stop:
        return stop.args[0]
    return math.inf


def _time_training_step() -> tuple[str, float, str, float]:
    (X, y), tree = generate_noisy_rows(250), generate_paper_tree(10)
    numbers = tree.numbers

    def time_step(**settings: Any) -> float:
        evaluator = kst.LamarckianEvaluator(X, (y - y.mean()) / y.std(), **settings)

        def train() -> None:
            tree.numbers, evaluator.steps_taken = numbers, 0
            evaluator(tree)

        train()
        return time_fastest_call(train) / evaluator.steps_taken

    # A rate this small keeps descent from diverging, and so from skipping steps.
    ours, theirs = time_step(optimizer="lm"), time_step(optimizer="descent", learning_rate=1e-6)
    return "one LM iteration, 10 edges, 250 rows", ours, "one autograd step", theirs


def _time_predictions() -> Iterator[tuple[str, float, str, float]]:
    X, _ = generate_noisy_rows(1_000_000)
    models = {
        "a fitted formula": get_fitted_model(),
        "the longest on its front": get_fitted_model().select(-1),
        "a tree of 10 edges": build_model_with_edges(10),
    }
    for name, model in models.items():
        formula = sympy.lambdify(sympy.symbols(model.names_), model.sympy())
        ours, theirs = (
            min(time_fastest_call(workload) for _ in range(3))
            for workload in (partial(model.predict, X), partial(formula, *X.T))
        )
        yield f"`predict`, a million rows, {name}", ours, "`sympy.lambdify`", theirs
