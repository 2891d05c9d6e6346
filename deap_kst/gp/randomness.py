"""The operators' random number generators and distributions."""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar, cast

import numpy as np

# DEAP's convention is the ``random`` module, seeded with ``random.seed``. The estimators pass
# each operator their own ``rng`` and do not modify that global state.
GLOBAL_RNG = cast(random.Random, random)
_GLOBAL_RNG_LOCK = threading.RLock()

Variate = TypeVar("Variate", float, np.ndarray)


def to_log_uniform(uniform: Variate, low: float, high: float) -> Variate:
    """Map uniform variates on [0, 1) to log-uniform variates between ``low`` and ``high``."""
    return low * (high / low) ** uniform


@contextmanager
def seed_global_generators(seed: int) -> Iterator[None]:
    """Seed ``random`` and ``numpy.random``, which users' operators draw from, and restore both.

    Threads share these generators, so only one thread at a time is inside this context.
    """
    with _GLOBAL_RNG_LOCK:
        python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
        random.seed(f"global {seed}")
        np.random.seed(random.getrandbits(32))  # noqa: NPY002
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002
