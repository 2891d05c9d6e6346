"""A uniform, validated prediction interface to any model."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from deap_kst.preprocessing.frames import take_rows, to_pandas

Rows: TypeAlias = Any  # an array, or a pandas, polars or pyarrow table

BATCH_SIZE = 1024
# A softmax's sum deviates from 1 by about 1e-7 in single precision and 1e-3 in half precision.
_PROBABILITY_TOLERANCE = 5e-3


class BlackBoxError(ValueError):
    """A black box raised an exception, or returned an invalid output."""


class BlackBox:
    """A fitted estimator, a booster, a PyTorch module or a function of a table of rows.

    :ivar classes: a classifier's labels, else ``None``.
    """

    def __init__(self, model: Any, batch_size: int = BATCH_SIZE) -> None:
        if getattr(model, "__name__", None) in ("predict", "predict_proba"):
            owner = getattr(model, "__self__", None)
            if hasattr(owner, "classes_"):
                self._predict = (
                    model if model.__name__ == "predict_proba" else partial(_predict_one_hot, owner)
                )
                self.classes, self.batch_size = _get_classes(owner), batch_size
                return
        self._predict, self.classes, self.batch_size = (
            _get_predict_function(model),
            _get_classes(model),
            batch_size,
        )

    def predict(self, rows: Rows) -> np.ndarray:
        """Return a column for each output; a classifier's are its classes' probabilities."""
        starts = range(0, len(rows), self.batch_size)
        batches = (take_rows(rows, slice(i, i + self.batch_size)) for i in starts)
        return stack_outputs([self._predict_batch(batch) for batch in batches])

    def predict_proba(self, rows: Rows) -> np.ndarray:
        """Return a column for each class. A single output is the second of two classes."""
        probabilities = self.predict(rows)
        if probabilities.shape[1] == 1 and (self.classes is None or len(self.classes) == 2):
            probabilities = np.hstack([1 - probabilities, probabilities])
        if (
            probabilities.min() < -_PROBABILITY_TOLERANCE
            or np.abs(probabilities.sum(axis=1) - 1).max() > _PROBABILITY_TOLERANCE
        ):
            raise BlackBoxError(
                "the black box must return probabilities that sum to 1: "
                "end it with a sigmoid or a softmax, or fit its raw scores with a regressor"
            )
        probabilities = probabilities.clip(min=0)
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def _predict_batch(self, rows: Rows) -> np.ndarray:
        try:
            # A copy, since some models scale their input in place.
            output = self._predict(rows.copy() if hasattr(rows, "copy") else rows)
        except Exception as error:
            raise BlackBoxError(f"the black box raised {type(error).__name__}: {error}") from error
        try:
            values = np.asarray(output).astype(np.float64, casting="same_kind")
        except (TypeError, ValueError, RuntimeError) as error:
            raise BlackBoxError(
                f"the black box must return real numbers, not {output!r:.80}"
            ) from error
        if len(rows) == 1 and values.ndim < 2:
            values = values.reshape(1, -1)  # squeezing models drop the axis of a single row
        if values.ndim not in (1, 2) or len(values) != len(rows) or not values.size:
            raise BlackBoxError(
                f"the black box returned shape {values.shape} for {len(rows)} rows, "
                f"and must return ({len(rows)},) or ({len(rows)}, outputs)"
            )
        values = values.reshape(len(rows), -1)
        if len(invalid_indices := np.flatnonzero(~np.isfinite(values).all(axis=1))):
            row = to_pandas(rows).iloc[invalid_indices[0]].to_dict()
            raise BlackBoxError(
                f"the black box returned NaN or infinity for {len(invalid_indices)} of "
                f"{len(rows)} rows, the first being {row!r:.300}"
            )
        return values


def stack_outputs(batch_outputs: list[np.ndarray]) -> np.ndarray:
    """Concatenate the outputs of several batches."""
    if len(output_counts := {output.shape[1] for output in batch_outputs}) > 1:
        raise BlackBoxError(
            f"the black box's number of outputs varies between batches: {sorted(output_counts)}"
        )
    return np.vstack(batch_outputs)


def _get_predict_function(model: Any) -> Callable[[Rows], Any]:
    # A model of one of these libraries has imported it already.
    if "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module):
        return partial(_run_torch_module, model)
    if hasattr(model, "predict_proba"):
        return model.predict_proba
    if hasattr(model, "classes_"):
        return partial(_predict_one_hot, model)
    if hasattr(model, "inplace_predict"):  # XGBoost's own predict takes only a DMatrix
        return model.inplace_predict
    if hasattr(model, "predict"):
        return model.predict
    if callable(model):
        return model
    raise TypeError(
        f"a black box must be callable or have a predict method, but got a {type(model).__name__}"
    )


def _get_classes(model: Any) -> np.ndarray | None:
    classes = getattr(model, "classes_", None)
    if classes is not None and np.ndim(classes[0]):
        raise BlackBoxError(
            "the black box is a multilabel classifier: wrap one of its outputs in a function"
        )
    return None if classes is None else np.asarray(classes)


def _predict_one_hot(classifier: Any, rows: Rows) -> np.ndarray:
    return np.reshape(classifier.predict(rows), (len(rows), 1)) == np.asarray(classifier.classes_)


def _run_torch_module(module: Any, rows: Rows) -> np.ndarray:
    """Run ``module`` in evaluation mode, then restore each submodule's training flag."""
    torch = sys.modules["torch"]
    dtype_reference = next(module.parameters(), torch.empty(0))
    training_flags = {submodule: submodule.training for submodule in module.modules()}
    module.eval()
    try:
        with torch.no_grad():
            output = module(
                torch.tensor(np.array(rows, dtype=np.float64, order="C")).to(dtype_reference)
            )
        return output.cpu().double().numpy()
    finally:
        for submodule, is_training in training_flags.items():
            submodule.training = is_training
