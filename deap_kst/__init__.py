"""Short formulas from data or black boxes, by evolving Kolmogorov-superposition trees."""

import lazy_loader

# The names stand in __init__.pyi and load on first use, so that the command line's help and
# worker processes import only what they need.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
