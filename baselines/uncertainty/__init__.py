"""Measure fitted formulas, standard errors and prediction intervals against oracles."""
