"""A regressor's prediction band, and the diagnostics of its residuals."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri
from sklearn.base import is_classifier

from deap_kst.explain.arguments import get_output_index, validate_rows
from deap_kst.explain.metrics import encode_targets
from deap_kst.explain.plots import style
from deap_kst.explain.plots.style import BLUE, GREY, LITERAL_TEXT, ORANGE
from deap_kst.objectives.likelihoods import Gaussian
from deap_kst.uncertainty.summary import NoiseScale

RESIDUAL_PANEL_COUNT = 3
_MAX_POINTS, _GRID_POINTS = 1_500, 200
# The curve extends past the rows by this fraction of their range, on each side.
_MARGIN = 0.1
# Rows are drawn with their own bounds, and not under one band, up to this many.
_MAX_ERROR_BARS = 60


def has_intervals(model: Any) -> bool:
    """Whether ``predict_interval`` works for the formulas in use."""
    return not is_classifier(model) and all(c.uncertainty for c in model._get_chosen_candidates())


def plot_interval(
    model: Any,
    X: ArrayLike,
    y: ArrayLike | None = None,
    coverage: float = 0.9,
    sigma: ArrayLike | None = None,
    output: Hashable = None,
    ax: Any = None,
) -> Any:
    """Draw the formula with its prediction band, and the rows.

    A formula of one feature is drawn against it, with an inner band for its own error. Any other
    is drawn against its prediction.

    :param sigma: the known errors of ``y``, for error bars.
    """
    index, rows, targets, shown = _prepare_rows(model, X, y, output)
    tree, ax = model.trees_[index], style.prepare_axes(ax)
    rows, percentage = rows[shown], f"{100 * coverage:g}%"

    def compute_bounds(points: np.ndarray, noise: np.ndarray | None = None) -> np.ndarray:
        return model._compute_intervals(points, coverage, noise).reshape(len(points), -1, 2)[
            :, index
        ]

    if len(tree.features) == 1:
        (feature,) = tree.features
        points = _build_grid(rows, feature)
        x, grid, x_label = rows[:, feature], points[:, feature], model.names_[feature]
    else:
        x, x_label = tree.predict(rows), style.describe_output(model, output)
        points, grid = rows[np.argsort(x)], np.sort(x)
    band = {"color": BLUE, "linewidth": 0}
    label = f"{percentage} of new measurements"
    ax.fill_between(grid, *compute_bounds(points).T, alpha=0.18, label=label, **band)
    if len(tree.features) == 1:
        bounds = compute_bounds(points, np.zeros(len(points)))
        ax.fill_between(grid, *bounds.T, alpha=0.35, label=f"{percentage} for the formula", **band)
    ax.plot(grid, tree.predict(points), color=BLUE, linewidth=1.5, label="formula")
    if targets is not None:
        errors = None if sigma is None else np.broadcast_to(np.ravel(sigma), len(targets))[shown]
        size, alpha = (4, 1.0) if len(shown) <= _MAX_ERROR_BARS else (2.5, 0.5)
        marker = {"markersize": size, "markeredgewidth": 0, "alpha": alpha, "elinewidth": 1}
        ax.errorbar(x, targets[shown], errors, fmt="o", color=ORANGE, label="rows", **marker)
    ax.legend(frameon=False, fontsize="small")
    ax.set_xlabel(style.format_label(x_label), **LITERAL_TEXT)
    ax.set_ylabel(style.format_label(getattr(y, "name", None) or "target"), **LITERAL_TEXT)
    return ax


def plot_residuals(
    model: Any,
    X: ArrayLike,
    y: ArrayLike,
    sigma: ArrayLike | None = None,
    output: Hashable = None,
    ax: Any = None,
) -> Any:
    """Draw the residuals against the prediction, the row number and Gaussian quantiles.

    They are in standard deviations of the noise model. A pattern in the first two panels shows a
    missing term, a wrong noise model or a drift. Gaussian noise follows the line in the third.

    :param sigma: the known errors of ``y``, which then are the standard deviations.
    :param ax: three axes. They are returned as an array.
    """
    index, rows, targets, shown = _prepare_rows(model, X, y, output)
    if targets is None:
        raise ValueError("plot_residuals needs the targets y")
    front, predictions = model.fronts_[index], model.trees_[index].predict(rows[shown])
    if sigma is None:
        scale = NoiseScale(front.likelihood or Gaussian())
        residuals = scale.standardise(targets[shown], predictions)
        residuals /= front.candidates[front.chosen].uncertainty.noise_std
    else:
        errors = np.broadcast_to(np.ravel(sigma), len(targets))[shown]
        residuals = (targets[shown] - predictions) / errors
    if ax is None:
        figure = style.create_figure(style.get_grid_size(RESIDUAL_PANEL_COUNT))
        ax = style.add_panels(figure, RESIDUAL_PANEL_COUNT, share_y=True)
    panels = np.ravel(ax)
    if len(panels) != RESIDUAL_PANEL_COUNT:
        raise ValueError(f"ax must hold {RESIDUAL_PANEL_COUNT} axes, not {len(panels)}")
    ranks = np.argsort(np.argsort(residuals))
    columns = {
        style.describe_output(model, output): predictions,
        "row": shown,
        "Gaussian quantile": ndtri((ranks + 0.5) / len(ranks)),
    }
    for slope, panel, (label, x) in zip((0, 0, 1), panels, columns.items(), strict=True):
        alpha = 0.9 if len(shown) <= _MAX_ERROR_BARS else 0.5
        style.prepare_axes(panel).scatter(x, residuals, 12, BLUE, alpha=alpha, linewidths=0)
        ends = np.array([x.min(), x.max()])
        panel.plot(ends, slope * ends, color=GREY, linewidth=1, zorder=0)
        panel.set_xlabel(label, **LITERAL_TEXT)
    panels[0].set_ylabel("standardised residual")
    return panels


def _prepare_rows(
    model: Any, X: ArrayLike, y: ArrayLike | None, output: Hashable
) -> tuple[int, np.ndarray, np.ndarray | None, np.ndarray]:
    """Return the output's index, the features, its targets, and the indices of the rows to draw."""
    index, rows = get_output_index(model, output), validate_rows(model, X)
    if not has_intervals(model):
        raise ValueError("the model has no prediction intervals: see predict_interval")
    shape = len(rows), len(model.trees_)
    targets = None if y is None else encode_targets(model, y, shape)[:, index]
    defined = np.flatnonzero(np.isfinite(model.trees_[index].predict(rows)))
    if not len(defined):
        raise ValueError("the formula is undefined on every row of X")
    return (
        index,
        rows,
        targets,
        np.sort(np.random.default_rng(0).permutation(defined)[:_MAX_POINTS]),
    )


def _build_grid(rows: np.ndarray, feature: int) -> np.ndarray:
    """Return rows that vary one feature, densely where the data is. Its sign stays as it is."""
    values = rows[:, feature]
    low, high = values.min(), values.max()
    margin = _MARGIN * (high - low)
    ends = (
        max(low - margin, (1 - _MARGIN) * low) if low >= 0 else low - margin,
        min(high + margin, (1 - _MARGIN) * high) if high <= 0 else high + margin,
    )
    quantiles = np.quantile(values, np.linspace(0, 1, _GRID_POINTS))
    grid = np.union1d(np.linspace(*ends, _GRID_POINTS), quantiles)
    points = np.tile(np.median(rows, axis=0), (len(grid), 1))
    points[:, feature] = grid
    return points
