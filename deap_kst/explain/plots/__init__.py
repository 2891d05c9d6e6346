"""Plots of a fitted model. Each draws on ``ax``, or on a new figure, and returns the axes."""
