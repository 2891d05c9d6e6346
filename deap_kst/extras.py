"""Imports of optional dependencies."""

import importlib
from types import ModuleType


def build_missing_package_error(module: str, extra: str) -> ImportError:
    """Return the error for a missing ``module``, which the ``extra`` of deap-kst installs."""
    package = module.partition(".")[0]
    return ImportError(
        f"{package} is not installed. Install it with `pip install {package}`, "
        f'or with `pip install ".[{extra}]"` in a clone of deap-kst.'
    )


def require(module: str, extra: str) -> ModuleType:
    """Import ``module``, or raise an ``ImportError`` that names the ``extra`` to install."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise build_missing_package_error(module, extra) from error
