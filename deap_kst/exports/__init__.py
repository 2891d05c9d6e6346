"""Trees as text, LaTeX, source code and PyTorch modules. Feature names are escaped in all."""

import lazy_loader

# The names in __init__.pyi load on first use, so that predicting does not import SymPy.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
