"""Plots of the search: its front and its convergence."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from deap_kst.estimators.base import FormulaModel
from deap_kst.explain.arguments import get_output_index
from deap_kst.explain.plots.style import BLUE, ORANGE, prepare_axes
from deap_kst.extras import require


def plot_front(model: FormulaModel, output: Hashable = None, ax: Any = None) -> Any:
    """Draw the minimum training loss at each complexity, and mark the selected formula."""
    candidates, chosen, *_ = model.fronts_[get_output_index(model, output)]
    complexities = [candidate.tree.complexity for candidate in candidates]
    ax = prepare_axes(ax)
    losses = _draw_loss_steps(ax, complexities, [candidate.loss for candidate in candidates])
    ax.scatter(complexities[chosen], losses[chosen], 80, ORANGE, zorder=3, label="selected")
    ax.set(xlabel="complexity", ylabel="training loss")
    ax.legend(frameon=False, loc="upper right")
    return ax


def plot_convergence(model: FormulaModel, output: Hashable = None, ax: Any = None) -> Any:
    """Draw the minimum loss by round of the search, or by generation of ``SMPFRegressor``."""
    if not has_history(model):
        raise ValueError("the model has no search history")
    ax = prepare_axes(ax)
    _draw_loss_steps(ax, *zip(*model.runs_[get_output_index(model, output)].history, strict=True))
    ax.set(xlabel="round of the search", ylabel="minimum loss, relative to a constant's")
    return ax


def has_history(model: FormulaModel) -> bool:
    """Return whether every output's search history has at least one round."""
    return bool(model.runs_) and all(run.history for run in model.runs_)


def _draw_loss_steps(ax: Any, x: Any, losses: Any) -> np.ndarray:
    """Draw ``losses`` on a log scale, clipped at rounding error, and return the clipped values."""
    clipped = np.maximum(losses, 1e-32 * max(losses) or 1e-32)
    ax.step(x, clipped, "o-", where="post", color=BLUE, markersize=3.5)
    ax.set_yscale("log")
    ticker = require("matplotlib.ticker", "plot")
    ax.xaxis.set_major_locator(ticker.MaxNLocator("auto", integer=True, min_n_ticks=1))
    return clipped
