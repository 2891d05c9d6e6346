"""The island model and its schedule."""
