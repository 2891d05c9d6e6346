"""Score a model's predictions against targets."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.metrics import r2_score
from sklearn.utils import check_array

from deap_kst.model_selection.fidelity import FrontFidelity


def compute_scores(model: Any, X: ArrayLike, y: ArrayLike) -> dict[str, float]:
    """Score a model against values, labels or probabilities.

    A formula that is undefined on some row has an R² of minus infinity.
    """
    values = predict_columns(model, X)
    targets = encode_targets(model, y, values.shape)
    is_defined = np.isfinite(values).all(axis=1)
    scores = {"r2": -np.inf, "rmse": np.inf, "rows": len(targets)}
    if is_defined.all():
        # A rare class has almost no variance, so its R² would dominate a uniform average.
        averaging = "variance_weighted" if is_classifier(model) else "uniform_average"
        scores["r2"] = float(r2_score(targets, values, multioutput=averaging))
        scores["rmse"] = float(np.sqrt(np.mean((values - targets) ** 2)))
    if is_classifier(model):
        predicted = np.where(is_defined, values.argmax(axis=1), -1)
        scores |= _score_classes(targets.argmax(axis=1), predicted, model.classes_.tolist())
    return scores


def measure_fidelity(model: Any, X: ArrayLike, targets: np.ndarray) -> None:
    """Set the ``fidelity_`` of ``model``, and that of every formula on its fronts."""
    scores: list[list[dict[str, float]]] = []
    for front in model.fronts_:
        first_row = sum(map(len, scores))
        rows = range(first_row, first_row + len(front.candidates))
        scores.append([compute_scores(model.select(row), X, targets) for row in rows])
    chosen = [front.chosen for front in model.fronts_]
    model.front_fidelity_ = FrontFidelity(chosen, scores)
    model.fidelity_ = model.front_fidelity_.compute_scores(chosen)


def _score_classes(expected: np.ndarray, predicted: np.ndarray, labels: list) -> dict[str, float]:
    """Score class indices. A recall or precision whose denominator is 0 is omitted."""
    is_correct = expected == predicted
    recalls, precisions = (
        {
            f"{metric}_{label}": float(is_correct[indices == index].mean())
            for index, label in enumerate(labels)
            if (indices == index).any()
        }
        for metric, indices in (("recall", expected), ("precision", predicted))
    )
    return {
        "accuracy": float(is_correct.mean()),
        "balanced_accuracy": float(np.mean(list(recalls.values()))),
        **recalls,
        **precisions,
    }


def predict_columns(model: Any, X: ArrayLike) -> np.ndarray:
    """Return a column for each output, or for each class's probability."""
    values = model.predict_proba(X) if is_classifier(model) else model.predict(X)
    return values.reshape(len(values), -1)


def encode_targets(model: Any, y: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    """Return ``y`` in the layout of ``predict_columns``, whose result has ``shape``."""
    if is_classifier(model) and np.ndim(y) == 1:
        labels = np.asarray(y)
        y = labels[:, None] == model.classes_
        if len(unknown_labels := labels[~y.any(axis=1)]):
            raise ValueError(
                f"y contains {unknown_labels.tolist()[0]!r}, which is not among the classes "
                f"{model.classes_.tolist()}"
            )
    targets = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    targets = targets.reshape(len(targets), -1)
    if targets.shape != shape:
        raise ValueError(f"the targets have shape {targets.shape}, and the predictions {shape}")
    return targets
