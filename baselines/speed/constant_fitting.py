"""A standard ``deap.gp`` program whose constants are fitted by our evaluator, or by SciPy."""

import math
import operator
import random
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
from deap import gp
from scipy.optimize import least_squares

import deap_kst as kst
from baselines import markdown
from baselines.benchmark.suites import load_suite
from baselines.speed.ratios import measure_time_to_accuracy
from baselines.speed.timing import format_duration, format_ratio
from baselines.speed.toolboxes import EvolutionSetup, build_gp_toolbox
from deap_kst.trees.terminals import is_free_constant, set_constants

SUITE = f"formulas:{Path(__file__).with_name('real_constants.csv')}"
_SEED_COUNT, _TARGET_R2 = 3, 0.999
# CPU seconds for each run.
_TIMEOUT = 20.0
# Both optimisers get the evaluator's default limits.
_STEPS, _TOLERANCE = 20, 1e-4
_UNDEFINED_RESIDUAL = 1e10


def _divide_floats(left: float, right: float) -> float:
    """The protected division of DEAP's tutorial."""
    try:
        return left / right
    except ZeroDivisionError:
        return 1.0


def _divide_arrays(left: Any, right: Any) -> Any:
    return np.where(right != 0, np.divide(left, right), 1.0)


def build_pset(is_vectorised: bool) -> gp.PrimitiveSet:
    """Return the same primitives, for whole columns or for one row at a time."""
    pset, library = gp.PrimitiveSet("main", 2), np if is_vectorised else math
    for function in operator.add, operator.sub, operator.mul:
        pset.addPrimitive(function, 2)
    pset.addPrimitive(_divide_arrays if is_vectorised else _divide_floats, 2, name="div")
    for function in library.sin, library.cos, library.exp:
        pset.addPrimitive(function, 1)
    pset.addEphemeralConstant("constant", partial(random.uniform, -2, 2))
    return pset


class ScipyEvaluator(NamedTuple):
    """Compiles a tree once, with its constants as arguments, and fits them by MINPACK."""

    X: np.ndarray
    y: np.ndarray
    pset: gp.PrimitiveSet
    is_vectorised: bool

    def __call__(self, tree: gp.PrimitiveTree) -> tuple[float]:
        indices = [index for index, node in enumerate(tree) if is_free_constant(node)]
        template, pset = gp.PrimitiveTree(tree), gp.PrimitiveSet("template", 0)
        pset.context, pset.arguments = self.pset.context, list(self.pset.arguments)
        for index in indices:
            template[index] = gp.Terminal(f"c{index}", True, object)
            pset.arguments.append(f"c{index}")
        compute_residuals = partial(self._compute_residuals, gp.compile(template, pset))
        constants = np.array([tree[index].value for index in indices])
        residuals = compute_residuals(constants)
        if 0 < len(indices) <= len(self.y) and np.abs(residuals).max() < _UNDEFINED_RESIDUAL:
            result = least_squares(
                compute_residuals, constants, method="lm", ftol=_TOLERANCE, max_nfev=_STEPS
            )
            set_constants(tree, result.x.tolist())
            residuals = result.fun
        return (float(residuals @ residuals) / len(self.y),)

    def _compute_residuals(self, function: Callable[..., Any], constants: np.ndarray) -> np.ndarray:
        values = constants.tolist()
        try:
            if self.is_vectorised:
                output = function(*self.X.T, *values)
            else:
                output = np.array([function(*row, *values) for row in self.X.tolist()])
        except (ArithmeticError, ValueError):
            output = math.nan
        return np.fmin(np.maximum(output - self.y, -_UNDEFINED_RESIDUAL), _UNDEFINED_RESIDUAL)


def build_setup(
    X: np.ndarray, y: np.ndarray, use_scipy: bool, is_vectorised: bool
) -> EvolutionSetup:
    """Return one program for every method; only the evaluator and the primitives' library vary."""
    pset = build_pset(is_vectorised)
    toolbox = build_gp_toolbox(pset, tournament_size=3)
    toolbox.register("predict", partial(_predict_rows, pset))
    if use_scipy:
        toolbox.register("evaluate", ScipyEvaluator(X, y, pset, is_vectorised))
    else:
        formulas = {"div": "a/b if b != 0 else 1"}
        toolbox.register("evaluate", kst.LamarckianEvaluator(X, y, pset=pset, formulas=formulas))
    return EvolutionSetup(toolbox, population=100, cxpb=0.5, mutpb=0.2)


def _predict_rows(pset: gp.PrimitiveSet, tree: gp.PrimitiveTree, X: np.ndarray) -> np.ndarray:
    function = gp.compile(tree, pset)
    try:
        return np.array([function(*row) for row in X.tolist()])
    except (ArithmeticError, ValueError):
        return np.full(len(X), math.nan)


METHODS = {
    "`LamarckianEvaluator`": partial(build_setup, use_scipy=False, is_vectorised=False),
    "SciPy": partial(build_setup, use_scipy=True, is_vectorised=False),
    "SciPy, with NumPy primitives": partial(build_setup, use_scipy=True, is_vectorised=True),
}


def compare_with_scipy() -> str:
    problems = load_suite(SUITE)
    splits = [[problem.split(seed) for seed in range(_SEED_COUNT)] for problem in problems]
    # Compile off the clock.
    measure_time_to_accuracy(METHODS["`LamarckianEvaluator`"], splits[0][0], 0, limit=0.0)
    times = np.array(
        [
            [
                [
                    measure_time_to_accuracy(build, split, seed, _TIMEOUT, _TARGET_R2)
                    for seed, split in enumerate(problem_splits)
                ]
                for problem_splits in splits
            ]
            for build in METHODS.values()
        ]
    )
    rows = [
        [f"`{problem_splits[0].truth}`", *map(_format_times, times[:, index])]
        for index, problem_splits in enumerate(splits)
    ]
    rows.append(["all", *map(_format_times, times)])
    ours, *others = map(_compute_mean_time, times)
    rows.append(["times sooner", "", *(format_ratio(theirs / ours) for theirs in others)])
    return markdown.format_table(["function", *METHODS], rows)


def _compute_mean_time(times: np.ndarray) -> float:
    return geometric_mean(np.minimum(times, _TIMEOUT).ravel())


def _format_times(times: np.ndarray) -> str:
    timeout_count = int((times > _TIMEOUT).sum())
    suffix = f" ({timeout_count} of {times.size} timed out)" if timeout_count else ""
    return format_duration(_compute_mean_time(times)) + suffix
