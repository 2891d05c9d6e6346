"""Adapters that drive other symbolic-regression packages."""
