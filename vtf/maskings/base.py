"""The interface of a masking."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy import sparse

from vtf.arrays import Array


class Masking(ABC):
    """Builds a model's input from the data and a batch of masks.

    `masks` has shape (masks, features). `rows` holds row indices, shaped (masks, batch) or
    (1, batch). The model receives masks × batch rows.
    """

    affected_rows: sparse.csr_array
    """Shaped (features, rows), with an entry where the feature's multiplier changes the row."""

    @abstractmethod
    def apply(self, masks: Array, rows: Array) -> Any:
        """Return the model's input for every mask on its rows."""

    def reduce_gradients(self, input_gradients: Array, rows: Array) -> Array:
        """Sum the gradients of those inputs into a gradient for each mask."""
        raise TypeError(f"{type(self).__name__} is not differentiable.")

    @abstractmethod
    def encode_feature(self, feature: int) -> sparse.csc_array:
        """Return a feature's values as numeric columns, with a row for each row of the data."""


def find_affected_rows(differs: np.ndarray, feature_of: np.ndarray) -> sparse.csr_array:
    """Group (rows, values) flags, true where a value is not its origin, by feature."""
    n_values = len(feature_of)
    membership = sparse.csr_array((np.ones(n_values, bool), (feature_of, np.arange(n_values))))
    return (membership @ sparse.csr_array(differs.T)).sorted_indices()
