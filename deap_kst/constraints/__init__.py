"""Constraints on a tree's structure, input domain, shape and physical dimension."""
