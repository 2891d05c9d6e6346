"""Masks that scale the inputs of a differentiable model, on the model's device."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from vtf.arrays import Array, Backend, sum_by_index
from vtf.maskings.base import Masking, find_affected_rows


class ValueScaling(Masking):
    """x → origin + w·(x − origin), where `feature_of` indexes the multiplier of each value."""

    def __init__(
        self, X: np.ndarray, feature_of: np.ndarray, origin: np.ndarray, backend: Backend
    ) -> None:
        self._xp, self._row_shape = backend.xp, X.shape[1:]
        self._host_offsets = (X - origin).reshape(len(X), -1)
        self._host_feature_of = feature_of
        self.affected_rows = find_affected_rows(self._host_offsets != 0, feature_of)
        self._offsets = backend.to_floats(self._host_offsets)
        self._origin = backend.to_floats(origin.ravel())
        is_grouped = not np.array_equal(feature_of, np.arange(len(feature_of)))
        self._feature_of = backend.to_indices(feature_of) if is_grouped else None

    def apply(self, masks: Array, rows: Array) -> Array:
        multipliers = masks if self._feature_of is None else masks[:, self._feature_of]
        inputs = self._offsets[rows] * multipliers[:, None]
        inputs += self._origin
        return inputs.reshape(-1, *self._row_shape)

    def reduce_gradients(self, input_gradients: Array, rows: Array) -> Array:
        products = self._offsets[rows]
        products *= input_gradients.reshape(products.shape)
        gradients = self._xp.sum(products, axis=1)
        if self._feature_of is None:
            return gradients
        return sum_by_index(gradients, self._feature_of, self.affected_rows.shape[0])

    def encode_feature(self, feature: int) -> sparse.csc_array:
        return sparse.csc_array(self._host_offsets[:, self._host_feature_of == feature])


class ScaledTokens(NamedTuple):
    """Token indices, and the multiplier of each one's embedding."""

    tokens: Array
    scales: Array


class TokenScaling(Masking):
    """One multiplier for each vocabulary entry, wherever it occurs."""

    def __init__(self, tokens: np.ndarray, vocabulary_size: int, backend: Backend) -> None:
        self._xp, self._tokens = backend.xp, backend.to_indices(tokens)
        row_of = np.repeat(np.arange(len(tokens)), tokens[0].size)
        # The entries count the occurrences.
        self.affected_rows = sparse.csr_array(
            (np.ones(tokens.size), (tokens.ravel(), row_of)), shape=(vocabulary_size, len(tokens))
        )

    def apply(self, masks: Array, rows: Array) -> ScaledTokens:
        tokens = self._tokens[self._xp.broadcast_to(rows, (len(masks), rows.shape[1]))]
        scales = self._xp.take_along_axis(masks, tokens.reshape(len(masks), -1), axis=1)
        shape = (-1, *self._tokens.shape[1:])
        return ScaledTokens(tokens.reshape(shape), scales.reshape(shape))

    def reduce_gradients(self, input_gradients: Array, rows: Array) -> Array:
        tokens = self._tokens[rows].reshape(len(rows), -1)
        vocabulary_size = self.affected_rows.shape[0]
        return sum_by_index(input_gradients.reshape(tokens.shape), tokens, vocabulary_size)

    def encode_feature(self, feature: int) -> sparse.csc_array:
        return self.affected_rows[[feature]].T
