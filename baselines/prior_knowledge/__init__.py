"""Benchmarks of searches with constraints and with physical units."""
