"""Turn a model and its data into a network, a masking and the names of the masked features."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from vtf.columns import get_column_names, to_float_array
from vtf.maskings import ArrayReplacement, Masking, TableReplacement, TokenScaling, ValueScaling
from vtf.networks import Network, is_torch_module, wrap_model
from vtf.origins import append_origin_row, broadcast_to_row, compute_array_origin


class Layout(NamedTuple):
    network: Network
    masking: Masking
    names: Sequence[Any]
    feature_of: np.ndarray | None
    """The feature of each value in a row; None for tokens, whose features are not positions."""


def build_value_layout(
    model: Any, X: np.ndarray | pd.DataFrame, groups: Any = None, origin: Any = "mean"
) -> Layout:
    """One multiplier for each value in a row (a column or a pixel), or for each group."""
    if is_torch_module(model) and np.asarray(X[:1]).dtype.kind in "iu":
        _reject_token_input(model)
    feature_of, names = _assign_features(X, groups)
    network = wrap_model(model, X)
    masking: Masking
    if network.takes_tables:
        masking = TableReplacement(append_origin_row(origin, X, network.forward), feature_of)
    else:
        values = to_float_array(X)
        origin = compute_array_origin(origin, values, is_continuous=network.has_gradient)
        if network.has_gradient:
            masking = ValueScaling(values, feature_of, origin, network.backend)
        else:
            masking = ArrayReplacement(values, feature_of, origin)
    return Layout(network, masking, names, feature_of.reshape(X.shape[1:]))


def build_token_layout(model: Any, X: np.ndarray | pd.DataFrame, embedding: str) -> Layout:
    """One multiplier for each entry in the vocabulary of the named embedding."""
    if not is_torch_module(model):
        raise TypeError(f"embedding needs a PyTorch module, not a {type(model).__name__}.")
    from vtf.networks.pytorch import EmbeddingNetwork

    network, tokens = EmbeddingNetwork(model, embedding), np.asarray(X)
    size = network.vocabulary_size
    if tokens.dtype.kind not in "iu" or tokens.min() < 0 or tokens.max() >= size:
        raise ValueError(f"With an embedding, X must hold integers from 0 to {size - 1}.")
    masking = TokenScaling(tokens.astype(np.int64), size, network.backend)
    return Layout(network, masking, [f"token{i}" for i in range(size)], None)


def _assign_features(X: np.ndarray | pd.DataFrame, groups: Any) -> tuple[np.ndarray, Any]:
    """Return the feature index of each value in a flattened row, and the features' names."""
    if groups is None:
        feature_of = np.arange(np.prod(X.shape[1:]))
        return feature_of, get_column_names(X) or [f"x{i}" for i in feature_of]
    if np.ndim(groups) == 0:
        raise ValueError(f"groups must list a label for each column, not {groups!r}.")
    labels = broadcast_to_row(np.asarray(groups, dtype=object), X.shape[1:], "groups")
    return pd.factorize(labels.ravel(), use_na_sentinel=False)


def _reject_token_input(module: Any) -> None:
    from vtf.networks.pytorch import find_embeddings

    for name in find_embeddings(module):
        raise ValueError(f"X holds token indices; pass embedding={name!r} to mask the vocabulary.")
