"""Very long and very wide tables."""

from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np
import psutil

import deap_kst as kst
from baselines import markdown
from baselines.benchmark.worker import Worker
from baselines.speed.inputs import generate_noisy_rows, warm_up
from baselines.speed.timing import CALL_TIMEOUT, format_duration, time_fit

_MAX_TIME = 10.0
_TEST_ROWS = 1_000
_POLL_SECONDS = 0.005


def measure_many_rows() -> str:
    with Worker() as worker:
        row = worker.call(_measure_long_fit, 1_000_000, timeout=CALL_TIMEOUT)
    header = ["rows", "time", "of which refitting and simplifying", "test R²", "data"]
    return markdown.format_table([*header, "peak memory, data included", "times the data"], [row])


def measure_many_features() -> str:
    header = ["features", "time", "of which refitting and simplifying", "test R²"]
    return markdown.format_table(
        [*header, "true features used", "formula"], map(_measure_wide_fit, (20, 200))
    )


def _measure_long_fit(rows: int) -> list[str]:
    """Run in a new process, whose memory after the smallest fit counts as the interpreter's."""
    warm_up()
    process = psutil.Process()
    interpreter = peak = process.memory_info().rss
    X, y = generate_noisy_rows(rows + _TEST_ROWS)
    with ThreadPoolExecutor(1) as pool:
        fit = pool.submit(_fit, kst.KSTRegressor(), X, y)
        while wait([fit], _POLL_SECONDS).not_done:
            peak = max(peak, process.memory_info().rss)
    data, used = X.nbytes + y.nbytes, peak - interpreter
    sizes = [f"{size / 1e6:.0f} MB" for size in (data, used)]
    return [f"{rows:,}", *fit.result(), *sizes, f"{used / data:.1f}"]


def _measure_wide_fit(n_features: int) -> list[str]:
    rng, model = np.random.default_rng(0), kst.KSTRegressor()
    X, true_columns = (
        rng.uniform(1, 3, (2 * _TEST_ROWS, n_features)),
        rng.choice(n_features, 4, False),
    )
    a, b, c, d = X.T[true_columns]
    cells, used = _fit(model, X, a * np.sin(b) + c**2 / d), model.trees_[0].features
    true_count = len(set(used) & set(true_columns))
    found = f"{true_count} of 4, and {len(used) - true_count} others"
    return [str(n_features), *cells, found, f"`{model.text(3)}`"]


def _fit(model: Any, X: np.ndarray, y: np.ndarray) -> list[str]:
    model.set_params(max_time=_MAX_TIME, random_state=0)
    times = time_fit(model, X[_TEST_ROWS:], y[_TEST_ROWS:])
    return [*map(format_duration, times), f"{model.score(X[:_TEST_ROWS], y[:_TEST_ROWS]):.4f}"]
