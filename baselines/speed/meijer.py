"""`meijer_g` against mpmath, and `SymbolicPursuit` against its authors' package.

Run as ``python -m baselines.speed.meijer``, after ``pip install symbolic-pursuit``.
"""

import time
import timeit
from collections.abc import Iterator
from functools import partial

import click
import mpmath
import numpy as np
from threadpoolctl import threadpool_limits

from baselines import SymbolicPursuit, markdown, meijer_g
from baselines.benchmark.worker import CallFailed, Worker
from baselines.meijer.function import Groups
from deap_kst.extras import require

# Each order near its starting point, but off it, as in training.
_CASES: dict[str, tuple[Groups, Groups]] = {
    "(1,0,0,2)": ([[], []], [[0.53], [0.04]]),
    "(0,1,3,1)": ([[2.25], [2.1, 1.9]], [[], [1.25]]),
    "(2,1,2,3)": ([[0.33], [0.12]], [[0.17, 0.02], [0.29]]),
    "(2,2,3,3)": ([[1.03, 1.2], [3.05]], [[3.3, 0.42], [1.5]]),
    "(2,0,1,3)": ([[], [1.14]], [[1.1, 0.52], [-0.45]]),
    "(1,2,2,2)": ([[1.394, 1.394], []], [[1.394], [1.021]]),
}
_POINTS = np.linspace(0.001, 0.999, 300)


def _compute_with_mpmath(a: Groups, b: Groups) -> np.ndarray:
    return np.array([float(mpmath.re(mpmath.meijerg(a, b, z))) for z in _POINTS])


def _measure_function_rows() -> Iterator[list[str]]:
    for order, (a, b) in _CASES.items():
        ours = min(timeit.repeat(partial(meijer_g, a, b, _POINTS), number=20, repeat=10)) / 20
        theirs = min(timeit.repeat(partial(_compute_with_mpmath, a, b), number=1, repeat=3))
        error = np.abs(meijer_g(a, b, _POINTS) / _compute_with_mpmath(a, b) - 1).max()
        times = [f"{1000 * seconds:.3g}" for seconds in (ours, theirs)]
        yield [order, *times, f"{theirs / ours:.0f}", f"{error:.0e}"]


def _compute_target(X: np.ndarray) -> np.ndarray:
    return np.exp(-3 * X[:, 0] + X[:, 1])


def _import_reference() -> None:
    require("symbolic_pursuit.models", "pursuit")


def _time_reference(X: np.ndarray) -> float:
    model = require("symbolic_pursuit.models", "pursuit").SymbolicRegressor()
    with threadpool_limits(1):
        start = time.perf_counter()
        model.fit(_compute_target, X)
        return time.perf_counter() - start


def _compare_pursuit(limit: float) -> Iterator[str]:
    X, X_test = np.split(np.random.default_rng(0).random((1100, 2)), [100])
    models = [SymbolicPursuit(random_state=seed) for seed in range(5)]
    ours = np.mean([timeit.timeit(partial(m.fit, X, _compute_target(X)), number=1) for m in models])
    r2 = np.mean([model.score(X_test, _compute_target(X_test)) for model in models])
    yield f"SymbolicPursuit, exp(-3 x0 + x1), 100 rows, 5 seeds: {ours:.2f} s, test R² {r2:.3f}"
    with Worker() as worker:
        try:
            worker.call(_import_reference, timeout=120)
            theirs = worker.call(_time_reference, X, timeout=limit)
            yield f"symbolic-pursuit: {theirs:.1f} s, {theirs / ours:.0f} times as long"
        except CallFailed as failure:
            if failure.status != "timeout":
                raise click.ClickException(str(failure)) from failure
            yield f"symbolic-pursuit: over {limit:g} s, over {limit / ours:.0f} times as long"


@click.command(help=__doc__)
@click.option("--limit", default=60.0, show_default=True, help="Seconds for the authors' package.")
def main(limit: float) -> None:
    header = ["order", "meijer_g (ms)", "mpmath (ms)", "ratio", "largest relative error"]
    with threadpool_limits(1):
        click.echo(markdown.format_table(header, _measure_function_rows()) + "\n")
        for line in _compare_pursuit(limit):
            click.echo(line)


if __name__ == "__main__":
    main()
