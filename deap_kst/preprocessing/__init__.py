"""Scaling and row sampling before a search."""
