"""The final refit, and the choice of one formula from the Pareto front."""
