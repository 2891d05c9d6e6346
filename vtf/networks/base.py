"""What the scores need from a frozen model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from vtf.arrays import NUMPY, Array, Backend

Pullback = Callable[[Array], Array]

# Live copies of a row during one step: gathered, masked, its gradient, and room for the model.
_ROW_COPY_COUNT = 8
# Larger blocks are slower on a CPU, because they miss the cache and cause page faults.
_HOST_WORKING_MEMORY = 64 * 2**20


class Network(ABC):
    """A frozen model as a function from a batch of rows to a (rows, outputs) array."""

    backend: Backend = NUMPY
    loss: str | None = None
    """The loss that suits the outputs, if the model's type determines it."""
    has_gradient = True
    takes_tables = False
    """Whether the inputs are DataFrames in the data's own dtypes, and not arrays."""

    @abstractmethod
    def forward(self, inputs: Any) -> Array:
        """Return the outputs."""

    def linearise(self, inputs: Any) -> tuple[Array, Pullback]:
        """Return the outputs, and the map from their gradients to those of the inputs."""
        raise TypeError(f"{type(self).__name__} is not differentiable.")

    def estimate_bytes_per_row(self, sample: Any) -> int:
        """Estimate the memory that each row takes in `linearise`, given two rows or more."""
        return _ROW_COPY_COUNT * np.dtype(float).itemsize * prod(sample.shape[1:])

    def get_working_memory(self) -> float:
        """Return the default number of bytes for one pass on the model's device."""
        return _HOST_WORKING_MEMORY


def raise_mmap_threshold() -> None:
    """Make glibc reuse the memory of one pass in the next, which avoids page faults.

    It keeps up to twice the largest block freed so far, if that is below 32 MiB; see mallopt(3).
    """
    np.empty(31 * 2**20, np.uint8)


def to_output_matrix(outputs: Any, n_rows: int, backend: Backend = NUMPY) -> Array:
    """Return a model's outputs as floats of shape (rows, outputs)."""
    try:
        outputs = backend.to_floats(outputs)
    except ValueError as error:
        raise ValueError(
            f"The model must return numbers; a classifier needs scores or probabilities: {error}"
        ) from error
    if outputs.shape[:1] != (n_rows,):
        raise ValueError(
            f"The model must return one output a row, but gave shape {tuple(outputs.shape)} "
            f"for {n_rows} rows."
        )
    return outputs.reshape(n_rows, -1)
