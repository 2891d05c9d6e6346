"""The values and plots that the template shows for one output."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from deap_kst.explain.arguments import get_output_index, get_tree, validate_rows
from deap_kst.explain.black_boxes import Rows, take_rows
from deap_kst.explain.plots import effects, features, intervals, style
from deap_kst.explain.plots.fit import plot_fit
from deap_kst.explain.plots.search import has_history, plot_convergence, plot_front
from deap_kst.explain.plots.terms import MAX_TERMS, compute_residuals, draw_term
from deap_kst.explain.plots.tree import get_tree_size, plot_tree
from deap_kst.explain.report.figures import render_plot
from deap_kst.explain.report.findings import list_findings
from deap_kst.explain.sobol import importances
from deap_kst.exports.display import DEFAULT_DIGITS, FormulaDisplay
from deap_kst.exports.html import format_html
from deap_kst.exports.measurements import format_measurement
from deap_kst.exports.text import format_parsable
from deap_kst.trees.statistics import compute_statistics

_TERM_PLOT_SIZE = (3.5, 2.6)
_DEFINED_CATEGORY_COUNT = 5
_COVERAGE_ROW_COUNT = 20_000


def build_section(model: Any, X: Rows, y: np.ndarray | None, output: Hashable) -> dict[str, Any]:
    """Return the template's variables for ``output``, whose formula is defined on all of ``X``."""
    output_index, rows, names = (
        get_output_index(model, output),
        validate_rows(model, X),
        model.names_,
    )
    front = model.fronts_[output_index]
    trees = [candidate.tree for candidate in front.candidates]
    displays = [
        FormulaDisplay(tree, names, statistics)
        for tree, statistics in zip(trees, compute_statistics(trees, rows), strict=True)
    ]
    display, tree = displays[front.chosen], trees[front.chosen]
    lines = [line._replace(text=Markup(line.text)) for line in display.format_lines(format_html)]
    term_lines = [line for line in lines if line.term.tree.features]
    residuals = compute_residuals(model, rows, y, output)
    named = front.candidates[front.chosen].named_constants
    section: dict[str, Any] = {
        "lines": lines,
        "term_count": len(term_lines),
        "term_plots": [
            (
                line,
                render_plot(
                    partial(draw_term, line.term.tree, rows, names, residuals), _TERM_PLOT_SIZE
                ),
            )
            for line in term_lines[:MAX_TERMS]
        ],
        "has_residuals": residuals is not None,
        "parsable": format_parsable(tree.sympy(names)),
        "front": _list_front(model, output_index, displays),
        "constants": _list_constants(model, output_index),
        "named_formula": named.formula if named else None,
        "covered_fraction": _compute_covered_fraction(model, rows, y, output_index),
        "plots": _render_fit_plots(model, X, y, output),
    }
    if not tree.features:
        return section

    ranking, values = importances(model, X, output), tree.predict(rows)
    # The baseline is a data row, since the features' medians may lie outside the domain.
    max_index, median_index = values.argmax(), np.argsort(values)[(len(values) - 1) // 2]
    row, baseline = (take_rows(X, np.array([index])) for index in (max_index, median_index))
    columns = [model.encoder_.columns[j] for j in model.encoder_.get_column_indices(tree.features)]
    used_names = {*(column.name for column in columns), *(names[j] for j in tree.features)}
    ranked_names = [name for name in effects.rank_inputs(model, X, output) if name in used_names]
    return section | {
        "findings": list_findings(tree, rows, names, ranking),
        "definitions": model.encoder_.describe_features(tree.features, _DEFINED_CATEGORY_COUNT),
        "used_count": len(columns),
        "feature_count": len(ranking),
        "max_value": values[max_index],
        "median_value": values[median_index],
        "plots": section["plots"]
        | _render_feature_plots(model, X, output, ranked_names, row, baseline),
    }


def _render_fit_plots(
    model: Any, X: Rows, y: np.ndarray | None, output: Hashable
) -> dict[str, str]:
    plots = {"front": render_plot(partial(plot_front, model, output))}
    if has_history(model):
        plots["convergence"] = render_plot(partial(plot_convergence, model, output))
    if y is not None:
        plots["fit"] = render_plot(partial(plot_fit, model, X, y, output))
    if intervals.has_intervals(model):
        plots["interval"] = render_plot(
            partial(intervals.plot_interval, model, X, y, output=output)
        )
    if intervals.has_intervals(model) and y is not None:
        plots["residuals"] = render_plot(
            partial(intervals.plot_residuals, model, X, y, output=output),
            style.get_grid_size(intervals.RESIDUAL_PANEL_COUNT),
            partial(style.add_panels, count=intervals.RESIDUAL_PANEL_COUNT, share_y=True),
        )
    return plots


def _list_constants(model: Any, output_index: int) -> list[tuple[str, str, bool]]:
    """Return each constant's name, its value with its error, and whether it is determined."""
    if model._get_chosen_candidates()[output_index].uncertainty is None:
        return []
    constants = model._build_constants()[output_index].constants
    return [(name, format_measurement(v, error), error < np.inf) for name, v, error in constants]


def _compute_covered_fraction(
    model: Any, rows: np.ndarray, y: np.ndarray | None, output_index: int
) -> float | None:
    """Return the fraction of the targets within their 90% intervals, on a sample of the rows."""
    if y is None or not intervals.has_intervals(model):
        return None
    indices = np.random.default_rng(0).permutation(len(rows))[:_COVERAGE_ROW_COUNT]
    bounds = model._compute_intervals(rows[indices], 0.9).reshape(len(indices), -1, 2)
    lower, upper = bounds[:, output_index].T
    targets = np.asarray(y, float).reshape(len(rows), -1)[indices, output_index]
    return float(np.mean((lower <= targets) & (targets <= upper)))


def _render_feature_plots(
    model: Any, X: Rows, output: Hashable, ranked_names: list[str], row: Rows, baseline: Rows
) -> dict[str, str]:
    def bind(plot: Callable[..., Any], *arguments: Any) -> Callable[..., Any]:
        return partial(plot, model, *arguments, output=output)

    shown_names = ranked_names[: effects.MAX_EFFECTS]
    plots = {
        "importance": render_plot(bind(features.plot_importances, X)),
        "row": render_plot(bind(features.plot_attributions, row, baseline)),
        "effects": render_plot(
            bind(effects.plot_effects, X, shown_names),
            style.get_grid_size(len(shown_names)),
            partial(style.add_panels, count=len(shown_names), share_y=True),
        ),
        "tree": render_plot(bind(plot_tree, X), get_tree_size(get_tree(model, output))),
    }
    if len(ranked_names) > 1:
        plots["interactions"] = render_plot(bind(features.plot_interactions, X))
        plots["usage"] = render_plot(bind(features.plot_usage))
    return plots


def _list_front(
    model: Any, output_index: int, displays: list[FormulaDisplay]
) -> list[dict[str, Any]]:
    table = model.front_
    if "output" in table:
        table = table[table["output"] == output_index]
    formulas = [Markup(display.format_formula(format_html, DEFAULT_DIGITS)) for display in displays]
    return table.assign(row=table.index, formula=pd.Series(formulas, table.index, object)).to_dict(
        "records"
    )
