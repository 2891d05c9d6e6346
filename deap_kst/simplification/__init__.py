"""Pruning, rewriting and constant snapping of trained trees."""
