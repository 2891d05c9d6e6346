"""The kernel's data layout: equal blocks of rows, small enough for the CPU cache."""

import numpy as np

from deap_kst.kernel.loss_codes import KernelLoss

_MAX_BLOCK_ROWS = 256
# A block's row count is a multiple of this, so that vectorised loops have no remainder.
_VECTOR_ROWS = 32

# The features, targets and weights; the loss; and the loss at which training stops.
Blocks = tuple[np.ndarray, np.ndarray, np.ndarray, KernelLoss, float]


def build_blocks(
    X: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Split the rows into blocks, padded with zero-weight copies of the first rows.

    The features are followed by their logarithms, or by NaN if they are not all positive.
    """
    row_count, n_features = X.shape
    count = -(-row_count // _MAX_BLOCK_ROWS)
    size = -(-row_count // (count * _VECTOR_ROWS)) * _VECTOR_ROWS
    columns = np.empty((count, 2 * n_features, size))
    for feature, column in enumerate(X.T):
        columns[:, feature] = np.resize(column, (count, size))
        is_positive = column.min() > 0
        columns[:, n_features + feature] = np.log(columns[:, feature]) if is_positive else np.nan
    padded_weights = np.pad(weights, (0, count * size - row_count)).reshape(count, size)
    return columns, np.resize(y, (count, size)), padded_weights
