"""Tables of the runs, by method and by problem. Each function returns tables by title."""

import pandas as pd

from baselines.benchmark.measures import ACCURATE_R2, COMPACT_SIZE
from baselines.benchmark.reporting.scores import (
    ENTRY,
    SETTING,
    aggregate_by_seed,
    format_entry,
    format_setting,
    score_runs,
)
from baselines.benchmark.reporting.tables import Table
from baselines.markdown import format_mean_and_deviation

# Column: title and format.
_MEASURES = {
    "accurate": (f"R² > {ACCURATE_R2}", ".3g"),
    "symbolic": ("symbolic", ".3g"),
    "recovered": ("recovered", ".3g"),
    "readable": ("readable", ".3g"),
    "r2": ("median R²", ".4f"),
    "error": ("error", ".3g"),
    "compact_error": (f"error within {COMPACT_SIZE} nodes", ".3g"),
    "label_error": ("error against labels", ".3g"),
    "size": ("median size", ".4g"),
    "parameters": ("median parameters", ".0f"),
    "seconds": ("median seconds", ".2f"),
}
_RUN_COUNTS = {
    "failed": "failed",
    "overrun": "overruns",
    "judge_error": "judge errors",
    "undefined": "NaN or ∞",
    "diverged": "R² < −1",
}


def build_summary_tables(runs: pd.DataFrame) -> dict[str, Table]:
    """Return a table for each suite and noise level, with the mean and deviation over seeds."""
    return {
        format_setting(*setting): _build_summary_table(seeds)
        for setting, seeds in aggregate_by_seed(runs).groupby(SETTING, sort=False)
    }


def _build_summary_table(setting: pd.DataFrame) -> Table:
    measures = {name: spec for name, spec in _MEASURES.items() if setting[name].notna().any()}
    if "label_error" not in measures:
        measures.pop("parameters", None)
    if "compact_error" not in measures:
        measures.pop("readable", None)
    rows = []
    for entry, seeds in setting.groupby(ENTRY, sort=False):
        # An unfinished seed would lower the mean counts.
        complete = seeds[seeds["problems"] == seeds["problems"].max()]
        rows.append(
            [
                format_entry(*entry),
                f"{complete['problems'].max()} × {len(complete)}",
                *(
                    format_mean_and_deviation(complete[x], spec)
                    for x, (_, spec) in measures.items()
                ),
                *(str(complete[name].sum()) for name in _RUN_COUNTS),
            ]
        )
    titles = [title for title, _ in measures.values()]
    return Table(["method", "problems × seeds", *titles, *_RUN_COUNTS.values()], rows)


def build_problem_tables(runs: pd.DataFrame) -> dict[str, Table]:
    """Return each method's test R² on each problem, with counts of the notable runs."""
    tables = {}
    for setting, rows in score_runs(runs).groupby(SETTING, sort=False):
        entries = dict(list(rows.groupby(ENTRY, sort=False)))
        body = [
            [name, *(_format_cell(each[each["problem"] == name]) for each in entries.values())]
            for name in rows["problem"].unique()
        ]
        header = ["problem", *(format_entry(*entry) for entry in entries)]
        tables[format_setting(*setting)] = Table(header, body)
    return tables


def _format_cell(runs: pd.DataFrame) -> str:
    notes = [status for status in runs["status"].unique() if status != "ok"]
    for flag in ("symbolic", "recovered", "overrun"):
        if count := runs[flag].sum():
            notes.append(f"{flag} {count}/{len(runs)}")
    return ", ".join([format_mean_and_deviation(runs.loc[~runs["failed"], "r2"], ".4g"), *notes])


def build_metamodel_tables(runs: pd.DataFrame) -> dict[str, Table]:
    """Return a row for each black box and method, for the suites that have black boxes."""
    measures = {
        "r2": ("fidelity R²", ".4f"),
        "label_r2": ("R² against labels", ".4f"),
        "black_box_r2": ("black box's R²", ".4f"),
        "parameters": ("parameters", ".0f"),
        "seconds": ("seconds", ".1f"),
    }
    header = ["black box", "method", *(title for title, _ in measures.values()), "readable"]
    tables = {}
    for setting, rows in runs.groupby(SETTING, sort=False):
        if rows["black_box_r2"].notna().any():
            body = [
                [
                    problem,
                    format_entry(*entry),
                    *(
                        format_mean_and_deviation(cell[x], spec)
                        for x, (_, spec) in measures.items()
                    ),
                    f"{cell['readable'].sum()}/{len(cell)}" if cell["readable"].count() else "–",
                ]
                for problem, problem_runs in rows.groupby("problem")
                for entry, cell in problem_runs.groupby(ENTRY, sort=False)
            ]
            tables[f"{format_setting(*setting)}: metamodels"] = Table(header, body)
    return tables


def build_error_tables(runs: pd.DataFrame) -> dict[str, Table]:
    """Return the messages of failed runs and of judges, with the number of runs for each."""
    groups = runs[runs["message"] != ""].groupby(["method", "status", "message"], sort=False)
    rows = [
        [method, "judge error" if status == "ok" else status, str(len(group)), first, message]
        for (method, status, message), group in groups
        for first in ["{suite}/{problem}".format(**group.iloc[0])]
    ]
    header = ["method", "kind", "runs", "first problem", "message"]
    return {"Errors": Table(header, rows)} if rows else {}
