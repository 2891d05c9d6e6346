"""Resolve and validate the ``output`` and ``X`` arguments that all explanations take."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from deap_kst.estimators.base import FormulaModel
from deap_kst.estimators.inputs import holds_features
from deap_kst.preprocessing.frames import is_frame, to_pandas
from deap_kst.trees import KSTTree


def list_outputs(model: Any) -> list[Hashable]:
    """Return each formula's output: a class label, or a column index of ``y``."""
    formula_count = len(model.trees_)
    return (
        model.classes_[-formula_count:].tolist()
        if is_classifier(model)
        else [*range(formula_count)]
    )


def get_output_index(model: FormulaModel, output: Hashable) -> int:
    """Return the index of ``output`` in ``trees_``. ``None`` is valid for a single output."""
    outputs = list_outputs(model)
    if output is None and len(outputs) == 1:
        return 0
    if output not in outputs:
        raise ValueError(f"the model has formulas for {outputs}: pass one of them as output=")
    return outputs.index(output)


def get_tree(model: FormulaModel, output: Hashable) -> KSTTree:
    """Return the selected tree for ``output``."""
    return model.trees_[get_output_index(model, output)]


def validate_rows(model: FormulaModel, X: Any) -> np.ndarray:
    """Return the model's features for a table, or for a single row."""
    return model._validate_rows(_convert_to_table(model, X))


def get_cells(model: FormulaModel, X: Any) -> pd.DataFrame:
    """Return a valid ``X`` as a DataFrame, named by its columns or, if it is encoded, features."""
    table, encoder = _convert_to_table(model, X), model.encoder_
    frame = to_pandas(table)
    is_encoded = not encoder.is_identity and holds_features(
        frame if is_frame(table) else np.asarray(table), encoder
    )
    return frame.set_axis(model.names_ if is_encoded else encoder.column_names, axis=1)


def _convert_to_table(model: FormulaModel, X: Any) -> Any:
    if isinstance(X, dict):
        X = pd.Series(X)
    has_names = hasattr(model, "feature_names_in_")
    if isinstance(X, pd.Series):
        is_encoded = X.index.tolist() == model.names_ and not model.encoder_.is_identity
        X = X.to_frame().T if has_names or is_encoded else X.to_numpy()[None]
    elif not is_frame(X) and np.ndim(X) == 1:
        encoder = model.encoder_
        X = np.array([X], dtype=X.dtype if isinstance(X, np.ndarray) else object)
        if encoder.is_identity or not holds_features(X, encoder):
            if X.size != len(encoder.columns):
                raise ValueError(f"a row needs {len(encoder.columns)} features, not {X.size}")
            X = pd.DataFrame(X, columns=encoder.column_names) if has_names else X
    return X


def label_rows(X: Any, values: np.ndarray, names: list[str]) -> pd.DataFrame:
    """Return ``values`` as a DataFrame with the index of ``X``."""
    return pd.DataFrame(values, X.index if isinstance(X, pd.DataFrame) else None, names)
