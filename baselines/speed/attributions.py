"""A metamodel's attributions against KernelSHAP: ``python -m baselines.speed.attributions``."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from time import process_time
from typing import Any

import click
import numpy as np
from sklearn.datasets import make_friedman1
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import scale

import deap_kst as kst
from baselines import markdown
from baselines.benchmark.suites import resolve_data_path
from baselines.benchmark.table_files import read_table
from baselines.commands import data_option, page_option, print_table, run_single_threaded
from baselines.explainers.methods import compute_kernel_shap

ROWS = 10_000
# shap warns above 100 baseline rows.
_BASELINE_ROWS = (1, 10, 100)
_SAMPLE = 60
_HEADER = [
    *("data", "fidelity R²", "baseline rows", "fit + attributions, s", "KernelSHAP, s"),
    *("times faster", "R² of the values", "same top feature"),
]


def _time_call(workload: Callable[[], Any]) -> tuple[Any, float]:
    start = process_time()
    return workload(), process_time() - start


def compare_attributions(name: str, X: np.ndarray, y: np.ndarray) -> Iterator[list[str]]:
    """Yield a table row for each size of baseline. KernelSHAP's time is a sample's, scaled up."""
    network = MLPRegressor(hidden_layer_sizes=(200, 200), early_stopping=True, random_state=0)
    network.fit(X, y)
    # Exclude compilation and imports from both times.
    kst.metamodel(network, X, n_rounds=1, max_queries=50)
    compute_kernel_shap(network.predict, X[:1], X[1:2])
    model, fit_seconds = _time_call(lambda: kst.metamodel(network, X, random_state=0))
    for size in _BASELINE_ROWS:
        ours, attribution_seconds = _time_call(partial(kst.attributions, model, X, X[-size:]))
        theirs, sampled = _time_call(
            partial(compute_kernel_shap, network.predict, X[-size:], X[:_SAMPLE])
        )
        ours, extrapolated = ours.to_numpy()[:_SAMPLE], sampled * len(X) / _SAMPLE
        same_top = np.abs(ours).argmax(axis=1) == np.abs(theirs).argmax(axis=1)
        yield [
            *(name, f"{model.fidelity_['r2']:.3f}", str(size)),
            *(f"{fit_seconds:.1f} + {attribution_seconds:.1f}", f"{extrapolated:,.0f}"),
            f"{extrapolated / (fit_seconds + attribution_seconds):.0f}",
            f"{1 - np.sum((ours - theirs) ** 2) / np.sum(theirs**2):.3f}",
            f"{same_top.mean():.0%}",
        ]


@click.command()
@data_option
@page_option
@run_single_threaded()
def main(data: Path | None, page: Path | None) -> None:
    """Time Shapley values for 10,000 rows, on one thread. --data adds California housing."""
    problems = {"Friedman 1": make_friedman1(ROWS, noise=1.0, random_state=0)}
    if data is not None:
        table = read_table(resolve_data_path(data, "regression/california_housing.csv"))
        rows = table.sample(ROWS, random_state=0).to_numpy()
        problems["California housing"] = rows[:, :-1], rows[:, -1]
    lines = [
        line
        for name, (X, y) in problems.items()
        for line in compare_attributions(name, scale(X), scale(y))
    ]
    print_table("Attribution speed", markdown.format_table(_HEADER, lines), page)
    click.echo(f"\nProcessor time. KernelSHAP's is extrapolated from {_SAMPLE} of {ROWS:,} rows.")


if __name__ == "__main__":
    main()
