"""DEAP operators and algorithms for KST trees."""
