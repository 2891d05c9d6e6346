"""Run experiment 2, and summarise it as a table and the paper's box plot."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from time import process_time
from typing import Any

import pandas as pd

from baselines import markdown
from baselines.explainers.methods import EXPLAINERS
from baselines.explainers.tasks import N_FEATURES, TASKS, Case
from deap_kst.atomic import write_atomically
from deap_kst.extras import require

_KEY = ["task", "seed", "method"]


def run_missing_cases(
    file: Path,
    tasks: Sequence[str],
    methods: Sequence[str],
    seeds: int,
    test_row_count: int,
    redo: bool,
) -> Iterator[str]:
    """Add the runs that ``file`` lacks, a line for each test row, and yield a message for each."""
    runs = pd.read_csv(file) if file.exists() else pd.DataFrame(columns=_KEY)
    if redo:
        runs = runs[~runs["method"].isin(methods)]
    if (sizes := set(runs.groupby(_KEY).size())) - {test_row_count}:
        raise ValueError(f"{file} has runs of {sizes.pop()} test rows, not {test_row_count}.")
    completed = set(runs[_KEY].itertuples(index=False, name=None))
    for task in tasks:
        for seed in range(seeds):
            case = Case.draw(task, seed, test_row_count)
            for method in (name for name in methods if (task, seed, name) not in completed):
                run = pd.DataFrame(_run_case(case, method)).assign(
                    task=task, seed=seed, method=method
                )
                runs = pd.concat([runs, run]) if len(runs) else run
                write_atomically(file, runs.to_csv(index=False))
                yield f"{method} on {task}, seed {seed}: median rank {run['rank'].median():g}"


def _run_case(case: Case, method: str) -> dict[str, Any]:
    case.network  # noqa: B018  (trained before the clock starts)
    start = process_time()
    ranks = case.compute_median_ranks(EXPLAINERS[method](case))
    return {"rank": ranks, "best": (case.n_relevant + 1) / 2, "seconds": process_time() - start}


def format_rank_table(runs: pd.DataFrame) -> str:
    """Each cell is the median over test rows and seeds, and then the mean."""
    tasks, methods = _list_tasks_and_methods(runs)
    ranks = runs.groupby(["method", "task"])["rank"]
    cells = ranks.agg(lambda each: f"{each.median():g} ({each.mean():.2f})")
    best, seconds = runs.groupby("task")["best"].first(), runs.groupby("method")["seconds"].median()
    rows = [["best possible", *(f"{best[task]:g}" for task in tasks), ""]]
    rows += [
        [method, *(cells.get((method, task), "–") for task in tasks), f"{seconds[method]:.1f}"]
        for method in methods
    ]
    return markdown.format_table(["method", *tasks, "seconds a run"], rows)


def plot_ranks(runs: pd.DataFrame, path: Path) -> None:
    """Draw a box for each method, over the test rows of all seeds."""
    tasks, methods = _list_tasks_and_methods(runs)
    figure = require("matplotlib.figure", "plot").Figure(
        (1 + 2.7 * len(tasks), 3.6), layout="constrained"
    )
    panels = figure.subplots(1, len(tasks), sharey=True, squeeze=False)[0]
    for panel, task in zip(panels, tasks, strict=True):
        rows = runs[runs["task"] == task]
        panel.boxplot(
            [rows.loc[rows["method"] == method, "rank"] for method in methods],
            showmeans=True,
            medianprops={"color": "C3", "linewidth": 2},
            meanprops={"marker": "D", "markersize": 3, "mfc": "C0", "mec": "C0"},
            flierprops={"markersize": 2, "alpha": 0.3},
        )
        panel.axhline(rows["best"].iloc[0], color="C2", linestyle=":", zorder=0)
        panel.axhline((N_FEATURES + 1) / 2, color="grey", linestyle=":", zorder=0)
        panel.set_xticks(range(1, len(methods) + 1), methods, rotation=90)
        panel.set_title(task)
    panels[0].set_ylabel("median rank of the relevant features")
    figure.supxlabel(
        "Red: median. Blue: mean. Dotted: the best possible (green) and chance (grey).",
        size="small",
    )
    figure.savefig(path, dpi=110)


def _list_tasks_and_methods(runs: pd.DataFrame) -> tuple[list[str], list[str]]:
    tasks, methods = set(runs["task"]), set(runs["method"])
    return [t for t in TASKS if t in tasks], [m for m in EXPLAINERS if m in methods]
