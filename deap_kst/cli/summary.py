"""The result of ``deap-kst fit``: the formula and its scores."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from textwrap import indent
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score, root_mean_squared_error

from deap_kst.estimators.base import FormulaModel
from deap_kst.estimators.given_formula import FormulaRegressor
from deap_kst.estimators.validation import apply_known_errors
from deap_kst.exports.display import DEFAULT_DIGITS
from deap_kst.exports.equations import format_definitions
from deap_kst.exports.text import format_name, format_parsable
from deap_kst.files.uncertainties import encode_finite
from deap_kst.tables import TrainingData
from deap_kst.text.messages import format_count
from deap_kst.trees import KSTTree
from deap_kst.trees.symbolic import count_nodes

_MAX_LISTED_ROWS = 20


def build_summary(model: Any, data: TrainingData, is_held_out: np.ndarray) -> dict[str, Any]:
    """Return what ``--json`` prints. A score that has no finite value is ``None``."""
    y, predictions = data.y.to_numpy(), _predict_quietly(model, data.frame)
    weights = data.auxiliary.get("weights", pd.Series(1.0, data.y.index)).to_numpy()
    trained = ~is_held_out
    scored = is_held_out if is_held_out.any() else trained
    formula, has_units = model.sympy(), hasattr(model, "constant_units_")
    return {
        "formula": format_parsable(formula),
        "latex": model.latex(),
        "size": count_nodes(formula),
        "constants": {
            name: {key: float(value) if np.isfinite(value) else None for key, value in row.items()}
            for name, row in model.constants_.iterrows()
        },
        "description_length": encode_finite(model._get_chosen_candidates()[0].description_length),
        "target": data.y.name,
        "features": [model.names_[j] for j in model.trees_[0].features],
        "definitions": model._describe_inputs(),
        "rows": len(y),
        "held_out_rows": int(is_held_out.sum()),
        "undefined_rows": int((~np.isfinite(predictions)).sum()),
        **_compute_scores(y[scored], predictions[scored], weights[scored]),
        "training_r2": _compute_scores(y[trained], predictions[trained], weights[trained])["r2"],
        "loss": model.loss_.name,
        "chi_squared": getattr(model, "chi_squared_", None),
        "outlier_rows": data.y.index[trained][model.outliers_].tolist(),
        "constant_units": model.constant_units_.to_dict("records") if has_units else None,
        "interrupted": model.interrupted_,
        "notes": data.notes,
    }


def format_summary(summary: dict[str, Any], model: FormulaModel, digits: int | None) -> str:
    """Return the summary as text."""
    digits, is_given = digits or DEFAULT_DIGITS, isinstance(model, FormulaRegressor)
    equation = model._format_equation(format_name(summary["target"]), model.fronts_[0], digits)
    held_out, training = summary["held_out_rows"], summary["rows"] - summary["held_out_rows"]
    lines = [
        "Formula, with standard errors:"
        if is_given
        else f"Formula, to at least {digits} significant digits:",
        indent("\n".join([equation, *format_definitions(model._summarize_inputs())]), "  "),
        f"Training R²: {_format_score(summary['training_r2'])} on {format_count(training, 'row')}",
    ]
    if held_out:
        lines.append(
            f"Held-out R²: {_format_score(summary['r2'])} on {format_count(held_out, 'row')}"
        )
    lines.append(f"Noise model: {summary['loss']}")
    if (length := summary["description_length"]) is not None:
        lines.append(f"Description length: {length:.1f} nats")
    if (chi_squared := summary["chi_squared"]) is not None:
        degrees = training - len(summary["constants"])
        lines.append(f"χ²: {chi_squared:.4g} on {format_count(degrees, 'degree')} of freedom")
    for constant in summary["constant_units"] or ():
        if constant["unit"] != "1":
            lines.append(f"Constant with a unit: {constant['value']:.{digits}g} {constant['unit']}")
    if rows := summary["outlier_rows"]:
        listed = ", ".join(map(str, rows[:_MAX_LISTED_ROWS])) + ", ..." * (
            len(rows) > _MAX_LISTED_ROWS
        )
        lines.append(f"{format_count(len(rows), 'outlier')}, which the fit ignores: rows {listed}")
    if undefined := summary["undefined_rows"]:
        lines.append(f"The formula has no value in {format_count(undefined, 'row')}.")
    return "\n".join(lines)


def record_held_out_losses(model: Any, data: TrainingData, is_held_out: np.ndarray) -> None:
    """Give each formula of the front its mean loss on the held-out rows, for ``show``."""
    weights = data.auxiliary.get("weights", pd.Series(1.0, data.y.index)).to_numpy()[is_held_out]
    if "sigma" in data.auxiliary:
        weights, _ = apply_known_errors(data.auxiliary["sigma"][is_held_out], weights)
    with _ignore_unseen_categories():
        X, y = model._validate_rows(data.frame[is_held_out]), data.y.to_numpy()[is_held_out]

    @np.errstate(all="ignore")
    def compute_loss(tree: KSTTree) -> float:
        row_losses = model.loss_.compute_row_losses(y, tree.predict(X))
        return float(np.fmin(np.average(row_losses, weights=weights), np.inf))

    (front,) = model.fronts_
    candidates = [each._replace(held_out_loss=compute_loss(each.tree)) for each in front.candidates]
    model.fronts_ = [front._replace(candidates=candidates)]


@contextmanager
def _ignore_unseen_categories() -> Iterator[None]:
    # A rare one of many categories may occur in held-out rows only. The score accounts for that.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Column .* unseen in training")
        yield


def _predict_quietly(model: Any, frame: pd.DataFrame) -> np.ndarray:
    with _ignore_unseen_categories():
        return model.predict(frame)


@np.errstate(all="ignore")
def _compute_scores(
    y: np.ndarray, predictions: np.ndarray, weights: np.ndarray
) -> dict[str, float | None]:
    if not np.isfinite(predictions).all():
        return {"r2": None, "rmse": None}
    r2 = r2_score(y, predictions, sample_weight=weights)
    if not np.ptp(y):  # r2_score would require equality to the last bit
        r2 = np.allclose(predictions, y, 1e-12, 0)
    scores = {"r2": r2, "rmse": root_mean_squared_error(y, predictions, sample_weight=weights)}
    return {name: float(value) if np.isfinite(value) else None for name, value in scores.items()}


def _format_score(r2: float | None) -> str:
    return "undefined" if r2 is None else f"{r2:.6g}"
