"""Remove-and-retrain curves: drop features by a ranking, refit, and score on test rows."""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import product
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from baselines.selection.rankers import Ranker
from baselines.selection.tasks import Task
from deap_kst.extras import require

PERCENTAGES = range(10, 100, 10)
REMOVALS = {"least important": 1, "most important": -1}
_HIGHLIGHTED = ("ranking", "VTF", "RVTW", "contribution")


def remove_and_retrain(
    task: Task, rankers: Mapping[str, Ranker], seed: int
) -> Iterator[dict[str, Any]]:
    """Yield a test score for each ranker, end of its ranking and percentage removed."""
    X, X_test, y, y_test = train_test_split(
        task.X, task.y, train_size=task.train_size, random_state=seed
    )
    scaler = StandardScaler().fit(X)
    X, X_test = scaler.transform(X), scaler.transform(X_test)
    model = clone(task.model).fit(X, y)
    n_features = X.shape[1]
    tie_break = np.random.default_rng(seed).random(n_features)

    @cache  # Rankers often agree on which features to keep.
    def refit_score(*kept: int) -> float:
        return clone(model).fit(X[:, kept], y).score(X_test[:, kept], y_test)

    for method, ranker in rankers.items():
        start = process_time()
        order = np.lexsort([tie_break, ranker(model, X, y, seed)])
        run = {"method": method, "seed": seed, "seconds": process_time() - start}
        for (removed, direction), percent in product(REMOVALS.items(), PERCENTAGES):
            kept = np.sort(order[::direction][n_features * percent // 100 :])
            yield run | {"removed": removed, "percent": percent, "score": refit_score(*kept)}


def plot_curves(results: pd.DataFrame, path: Path) -> None:
    """A column for each task and a row for each end of the ranking, averaged over seeds."""
    tasks, methods = results["task"].unique(), results["method"].unique()
    figure = require("matplotlib.figure", "plot").Figure(
        (max(8, 3.2 * len(tasks)), 6.5), layout="constrained"
    )
    axes = figure.subplots(len(REMOVALS), len(tasks), squeeze=False)
    colours = require("matplotlib", "plot").colormaps["tab10"].colors + ("black", "goldenrod")
    means = results.groupby(["removed", "task", "method", "percent"])["score"].mean()
    for ax, (removed, task) in zip(axes.flat, product(REMOVALS, tasks), strict=True):
        for method, colour in zip(methods, colours, strict=False):
            style = {"linewidth": 2.2} if method in _HIGHLIGHTED else {"linewidth": 1, "ls": "--"}
            ax.plot(means.loc[removed, task, method], label=method, color=colour, **style)
        ax.set(title=task, xlabel=f"% removed, {removed} first")
    for ax in axes[:, 0]:
        ax.set_ylabel("test R² or accuracy")
    handles, labels = axes[0, 0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=6, frameon=False)
    figure.savefig(path, dpi=80)
