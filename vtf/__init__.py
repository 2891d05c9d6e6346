"""Variance tolerance factors: feature importance from the input masks that a model tolerates.

After Li and Barnard, "Variance tolerance factors for interpreting all neural networks".
"""

from vtf.estimator import VarianceTolerance
from vtf.exploration import MasksLostWarning, NoMaskArrivedError

__all__ = ["MasksLostWarning", "NoMaskArrivedError", "VarianceTolerance"]
