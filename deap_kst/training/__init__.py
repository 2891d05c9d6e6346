"""Fit a tree's numbers to data."""

from deap_kst.training.evaluator import MAX_ERROR, LamarckianEvaluator
from deap_kst.training.mapping import lamarckian_map

__all__ = ["MAX_ERROR", "LamarckianEvaluator", "lamarckian_map"]
