"""Plots of feature importances, attributions, interactions and usage."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from deap_kst.estimators.base import FormulaModel
from deap_kst.explain.arguments import get_cells
from deap_kst.explain.plots import style
from deap_kst.explain.plots.style import (
    BLUE,
    LITERAL_TEXT,
    ORANGE,
    describe_output,
    prepare_axes,
    set_tick_names,
)
from deap_kst.explain.shapley import attributions
from deap_kst.explain.sobol import importances, interactions
from deap_kst.explain.structure import usage


def plot_importances(
    model: FormulaModel, X: ArrayLike, output: Hashable = None, top: int = 15, ax: Any = None
) -> Any:
    """Draw the largest ``importances``."""
    ax = _draw_bars(importances(model, X, output).head(top), ax)
    ax.set(xlabel="fraction of the variance (total Sobol index)", xlim=(0, None))
    return ax


def plot_attributions(
    model: FormulaModel,
    row: ArrayLike,
    baseline: ArrayLike,
    output: Hashable = None,
    top: int = 15,
    ax: Any = None,
) -> Any:
    """Draw one row's largest ``attributions``, labelled with its feature values."""
    values = attributions(model, row, baseline, output)
    if len(values) != 1:
        raise ValueError(f"row must be one row, but has {len(values)} rows")
    largest = values.iloc[0].sort_values(key=abs, ascending=False).head(top)
    ax = _draw_bars(largest, ax)
    cells = get_cells(model, row)
    labels = [
        style.format_label(name)
        + (f" = {style.format_value(cells[name].iloc[0])}" if name in cells else "")
        for name in largest.index
    ]
    ax.set_yticklabels(labels, **LITERAL_TEXT)
    quantity = describe_output(model, output)
    ax.set_xlabel(f"change in {quantity} from the baseline", **LITERAL_TEXT)
    return ax


def plot_interactions(
    model: FormulaModel, X: ArrayLike, output: Hashable = None, top: int = 10, ax: Any = None
) -> Any:
    """Draw ``interactions`` among the most important features."""
    names = importances(model, X, output).index[:top]
    fractions = interactions(model, X, output).loc[names, names]
    return _draw_heatmap(
        fractions, max(fractions.max(axis=None), 0.01), "fraction of the variance", ax
    )


def plot_usage(model: FormulaModel, output: Hashable = None, top: int = 10, ax: Any = None) -> Any:
    """Draw ``usage`` among the features that are used most often."""
    fractions = usage(model, output)
    order = np.argsort(-np.diag(fractions), kind="stable")[:top]
    return _draw_heatmap(fractions.iloc[order, order], 1.0, "fraction of the final trees", ax)


def _draw_bars(values: pd.Series, ax: Any) -> Any:
    ax = prepare_axes(ax)
    bars = ax.barh(range(len(values)), values, color=[ORANGE if v < 0 else BLUE for v in values])
    ax.bar_label(bars, fmt="{:.3g}", padding=3, fontsize="small")
    ax.use_sticky_edges = False
    ax.margins(x=0.2, y=0.02)
    set_tick_names(ax.yaxis, values.index)
    ax.yaxis.set_inverted(True)
    return ax


def _draw_heatmap(fractions: pd.DataFrame, max_value: float, colorbar_label: str, ax: Any) -> Any:
    ax = prepare_axes(ax)
    cells = np.arange(len(fractions))
    mesh = ax.pcolormesh(cells, cells, fractions, cmap="Blues", vmin=0, vmax=max_value)
    ax.figure.colorbar(mesh, ax=ax, label=colorbar_label)
    set_tick_names(ax.xaxis, fractions.columns, rotation=40, ha="right", rotation_mode="anchor")
    set_tick_names(ax.yaxis, fractions.index)
    ax.yaxis.set_inverted(True)
    return ax
