"""Measurements of the explanations: the SMPF paper's experiment 2, and the classifier."""
