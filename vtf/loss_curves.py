"""Lᵢ(s) − L₀: the excess loss when feature i alone is multiplied by s."""

import numpy as np

from vtf.effects import RemovalEffects, get_pair_budget
from vtf.objective import Objective
from vtf.sampling import Sample, draw_sample


class LossCurves:
    """Estimates points on every feature's curve from one sample of (feature, row) pairs.

    Scaling a pair's removal effect predicts its loss. The model evaluates the sampled pairs, and
    their weighted errors correct the sum of the predictions. The result is exact when every pair
    is affordable.
    """

    def __init__(
        self, objective: Objective, effects: RemovalEffects, rng: np.random.Generator
    ) -> None:
        self._objective, self._effects = objective, effects
        self._sample = draw_sample(np.abs(effects.excess), get_pair_budget(objective), rng)

    def estimate_removal_losses(self) -> tuple[np.ndarray, np.ndarray]:
        """Return Lᵢ(0) − L₀ for every feature, and its standard error from the sampling."""
        effects = self._effects
        predicted = self._sum_by_feature(effects.features, effects.excess)
        if effects.is_measured:
            return predicted, np.zeros_like(predicted)
        correction, errors = self._estimate_correction(0.0, np.ones(len(predicted), dtype=bool))
        return predicted + correction, errors

    def estimate_losses(self, scale: float, is_included: np.ndarray) -> np.ndarray:
        """Return Lᵢ(scale) − L₀ for the included features, and 0 for the others."""
        pairs = np.flatnonzero(is_included[self._effects.features])
        losses = self._sum_by_feature(self._effects.features[pairs], self._predict(pairs, scale))
        if not self._objective.network.has_gradient:
            return losses  # Its masks scale the effects, so the prediction is the definition.
        return losses + self._estimate_correction(scale, is_included)[0]

    def _predict(self, pairs: np.ndarray, scale: float) -> np.ndarray:
        rows, effects = self._effects.rows[pairs], self._effects
        changes = (1 - scale) * effects.values[pairs] @ effects.basis
        return self._objective.convert_to_excess(self._objective.base_outputs[rows] - changes, rows)

    def _estimate_correction(
        self, scale: float, is_included: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        objective, effects = self._objective, self._effects
        is_sampled = is_included[effects.features[self._sample.indices]]
        sample = Sample(self._sample.indices[is_sampled], self._sample.probabilities[is_sampled])
        rows, features = effects.rows[sample.indices], effects.features[sample.indices]
        ones = np.ones(objective.n_features)
        outputs = objective.compute_scaled_outputs(ones, rows, features, scale)
        residuals = objective.convert_to_excess(outputs, rows) - self._predict(
            sample.indices, scale
        )
        terms, variances = sample.weight_terms(residuals)
        errors = np.sqrt(self._sum_by_feature(features, variances) / objective.n_rows)
        corrections = self._sum_by_feature(features, terms)
        # James-Stein shrinkage: a correction from a few heavily weighted pairs is mostly noise.
        noise = np.divide(errors, corrections, out=np.zeros_like(errors), where=corrections != 0)
        return corrections * np.maximum(1 - noise**2, 0), errors

    def _sum_by_feature(self, features: np.ndarray, terms: np.ndarray) -> np.ndarray:
        """Return each feature's sum of `terms`, divided by the number of rows."""
        return np.bincount(features, terms, self._objective.n_features) / self._objective.n_rows
