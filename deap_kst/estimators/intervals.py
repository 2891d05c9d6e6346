"""``predict_interval``, for all regressors."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike


class IntervalMixin:
    """Adds prediction intervals to a ``FormulaModel`` whose formulas predict numbers."""

    def predict_interval(
        self: Any, X: ArrayLike, coverage: float = 0.9, sigma: ArrayLike | None = None
    ) -> np.ndarray:
        """Return the lower and upper bound of a new measurement at each row, of shape (n, 2).

        The interval combines the noise model, the constants' covariance and the rival formulas
        on the front. Several outputs give the shape (n, outputs, 2).

        :param coverage: the probability that a measurement lies within its bounds.
        :param sigma: the standard deviation of the new measurements, for each row or for all.
            By default they are as noisy as the training rows. 0 gives the formula's own error.
        """
        rows, deviations = self._validate_rows(X), None
        if sigma is not None:
            deviations = np.asarray(sigma, dtype=np.float64)
            if deviations.shape not in ((), (len(rows),)):
                raise ValueError(
                    f"sigma needs one value or {len(rows)}, but has shape {deviations.shape}"
                )
            if not ((deviations >= 0) & (deviations < np.inf)).all():
                raise ValueError("sigma must be finite and not negative")
            deviations = np.broadcast_to(deviations, len(rows))
        return self._compute_intervals(rows, coverage, deviations)
