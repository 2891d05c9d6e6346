"""Initialisation, crossover, mutation and selection operators."""
