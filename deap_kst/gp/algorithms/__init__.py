"""Evolutionary loops."""
