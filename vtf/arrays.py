"""The array library, device and dtype that hold the data, the masks and the optimiser's state."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from array_api_compat import array_namespace, is_torch_array

Array: TypeAlias = Any
"""A NumPy array or a PyTorch tensor, used through the array API standard."""


@dataclass(frozen=True)
class Backend:
    """An array API namespace, with the device and floating-point dtype of its arrays."""

    xp: Any
    device: Any
    dtype: Any

    def to_floats(self, values: Array) -> Array:
        return self._convert(values, self.dtype)

    def to_indices(self, values: Array) -> Array:
        return self._convert(values, self.xp.int64)

    def create_zeros(self, *shape: int) -> Array:
        return self.xp.zeros(shape, dtype=self.dtype, device=self.device)

    def _convert(self, values: Array, dtype: Any) -> Array:
        if isinstance(values, np.ndarray):
            # PyTorch accepts neither read-only arrays nor negative strides.
            values = np.require(values, requirements=["C", "W"])
        return self.xp.asarray(values, dtype=dtype, device=self.device)


NUMPY = Backend(array_namespace(np.empty(0)), "cpu", np.float64)


def to_numpy(values: Array) -> np.ndarray:
    """Return `values` on the host, with floats in double precision."""
    if not is_torch_array(values):
        return np.asarray(values)
    values = values.detach().cpu()
    return (values.double() if values.is_floating_point() else values).numpy()


def sum_by_index(values: Array, indices: Array, size: int) -> Array:
    """Add each row's `values` into `size` bins, chosen by `indices`, which are broadcast."""
    # The standard has no scatter operation.
    if is_torch_array(values):
        return values.new_zeros(len(values), size).scatter_add_(
            1, indices.expand_as(values), values
        )
    bins = indices + size * np.arange(len(values))[:, None]
    return np.bincount(bins.ravel(), values.ravel(), len(values) * size).reshape(-1, size)
