"""One timed fit and its measures. The runner calls this in a worker process."""

import time
import warnings
from typing import Any

import numpy as np
import sympy
from threadpoolctl import threadpool_limits

from baselines.benchmark.measures import measure_formula, measure_predictions, score_compact_formula
from baselines.benchmark.methods import Method
from baselines.benchmark.problems import Split
from baselines.benchmark.results import format_curve
from baselines.benchmark.variable_names import read_formula
from baselines.benchmark.worker import format_error


def fit_method(
    method: Method, split: Split, max_time: float, seed: int, core_count: int
) -> tuple[dict[str, Any], sympy.Expr | None]:
    """Return the columns of a results row, and the formula if the method gives a valid one."""
    curve: list[tuple[float, float]] = []

    # Another package's callback parameter may pass other arguments, which are ignored.
    def record_progress(progress: Any = None, *_: Any, **__: Any) -> None:
        error = getattr(progress, "error", None)
        if isinstance(error, float) and error < (curve[-1][1] if curve else np.inf):
            curve.append((time.perf_counter() - start, error))

    estimator = method.build(
        max_time=max_time,
        random_state=seed,
        n_jobs=core_count,
        callback=record_progress,
        black_box=split.black_box,
    )
    with threadpool_limits(core_count), warnings.catch_warnings(action="ignore"):
        start = time.perf_counter()
        estimator.fit(split.X_train, split.y_train)
        seconds = time.perf_counter() - start
        predictions = np.reshape(estimator.predict(split.X_test), split.y_test.shape)
    measures = measure_predictions(predictions, split) | {
        "seconds": round(seconds, 3),
        "version": getattr(estimator, "version_", ""),
        "parameters": getattr(estimator, "n_parameters_", None),
        "curve": format_curve(curve),
    }
    formula = None
    if hasattr(estimator, "sympy"):
        try:
            formula = read_formula(estimator.sympy(), split.X_test, predictions)
            measures |= measure_formula(formula)
            if split.truth is None:
                front = getattr(estimator, "front_", {"formula": []})["formula"]
                measures["compact_r2"] = score_compact_formula([formula, *front], split)
        except Exception as error:  # the predictions' measures remain valid
            measures["message"] = f"formula: {format_error(error)}"
    return measures, formula
