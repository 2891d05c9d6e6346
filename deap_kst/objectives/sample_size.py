"""How many independent observations a table holds."""

import numpy as np


def compute_kish_size(weights: np.ndarray) -> float:
    """Return the number of equally weighted rows whose mean is as precise (Kish, 1965)."""
    weights = weights / weights.max()
    return float(weights.sum() ** 2 / (weights @ weights))


def compute_effective_sample_size(
    X: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """Return Kish's effective sample size, with copies of a row counted once.

    Rows of discrete values also coincide by chance, and are then independent observations. A
    repeated row therefore counts as often as independent columns would produce it.
    """
    row_count = len(y)
    size = row_count if weights is None else compute_kish_size(weights)
    if len(np.unique(y)) == row_count:
        return float(size)
    row_codes, log_expected = np.zeros(row_count, np.int64), np.full(row_count, np.log(row_count))
    for column in (y, *X.T):
        _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        log_expected += np.log(counts[codes] / row_count)
        _, row_codes, copies = np.unique(
            row_codes * len(counts) + codes, return_inverse=True, return_counts=True
        )
        if len(copies) == row_count:
            return float(size)
    independent = np.clip(np.exp(log_expected), 1, copies[row_codes]) / copies[row_codes]
    return float(max(size * np.average(independent, weights=weights), 1.0))
