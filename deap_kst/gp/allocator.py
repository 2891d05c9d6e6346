"""Process-wide settings of memory management that speed up the operators."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np

_YOUNG_OBJECT_THRESHOLD = 50_000


@cache
def raise_mmap_threshold() -> None:
    """Avoid page faults on the operators' temporary arrays, an eighth of the search time.

    glibc returns large blocks to the system until a larger one has been freed: see
    ``M_MMAP_THRESHOLD`` in mallopt(3). This block is never written, so it uses no memory.
    """
    np.empty(30_000_000, np.uint8)


@contextmanager
def raise_collection_threshold() -> Iterator[None]:
    """Run the cyclic garbage collector less often, which saves a twelfth of the search time.

    Trees are acyclic, but allocating them triggers scans of every object of SymPy and numba.
    """
    threshold = gc.get_threshold()[0]
    if not 0 < threshold < _YOUNG_OBJECT_THRESHOLD:
        yield
        return
    gc.set_threshold(_YOUNG_OBJECT_THRESHOLD)
    try:
        yield
    finally:
        gc.set_threshold(threshold)
