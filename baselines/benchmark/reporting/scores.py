"""The scores that tables, tests and plots share."""

import numpy as np
import pandas as pd

SETTING = ["suite", "noise", "noise_kind"]
ENTRY = ["method", "max_time"]

# Without limits one exact fit or one divergent prediction would decide a geometric mean. 1 is the
# error of predicting the mean, and is also the score of a failed run.
ERROR_LIMITS = (1e-12, 1.0)
_OVERRUN_FACTOR, _OVERRUN_MARGIN = 1.1, 0.1


def format_setting(suite: str, noise: float, noise_kind: str) -> str:
    label = "relative noise" if noise_kind == "relative" else "noise"
    return f"{suite}, {label} {noise:g}" if noise else suite


def format_entry(method: str, max_time: float) -> str:
    return f"{method}, {max_time:g} s"


def is_overrun(seconds: pd.Series | float, max_time: pd.Series | float) -> pd.Series | bool:
    return seconds > _OVERRUN_FACTOR * max_time + _OVERRUN_MARGIN


def score_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Add each run's logarithmic errors and its flags."""
    failed = runs["status"] != "ok"
    r2 = runs["r2"].fillna(-np.inf)
    return runs.assign(
        r2=r2,
        log_error=np.log((1 - r2).clip(*ERROR_LIMITS)),
        log_compact_error=_compute_optional_log_error(runs, "compact_r2"),
        log_label_error=_compute_optional_log_error(runs, "label_r2"),
        failed=failed,
        overrun=is_overrun(runs["seconds"], runs["max_time"]),
        judge_error=~failed & (runs["message"] != ""),
        undefined=runs["nonfinite"] > 0,
        diverged=(r2 < -1) & ~failed & _is_ridge_adequate(runs),
    )


def aggregate_by_seed(runs: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each suite, noise level, method, time limit and seed."""

    def count_true(flags: pd.Series) -> float:
        return flags.sum(min_count=1)

    def compute_geometric_mean(logarithms: pd.Series) -> float:
        return np.exp(logarithms.mean())

    flags = ("failed", "overrun", "judge_error", "undefined", "diverged", "accurate")
    groups = score_runs(runs).groupby([*SETTING, *ENTRY, "seed"], sort=False)
    return groups.agg(
        problems=("problem", "size"),
        r2=("r2", lambda scores: scores.clip(lower=-1).median()),
        error=("log_error", compute_geometric_mean),
        compact_error=("log_compact_error", compute_geometric_mean),
        label_error=("log_label_error", compute_geometric_mean),
        **{name: (name, count_true) for name in ("symbolic", "recovered", "readable")},
        **{name: (name, "median") for name in ("size", "parameters", "seconds")},
        **{name: (name, "sum") for name in flags},
    ).reset_index()


def _compute_optional_log_error(runs: pd.DataFrame, column: str) -> pd.Series:
    """Return NaN for a method without this R², and otherwise score a failure as an error of 1."""
    log_error = np.log((1 - runs[column]).clip(*ERROR_LIMITS))
    is_measured = runs.groupby([*SETTING, "method"])[column].transform("count") > 0
    has_failed = (runs["status"] != "ok") | (runs["message"] != "")
    return log_error.mask(is_measured & has_failed & log_error.isna(), 0.0)


def _is_ridge_adequate(runs: pd.DataFrame) -> np.ndarray:
    """Return True for each run, unless ridge ran on its split and scored an R² of 0 or less."""
    split = [*SETTING, "problem", "seed"]
    poor = runs[(runs["method"] == "ridge") & (runs["r2"] <= 0)]
    return ~runs.set_index(split).index.isin(poor.set_index(split).index)
