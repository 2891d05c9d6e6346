"""Formulas that are composed from the results of several searches: templates and groups."""
