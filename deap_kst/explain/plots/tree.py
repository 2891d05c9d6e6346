"""A tree, with each edge's curve drawn on it."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from deap_kst.estimators.base import FormulaModel
from deap_kst.explain.arguments import get_tree, validate_rows
from deap_kst.explain.plots.style import BLUE, GREY, LITERAL_TEXT, format_label, prepare_axes
from deap_kst.primitives.library import CONSTANT, IDENTITY, POWER
from deap_kst.trees import SUM, Edge, KSTTree, Node

# In the drawing's own units, a layer is 1 wide and a leaf is 1 high.
_LAYER_INCHES, _LEAF_INCHES = 1.15, 0.56
_ELBOW, _BOX_LEFT, _BOX_RIGHT, _BOX_HEIGHT = 0.18, 0.3, 0.78, 0.56
_MARGIN_FOR_NAMES = 1.7
_CURVE_POINTS = 60


def plot_tree(
    model: FormulaModel | KSTTree, X: ArrayLike, output: Hashable = None, ax: Any = None
) -> Any:
    """Draw a model's tree, or a ``KSTTree``. The features are on the right.

    Each box shows an edge's function over the inputs that it gets on ``X``.
    """
    if isinstance(model, KSTTree):
        tree, rows = model, check_array(X)
        names = list(getattr(X, "columns", (f"x{j}" for j in range(rows.shape[1]))))
    else:
        tree, rows, names = get_tree(model, output), validate_rows(model, X), model.names_
    ax = prepare_axes(ax, get_tree_size(tree))
    leaf_count = _count_leaves(tree)
    _draw_source(ax, tree.root, 0, iter(range(leaf_count)), rows, names)
    ax.set(xlim=(-0.2, tree.height + _MARGIN_FOR_NAMES), ylim=(leaf_count - 0.5, -0.7))
    ax.set_axis_off()
    return ax


def get_tree_size(tree: KSTTree) -> tuple[float, float]:
    """Return the figure size, in inches, for drawing ``tree``."""
    width = _LAYER_INCHES * (tree.height + _MARGIN_FOR_NAMES + 0.2)
    return width, _LEAF_INCHES * (_count_leaves(tree) + 0.4)


def _count_leaves(tree: KSTTree) -> int:
    return sum(not edge.children for edge in tree.root.walk())


def _draw_source(
    ax: Any, edge: Edge, x: int, leaf_indices: Iterator[int], X: np.ndarray, names: Sequence[str]
) -> float:
    """Draw the source of ``edge`` with its subtree, and return its y coordinate."""
    if not isinstance(edge.source, Node):
        y = float(next(leaf_indices))
        if edge.primitive is not CONSTANT:
            ax.text(
                x - 0.04,
                y,
                format_label(names[edge.source]),
                va="center",
                weight="bold",
                **LITERAL_TEXT,
            )
        return y
    heights = [_draw_source(ax, child, x + 1, leaf_indices, X, names) for child in edge.children]
    y = (heights[0] + heights[-1]) / 2
    for child, height in zip(edge.children, heights, strict=True):
        end = _BOX_LEFT if child.primitive is CONSTANT else 0.92
        path = x + np.array([0, _ELBOW, _ELBOW, end]), [y, y, height, height]
        ax.plot(*path, color=GREY, linewidth=1, zorder=1)
        _draw_function(ax, child, x, height, X)
    if len(edge.children) > 1 or x == 0:
        circle_style = {"boxstyle": "circle,pad=0.2", "facecolor": "white", "edgecolor": GREY}
        ax.text(
            x, y, "+" if edge.source.op == SUM else "×", ha="center", va="center", bbox=circle_style
        )
    else:
        ax.plot([x - 0.1, x], [y, y], color=GREY, linewidth=1, zorder=1)
    return y


def _draw_function(ax: Any, edge: Edge, x: int, y: float, X: np.ndarray) -> None:
    if edge.primitive is CONSTANT:
        ax.text(x + _BOX_LEFT + 0.04, y, f"{edge.weight:.4g}", va="center")
        return
    if edge.primitive is IDENTITY and edge.weight == 1:
        return
    left, right, top = x + _BOX_LEFT, x + _BOX_RIGHT, y - _BOX_HEIGHT / 2
    corners = [left, right, right, left], [top, top, top + _BOX_HEIGHT, top + _BOX_HEIGHT]
    ax.fill(*corners, facecolor="white", edgecolor=GREY, linewidth=0.6, zorder=2)
    curve = _sample_curve(edge, X)
    heights = top + _BOX_HEIGHT * (0.9 - 0.8 * curve)
    ax.plot(np.linspace(left + 0.03, right - 0.03, len(curve)), heights, color=BLUE, zorder=3)
    middle = (left + right) / 2
    ax.text(
        middle,
        top - 0.02,
        _format_caption(edge),
        ha="center",
        va="bottom",
        size=7.5,
        **LITERAL_TEXT,
    )


@np.errstate(all="ignore")
def _sample_curve(edge: Edge, X: np.ndarray) -> np.ndarray:
    """Return the edge's function over the range of its inputs, scaled to between 0 and 1."""
    inputs = KSTTree([Edge(IDENTITY, edge.source)]).predict(X)
    inputs = inputs[np.isfinite(inputs)]
    if not len(inputs):
        return inputs
    grid = np.linspace(inputs.min(), inputs.max(), _CURVE_POINTS)
    values = KSTTree([edge._replace(source=0)]).predict(grid[:, None])
    defined = np.ma.masked_invalid(values)
    return ((defined - defined.min()) / (np.ma.ptp(defined) or 1.0)).filled(np.nan)


def _format_caption(edge: Edge) -> str:
    if edge.primitive is IDENTITY:
        return f"× {edge.weight:.3g}"
    shape = (
        f"^{edge.params[0]:.3g}" if edge.primitive is POWER else format_label(edge.primitive.name)
    )
    return shape if edge.weight == 1 else f"{edge.weight:.3g} × {shape}".replace("× ^", "× (·)^")
