"""The report's figures, each with a panel for each suite and noise level."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from baselines.benchmark.reporting.scores import (
    ENTRY,
    ERROR_LIMITS,
    SETTING,
    aggregate_by_seed,
    format_entry,
    format_setting,
)
from baselines.benchmark.reporting.significance import ALPHA, Comparison
from baselines.benchmark.results import parse_curve
from deap_kst.extras import require

_AXIS_TITLES = {"max_time": "time limit (s)", "size": "median size (nodes)"}
_MARKERS = "osD^vP*X"
_PANELS_PER_ROW = 3
_CURVE_POINT_COUNT = 200


def plot_accuracy(runs: pd.DataFrame, column: str) -> Any:
    """Plot test error against "max_time" or "size". Lines join time limits; bars span seeds."""
    methods = list(runs["method"].unique())
    figure, handles = _create_figure(), {}
    for axes, seeds in _add_panels(figure, aggregate_by_seed(runs)):
        seeds = seeds.dropna(subset=column)
        axes.set(xlim=_pad_limits(seeds[column]), ylim=_pad_limits(seeds["error"]))
        axes.set(xlabel=_AXIS_TITLES[column], ylabel="test error, 1 − R²")
        for method, points in seeds.groupby("method", sort=False):
            handles[method] = _draw_error_bars(axes, points, column, methods.index(method))
    return _add_legend(figure, handles)


def plot_anytime_curves(runs: pd.DataFrame) -> Any:
    """Plot the geometric mean over runs of the least training error so far, against time."""
    methods = list(runs["method"].unique())
    # A run that reported nothing, such as a failed one, counts if its method reports in others.
    reports = (
        (runs["curve"] != "").groupby([runs[name] for name in SETTING + ENTRY]).transform("any")
    )
    figure, handles = _create_figure(), {}
    for axes, rows in _add_panels(figure, runs[reports]):
        axes.set(xlabel="time (s)", ylabel="training loss / a constant's")
        for (method, max_time), entry_runs in rows.groupby(ENTRY, sort=False):
            times = np.geomspace(max_time / 100, max_time, _CURVE_POINT_COUNT)
            style = "-" if max_time == runs["max_time"].max() else ":"
            errors = average_curves(entry_runs["curve"], times)
            (handles[format_entry(method, max_time)],) = axes.step(
                times, errors, style, where="post", color=f"C{methods.index(method)}"
            )
    return _add_legend(figure, handles)


def average_curves(curves: pd.Series, times: np.ndarray) -> np.ndarray:
    """Return the curves' geometric mean at each time. The error is 1 until the first report."""
    values = [
        np.append(1.0, errors)[np.searchsorted(seconds, times, side="right")]
        for seconds, errors in map(parse_curve, curves)
    ]
    return np.exp(np.log(np.clip(values, *ERROR_LIMITS)).mean(axis=0))


def plot_critical_differences(comparisons: Mapping[str, Comparison]) -> Any:
    """Plot each method at its mean rank, with bars across those that do not differ."""
    row_counts = [len(each.ranks.columns) + 3 for each in comparisons.values()]
    figure = _create_figure()
    figure.set_size_inches(7, 0.3 * sum(row_counts) + 0.5)
    panels = figure.subplots(len(comparisons), squeeze=False, height_ratios=row_counts)[:, 0]
    for axes, (title, comparison) in zip(panels, comparisons.items(), strict=True):
        _draw_critical_differences(axes, comparison)
        axes.set_title(f"{title}: mean rank on {len(comparison.ranks)} problems", parse_math=False)
    caption = f"Red bars join methods that do not differ (Friedman, Wilcoxon–Holm, α = {ALPHA})."
    figure.supxlabel(caption, size="small")
    return figure


def _draw_critical_differences(axes: Any, comparison: Comparison) -> None:
    ranks, cliques = comparison.ranks.mean(), comparison.find_cliques()
    count, left = len(ranks), 0.9
    heights = -0.5 * len(cliques) - 0.8 - np.arange(count)
    for rank, height in zip(ranks, heights, strict=True):
        axes.plot([rank, rank, left], [0, height, height], color="black", linewidth=0.8)
    for index, clique in enumerate(cliques, start=1):
        ends = [ranks[clique[0]] - 0.02, ranks[clique[-1]] + 0.02]
        axes.plot(ends, [-0.5 * index] * 2, color="C3", linewidth=4, solid_capstyle="butt")
    labels = [f"{method} ({rank:.2f})" for method, rank in ranks.items()]
    axes.set_yticks(heights, labels, parse_math=False)
    axes.set(xlim=(left, count + 0.1), ylim=(heights[-1] - 0.5, 0), xticks=range(1, count + 1))
    axes.xaxis.tick_top()
    axes.tick_params(axis="y", length=0)
    axes.spines[["left", "right", "bottom"]].set_visible(False)
    axes.spines["top"].set_bounds(1, count)


def _create_figure() -> Any:
    return require("matplotlib.figure", "plot").Figure(layout="constrained")


def _add_panels(figure: Any, rows: pd.DataFrame) -> Iterator[tuple[Any, pd.DataFrame]]:
    """Yield log-log axes and the rows for each setting."""
    ticker = require("matplotlib.ticker", "plot")
    settings = rows.groupby(SETTING, sort=False)
    column_count = min(len(settings), _PANELS_PER_ROW)
    row_count = math.ceil(len(settings) / column_count)
    figure.set_size_inches(max(6, 4 * column_count), 3.2 * row_count + 0.8)
    for index, (setting, group) in enumerate(settings, start=1):
        axes = figure.add_subplot(row_count, column_count, index, xscale="log", yscale="log")
        axes.set_title(format_setting(*setting), parse_math=False)
        axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set(major_formatter="{x:g}", minor_formatter="")
        axes.grid(alpha=0.3)
        yield axes, group


def _add_legend(figure: Any, handles: Mapping[str, Any]) -> Any:
    column_count = int(figure.get_figwidth() // 2.5)
    legend = figure.legend(
        handles.values(), handles, loc="outside lower center", ncols=column_count, frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def _pad_limits(values: pd.Series) -> tuple[float, float]:
    """Return limits for a log axis, which matplotlib cannot choose for one value or none."""
    return (values.min() / 1.5, values.max() * 1.5) if values.notna().any() else (1, 10)


def _draw_error_bars(axes: Any, points: pd.DataFrame, column: str, style_index: int) -> Any:
    by_time = points.groupby("max_time")
    x, error = by_time[column].median(), by_time["error"]
    median = error.median()
    bars = [median - error.min(), error.max() - median]
    marker = _MARKERS[style_index % len(_MARKERS)]
    return axes.errorbar(x, median, bars, marker=marker, color=f"C{style_index}", capsize=3)
