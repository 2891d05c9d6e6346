"""Each additive term's curve or surface, drawn over the data."""

from collections.abc import Hashable, Sequence
from textwrap import fill
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier

from deap_kst.explain.arguments import get_output_index, get_tree, validate_rows
from deap_kst.explain.metrics import encode_targets
from deap_kst.explain.plots import style
from deap_kst.explain.plots.style import BLUE, GREY, LITERAL_TEXT, format_label
from deap_kst.exports.display import FormulaDisplay
from deap_kst.exports.text import readable
from deap_kst.trees import KSTTree
from deap_kst.trees.statistics import compute_statistics

MAX_TERMS = 15
_MAX_POINTS = 600
_CURVE_POINTS, _SURFACE_POINTS = 200, 40
# A feature with at most this many values is drawn at those values only.
_MAX_LEVELS = 5
_BIN_COUNT, _HISTOGRAM_HEIGHT = 25, 0.3
_TITLE_WIDTH, _TITLE_LINES = 44, 2


def plot_terms(
    model: Any, X: ArrayLike, y: ArrayLike | None = None, output: Hashable = None, ax: Any = None
) -> Any:
    """Draw the 15 largest terms: a curve for one feature, and a surface for two.

    A term of more features is drawn as its value at each row, against the most correlated one.

    :param y: a regressor's targets. Each row is then drawn at the term's value plus its residual.
        Otherwise a curve is drawn over a histogram of its feature.
    :param ax: axes for each term, or for the largest few. They are returned as an array.
    """
    tree, rows = get_tree(model, output), validate_rows(model, X)
    display = FormulaDisplay(tree, model.names_, compute_statistics([tree], rows)[0])
    terms = [term for term in display.terms if term.tree.features]
    if not terms:
        raise ValueError("the formula is a constant, and has no term to draw")
    if ax is None:
        count = min(len(terms), MAX_TERMS)
        figure = style.create_figure(style.get_grid_size(count))
        ax = style.add_panels(figure, count, share_y=False)
    panels, residuals = np.ravel(ax), compute_residuals(model, rows, y, output)
    for panel, term, text in zip(panels, terms, display.format_terms(readable), strict=False):
        draw_term(term.tree, rows, model.names_, residuals, panel)
        title = fill(text, _TITLE_WIDTH, max_lines=_TITLE_LINES, placeholder=" …")
        panel.set_title(title, size="small", **LITERAL_TEXT)
    return panels


def compute_residuals(
    model: Any, rows: np.ndarray, y: ArrayLike | None, output: Hashable
) -> np.ndarray | None:
    """Return ``y`` minus the formula, or ``None`` if there are no targets in the formula's unit."""
    if y is None or is_classifier(model):
        return None
    targets = encode_targets(model, y, (len(rows), len(model.trees_)))
    return targets[:, get_output_index(model, output)] - get_tree(model, output).predict(rows)


@np.errstate(all="ignore")
def draw_term(
    term: KSTTree, rows: np.ndarray, names: Sequence[str], residuals: np.ndarray | None, ax: Any
) -> None:
    """Draw ``term`` over the ranges of its features in ``rows``, with the rows' distribution."""
    ax = style.prepare_axes(ax)
    levels = {j: np.unique(rows[:, j]) for j in term.features}
    indices = np.random.default_rng(0).permutation(len(rows))[:_MAX_POINTS]
    sample = rows[indices]
    features = sorted(levels, key=lambda j: len(levels[j]) <= _MAX_LEVELS)
    if len(features) > 2:
        # No surface can show it, so the rows are drawn against the most correlated feature.
        features = [_find_most_correlated(term, sample)]
    ax.set_xlabel(format_label(names[features[0]]), **LITERAL_TEXT)
    if len(levels[features[0]]) <= _MAX_LEVELS:
        ax.set_xticks(levels[features[0]])

    if len(features) == 2 and len(levels[features[1]]) > _MAX_LEVELS:
        _draw_surface(term, {j: _make_grid(levels[j], _SURFACE_POINTS) for j in features}, ax)
        ax.scatter(*sample[:, features].T, 4, "black", alpha=0.35, linewidths=0)
        ax.set_ylabel(format_label(names[features[1]]), **LITERAL_TEXT)
        return
    if residuals is None:
        _draw_histogram(rows[:, features[0]], ax)
    else:
        values = term.predict(sample) + residuals[indices]
        ax.scatter(sample[:, features[0]], values, 9, GREY, alpha=0.5, linewidths=0)
    ax.set_ylabel("term" if residuals is None else "term + residual")
    grid = _make_grid(levels[features[0]], _CURVE_POINTS)
    options = {"linewidth": 2, "marker": "o" if len(grid) <= _MAX_LEVELS else ""}
    if len(levels) == 1:
        ax.plot(grid, term.on_grid({features[0]: grid}), color=BLUE, **options)
    elif len(levels) > 2:
        ax.scatter(sample[:, features[0]], term.predict(sample), 6, BLUE, alpha=0.7, linewidths=0)
    else:
        first, second = features
        curves = term.on_grid({first: grid[:, None], second: levels[second]})
        labels = [f"{format_label(names[second])} = {level:.4g}" for level in levels[second]]
        legend = ax.legend(
            ax.plot(grid, curves, **options), labels, frameon=False, fontsize="small"
        )
        for text in legend.get_texts():
            text.set(**LITERAL_TEXT)


def _draw_surface(term: KSTTree, grids: dict[int, np.ndarray], ax: Any) -> None:
    (first, x), (second, y) = grids.items()
    surface = np.ma.masked_invalid(term.on_grid({first: x, second: y[:, None]}))
    if surface.count():
        limit = np.abs(surface).max() or 1.0
        contours = ax.contourf(x, y, surface, 12, cmap="RdBu", vmin=-limit, vmax=limit)
        ax.figure.colorbar(contours, ax=ax, label="term")


def _draw_histogram(values: np.ndarray, ax: Any) -> None:
    counts, edges = np.histogram(values[np.isfinite(values)], _BIN_COUNT)
    heights = _HISTOGRAM_HEIGHT * counts / counts.max()
    transform = ax.get_xaxis_transform()
    ax.fill_between(
        edges, [*heights, 0], step="post", color=GREY, alpha=0.35, lw=0, transform=transform
    )


def _make_grid(levels: np.ndarray, count: int) -> np.ndarray:
    return levels if len(levels) <= _MAX_LEVELS else np.linspace(levels[0], levels[-1], count)


def _find_most_correlated(term: KSTTree, rows: np.ndarray) -> int:
    values = term.predict(rows)
    is_finite = np.isfinite(values)
    correlations = np.corrcoef(values[is_finite], rows[is_finite][:, term.features].T)[0, 1:]
    return term.features[np.nan_to_num(np.abs(correlations)).argmax()]
