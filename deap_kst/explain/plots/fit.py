"""A model's predictions against the targets."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.calibration import calibration_curve

from deap_kst.explain.arguments import get_output_index, list_outputs
from deap_kst.explain.metrics import encode_targets, predict_columns
from deap_kst.explain.plots.style import (
    BLUE,
    GREY,
    LITERAL_TEXT,
    ORANGE,
    describe_output,
    format_label,
    prepare_axes,
)

_MAX_POINTS = 1_500
_BIN_COUNT = 10


def plot_fit(
    model: Any, X: ArrayLike, y: ArrayLike, output: Hashable = None, ax: Any = None
) -> Any:
    """Draw ``y`` against the predictions; for class labels, with a calibration curve.

    :param y: true values or a black box's. A classifier takes labels, or ``predict_proba``'s array.
    """
    output_index, values = get_output_index(model, output), predict_columns(model, X)
    # Two classes have two probabilities, and one formula: the last class's.
    column = output_index - len(model.trees_)
    predicted, targets = values[:, column], encode_targets(model, y, values.shape)[:, column]
    is_defined = np.isfinite(predicted)
    predicted, targets = predicted[is_defined], targets[is_defined]
    ax = prepare_axes(ax)
    sample_indices = np.random.default_rng(0).permutation(len(targets))[:_MAX_POINTS]
    ax.scatter(
        predicted[sample_indices], targets[sample_indices], 12, BLUE, alpha=0.5, linewidths=0
    )
    limits = [min(ax.get_xlim() + ax.get_ylim()), max(ax.get_xlim() + ax.get_ylim())]
    ax.plot(limits, limits, color=GREY, linewidth=1, zorder=0)
    title = describe_output(model, output)
    if is_classifier(model):
        title = f"probability of {format_label(list_outputs(model)[output_index])}"
        if np.ndim(y) == 1 and len(targets):
            positive_fractions, mean_probabilities = calibration_curve(
                targets, predicted, n_bins=_BIN_COUNT, strategy="quantile"
            )
            ax.plot(
                mean_probabilities,
                positive_fractions,
                "o-",
                color=ORANGE,
                label="mean in each tenth of the rows",
            )
            ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(0, 0.92))
    if not is_defined.all():
        title += f" (undefined on {np.sum(~is_defined):,} rows)"
    ax.set_xlabel(title, **LITERAL_TEXT)
    ax.set_ylabel("target")
    return ax
