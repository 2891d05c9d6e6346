"""Mutations, one family a module. Each changes a tree in place and returns it in a tuple."""
