"""Partial dependence plots, with individual conditional expectation curves."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from deap_kst.estimators.base import FormulaModel
from deap_kst.explain.arguments import get_cells, get_tree, validate_rows
from deap_kst.explain.plots import style
from deap_kst.explain.plots.style import BLUE, GREY, LITERAL_TEXT, ORANGE
from deap_kst.explain.sobol import importances
from deap_kst.preprocessing.encoding.cells import convert_to_datetimes, factorize_labels
from deap_kst.preprocessing.encoding.columns import CategoricalColumn, TimeColumn
from deap_kst.trees import KSTTree

MAX_EFFECTS = 6
_GRID_POINTS, _AVERAGED_ROWS, _DRAWN_ROWS = 60, 500, 30
_MAX_MARKERS = 12


def plot_effects(
    model: FormulaModel,
    X: ArrayLike,
    features: str | Sequence[str] | None = None,
    output: Hashable = None,
    ax: Any = None,
) -> Any:
    """Draw the formula as each feature varies: for single rows in grey, and their mean in blue.

    :param features: names of columns, or of encoded features; by default the six most important.
    :param ax: axes for each feature. They are returned as an array.
    """
    tree, rows, cells = get_tree(model, output), validate_rows(model, X), get_cells(model, X)
    if features is None:
        features = rank_inputs(model, X, output)[: MAX_EFFECTS if ax is None else np.size(ax)]
    names = [features] if isinstance(features, str) else list(features)
    valid_names = list(dict.fromkeys([*cells, *model.names_]))
    if not names or not set(names) <= set(valid_names):
        raise ValueError(f"features must be among {valid_names}, but got {names}")
    if ax is None:
        figure = style.create_figure(style.get_grid_size(len(names)))
        ax = style.add_panels(figure, len(names), share_y=True)
    panels = np.ravel(ax)
    if len(panels) < len(names):
        raise ValueError(f"ax must hold axes for {len(names)} features, not {len(panels)}")
    for index, name in enumerate(names):
        panel, encoder = style.prepare_axes(panels[index]), model.encoder_
        if list(cells) == encoder.column_names and name in cells:
            j = encoder.column_names.index(name)
            _draw_column(
                tree, rows, encoder.feature_groups[j], encoder.columns[j], cells[name], panel
            )
        else:
            j = model.names_.index(name)
            _draw_numeric(tree, rows, [j], rows[:, j], panel)
        panel.set_xlabel(style.format_label(name), **LITERAL_TEXT)
        if index % style.PANELS_PER_ROW == 0:
            panel.set_ylabel(style.describe_output(model, output), **LITERAL_TEXT)
    return panels


def rank_inputs(model: FormulaModel, X: ArrayLike, output: Hashable) -> list[str]:
    """Return the names that ``plot_effects`` can draw for ``X``, most important first."""
    encoder = model.encoder_
    names: list[str] = []
    has_columns = list(get_cells(model, X)) == encoder.column_names
    for name in importances(model, X, output).index:
        feature_names = encoder.columns[encoder.column_names.index(name)].feature_names
        names += [name] if has_columns and feature_names else feature_names
    return names


def _draw_column(
    tree: KSTTree, rows: np.ndarray, group: Sequence[int], column: Any, cells: pd.Series, ax: Any
) -> None:
    if isinstance(column, CategoricalColumn):
        codes, labels = factorize_labels(cells)
        _, first_rows, counts = np.unique(codes, return_index=True, return_counts=True)
        shown = np.sort(np.argsort(-counts, kind="stable")[:_MAX_MARKERS])
        curves = _compute_curves(tree, rows, group, first_rows[shown])
        _draw_curves(np.arange(len(shown)), curves, ax, linestyle="")
        names = [labels[code] or "(missing)" for code in shown]
        style.set_tick_names(ax.xaxis, names, rotation=40, ha="right", rotation_mode="anchor")
        ax.margins(x=0.15)
        return
    if not group:
        raise ValueError(f"column {column.name!r} is not a feature of the model")
    is_missing, values = cells.isna().to_numpy(), rows[:, group[0]]
    if isinstance(column, TimeColumn) and column.origin is not None and not is_missing.all():
        values = convert_to_datetimes(cells).dt.tz_localize(None).to_numpy()
        ax.tick_params(axis="x", labelrotation=40)
    _draw_numeric(tree, rows, group, values, ax, np.flatnonzero(~is_missing))
    if is_missing.any() and len(group) > 1:
        mean = _compute_curves(tree, rows, group, np.flatnonzero(is_missing)[:1]).mean(axis=None)
        ax.axhline(mean, color=ORANGE, linestyle="--", label="missing")
        ax.legend(frameon=False)


def _draw_numeric(
    tree: KSTTree,
    rows: np.ndarray,
    group: Sequence[int],
    values: np.ndarray,
    ax: Any,
    indices: np.ndarray | None = None,
) -> None:
    """Draw the effect at quantiles of ``values[indices]``."""
    indices = np.arange(len(values)) if indices is None else indices
    if not len(indices):
        return
    # Observed values only, so that a discrete feature is never drawn between its levels.
    ranks = np.linspace(0, len(indices) - 1, _GRID_POINTS).round().astype(int)
    grid_rows = indices[np.argsort(values[indices])[ranks]]
    grid, first = np.unique(values[grid_rows], return_index=True)
    _draw_curves(grid, _compute_curves(tree, rows, group, grid_rows[first]), ax, linestyle="-")


@np.errstate(all="ignore")
def _compute_curves(
    tree: KSTTree, rows: np.ndarray, group: Sequence[int], grid_rows: np.ndarray
) -> pd.DataFrame:
    """Return a column per sampled row: its values with ``group`` copied from each grid row."""
    sample = rows[np.random.default_rng(0).permutation(len(rows))[:_AVERAGED_ROWS]]
    columns = {j: sample[:, j] for j in tree.features} | {
        j: rows[grid_rows, j, None] for j in group
    }
    return pd.DataFrame(np.broadcast_to(tree.on_grid(columns), (len(grid_rows), len(sample))))


def _draw_curves(grid: np.ndarray, curves: pd.DataFrame, ax: Any, linestyle: str) -> None:
    options = {"linestyle": linestyle, "marker": "" if linestyle else "_"}
    ax.plot(grid, curves.iloc[:, :_DRAWN_ROWS], color=GREY, linewidth=0.6, alpha=0.45, **options)
    options["marker"] = "o" if len(grid) <= _MAX_MARKERS else ""
    ax.plot(grid, curves.mean(axis=1), color=BLUE, linewidth=2.2, **options)
