"""Render plots as SVG data URIs."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any

from deap_kst.explain.plots.style import FIGURE_SIZE
from deap_kst.extras import require

# The browser renders the text, so names in any script display. The salt makes pages reproducible.
_SVG_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "deap-kst"}


def render_plot(
    draw: Callable[..., Any],
    size: tuple[float, float] = FIGURE_SIZE,
    add_axes: Callable[[Any], Any] = lambda figure: figure.add_subplot(),
) -> str:
    """Call ``draw(ax=...)`` on a figure that is not registered with pyplot, and encode it."""
    stream = io.BytesIO()
    style = require("matplotlib.style", "plot")
    with style.context(["default", _SVG_STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = require("matplotlib.figure", "plot").Figure(size, layout="constrained")
        draw(ax=add_axes(figure))
        figure.savefig(stream, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(stream.getvalue()).decode()
