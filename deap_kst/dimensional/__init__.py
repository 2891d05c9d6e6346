"""What physical units add to a search: a prior, and an enumeration of consistent formulas."""
