"""How the noise of a target grows with its magnitude, from the residuals of a pilot formula."""

import numpy as np

# Relative to the largest magnitude. The square of its reciprocal must not overflow.
_MIN_MAGNITUDE = 1e-50


@np.errstate(all="ignore")
def estimate_noise_profile(
    predictions: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return each row's noise up to a factor: its magnitude to the likeliest of 0, 1/2 and 1."""
    predictions = np.where(np.isfinite(predictions), predictions, 0.0)
    # The target alone can be near 0 by chance, and so can an inexact formula.
    magnitudes = np.hypot(predictions, y)
    unit = magnitudes.max() or 1.0
    magnitudes, residuals = np.maximum(magnitudes / unit, _MIN_MAGNITUDE), (y - predictions) / unit

    def compute_length(profile: np.ndarray) -> float:
        loss = weights @ (residuals / profile) ** 2 / weights.sum()
        return float(np.log(loss + 1e-24) / 2 + np.log(profile).mean())

    return min((magnitudes**exponent for exponent in (0.0, 0.5, 1.0)), key=compute_length)
