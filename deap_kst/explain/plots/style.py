"""Figure creation, colours and labels that all plots use."""

import math
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from deap_kst.explain.arguments import get_output_index, list_outputs
from deap_kst.extras import require

BLUE, ORANGE, GREY = "#2b6ca3", "#d9731a", "#8a939b"
FIGURE_SIZE = (5.0, 3.6)
# Without these, matplotlib reads $ and _ in a user's text as mathtext.
LITERAL_TEXT = {"parse_math": False, "usetex": False}
PANELS_PER_ROW = 3
_MAX_LABEL_LENGTH = 28
_VALUE_DIGITS = 6


def create_figure(size: tuple[float, float]) -> Any:
    """Return a figure that pyplot and notebooks show."""
    return require("matplotlib.pyplot", "plot").figure(figsize=size, layout="constrained")


def prepare_axes(ax: Any, size: tuple[float, float] = FIGURE_SIZE) -> Any:
    """Return ``ax``, or new axes if it is ``None``, without the top and right spines."""
    ax = create_figure(size).add_subplot() if ax is None else ax
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def get_grid_size(count: int) -> tuple[float, float]:
    """Return the figure size, in inches, for ``count`` panels."""
    return 0.4 + 3.2 * min(count, PANELS_PER_ROW), 2.6 * math.ceil(count / PANELS_PER_ROW)


def add_panels(figure: Any, count: int, share_y: bool) -> list[Any]:
    """Add a grid of ``count`` axes to ``figure``."""
    shape = math.ceil(count / PANELS_PER_ROW), min(count, PANELS_PER_ROW)
    first = figure.add_subplot(*shape, 1)
    shared = first if share_y else None
    return [first, *(figure.add_subplot(*shape, k + 1, sharey=shared) for k in range(1, count))]


def format_value(value: Any) -> str:
    """Return a table cell as a short label."""
    if pd.isna(value):
        return "(missing)"
    if isinstance(value, float | np.floating):
        return f"{value:.{_VALUE_DIGITS}g}"
    return format_label(str(value).removesuffix(" 00:00:00"))


def format_label(name: object) -> str:
    """Return ``name`` on one line, with its middle elided if it is long."""
    text = "".join(c if c.isprintable() else " " for c in str(name))
    half = _MAX_LABEL_LENGTH // 2
    return text if len(text) <= _MAX_LABEL_LENGTH else f"{text[:half]}…{text[1 - half :]}"


def set_tick_names(axis: Any, names: Iterable[object], **options: Any) -> None:
    """Set ``names`` as tick labels at 0, 1, 2, ... along an axis."""
    labels = [format_label(name) for name in names]
    axis.set_ticks(range(len(labels)), labels, **LITERAL_TEXT, **options)


def describe_output(model: Any, output: Hashable) -> str:
    """Return the axis label for the value of ``output``'s formula."""
    names = list_outputs(model)
    name = names[get_output_index(model, output)]
    if is_classifier(model):
        return f"log-odds of {format_label(name)}"
    return "prediction" if len(names) == 1 else f"output {name}"
