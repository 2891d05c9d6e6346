"""Figures of a fitted `VarianceTolerance`. This module needs matplotlib.

Each function draws on `ax`, or on a new figure, and returns the axes.
"""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from vtf.estimator import VarianceTolerance

_LABELS = {
    "rank": "gain over the features ranked above",
    "rvtw": "RVTW",
    "vtf": "VTF (small is important)",
    "contribution": "contribution",
}
_KEPT, _DROPPED = "#2b6ca3", "#b8bec4"
_COLOUR_MAP = "Oranges"


def ranking(
    result: VarianceTolerance, score: str = "rank", top: int = 20, ax: Axes | None = None
) -> Axes:
    """Bars of the `top` features by `score`; dropped features are grey.

    For "rank" a bar is the feature's gain. The other scores have standard errors.
    """
    best = np.argsort(-_compute_importance(result, score), kind="stable")[:top]
    ax = _prepare_ranked_axes(result.names_[best], ax)
    ax.barh(
        range(len(best)),
        result.scores_["gain" if score == "rank" else score].to_numpy()[best],
        xerr=None if score == "rank" else result.scores_[f"{score}_se"].to_numpy()[best],
        color=np.where(result.selected_[best], _KEPT, _DROPPED).tolist(),
        error_kw={"linewidth": 1},
    )
    ax.set_xlabel(_LABELS[score])
    if score == "rvtw":
        ax.set_xscale("symlog", linthresh=1)
    ax.set_xlim(left=0)
    return ax


def masks(result: VarianceTolerance, top: int = 20, ax: Axes | None = None) -> Axes:
    """Every run's multiplier for the `top` features by rank; dropped features are grey."""
    best = np.argsort(result.ranking_)[:top]
    ax = _prepare_ranked_axes(result.names_[best], ax)
    offsets = np.linspace(-0.3, 0.3, len(result.masks_))
    for position, feature in enumerate(best):
        colour = _KEPT if result.selected_[feature] else _DROPPED
        ax.scatter(result.masks_[:, feature], position + offsets, s=5, color=colour, linewidths=0)
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set_xlabel("multiplier in each run")
    return ax


def pixel_map(result: VarianceTolerance, score: str = "rank", ax: Axes | None = None) -> Axes:
    """The score of every pixel, averaged over channels; darker is more important."""
    if result.feature_of_ is None or result.feature_of_.ndim not in (2, 3):
        raise ValueError("A pixel map needs rows that are images, with two or three axes.")
    image = _get_column(result, score)[result.feature_of_]
    if image.ndim == 3:
        image = image.mean(axis=np.argmin(image.shape))
    ax = ax or plt.subplots(layout="constrained")[1]
    colour_map = f"{_COLOUR_MAP}_r" if score in ("rank", "vtf") else _COLOUR_MAP
    drawn = ax.imshow(image, cmap=colour_map, norm="log" if score == "rank" else None)
    ax.figure.colorbar(drawn, ax=ax, shrink=0.8)
    ax.set(title="rank" if score == "rank" else _LABELS[score], xticks=[], yticks=[])
    return ax


def highlights(
    result: VarianceTolerance,
    tokens: Sequence[int],
    score: str = "rank",
    separator: str = " ",
    width: int = 80,
    ax: Axes | None = None,
) -> Axes:
    """A sequence's words or characters, shaded by score, in lines of `width` characters."""
    colours = token_colours(result, score)
    positions, line, column = [], 0, 0
    for token in tokens:
        word = str(result.names_[token])
        if column and column + len(word) > width:
            line, column = line + 1, 0
        positions.append((word, line, column, colours[token]))
        column += len(word) + len(separator)
    ax = ax or plt.subplots(figsize=(width / 10, 0.25 * (line + 2)), layout="constrained")[1]
    for word, row, start, colour in positions:
        ax.barh(row, len(word), left=start, color=colour)
        style: dict[str, Any] = {"family": "monospace", "ha": "center", "va": "center"}
        ax.text(start + len(word) / 2, row, word, parse_math=False, **style)
    ax.set(xlim=(0, width), ylim=(line + 0.5, -0.5))
    ax.set_axis_off()
    return ax


def token_colours(result: VarianceTolerance, score: str = "rank") -> np.ndarray:
    """Return an RGBA colour for each feature, from white to an orange that text shows against."""
    values = _compute_importance(result, score)
    strength = Normalize(np.quantile(values, 0.25), values.max(), clip=True)(values)
    return plt.get_cmap(_COLOUR_MAP)(0.65 * strength)


def _compute_importance(result: VarianceTolerance, score: str) -> np.ndarray:
    """Return a score on a display scale, with larger values more important."""
    values = _get_column(result, score)
    if score == "rank":
        return -np.log(values)
    return {"rvtw": np.log1p(values), "vtf": -values}.get(score, values)


def _get_column(result: VarianceTolerance, name: str) -> np.ndarray:
    available = [score for score in _LABELS if score in result.scores_]
    if name not in available:
        raise ValueError(f"score must be one of {available}, not {name!r}.")
    return result.scores_[name].to_numpy()


def _prepare_ranked_axes(names: pd.Index, ax: Axes | None) -> Axes:
    ax = ax or plt.subplots(figsize=(6, 1 + 0.22 * len(names)), layout="constrained")[1]
    ax.set_yticks(range(len(names)), [str(name) for name in names], parse_math=False)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.spines[["top", "right"]].set_visible(False)
    return ax
