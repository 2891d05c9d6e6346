"""The decorators that compile a function with numba and cache it on disk."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba

from deap_kst.kernel.cache import KernelCache

_DEFAULT_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract", "reassoc"},
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile ``function`` on its first call. ``options`` override those for ``numba.njit``."""
    if function is None:
        return partial(kernel, **options)
    options = _DEFAULT_OPTIONS | options
    dispatcher: Any = numba.njit(**options)(function)
    dispatcher._cache = KernelCache(function, options)
    return dispatcher


# Helpers allocate nothing, so they need none of numba's atomic reference counts.
helper = kernel(_nrt=False, no_cpython_wrapper=True)
