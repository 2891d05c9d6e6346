"""The on-disk cache of compiled code: one checksummed file for each content hash.

numba's own cache checks only the file that defines a function, so it runs stale code after a
callee in another file changes. It also fails on a damaged file or a read-only directory.
"""

import contextlib
import functools
import hashlib
import logging
import os
import pickle
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from deap_kst.atomic import write_atomically
from deap_kst.kernel.fingerprint import compute_fingerprint

logger = logging.getLogger("deap_kst")

MAX_CACHE_BYTES = 64 * 2**20
_SUFFIX = ".kernel"
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def get_cache_directory() -> Path:
    """Return the directory that holds the cache's entries."""
    root = os.environ.get("DEAP_KST_CACHE") or platformdirs.user_cache_dir("deap-kst")
    return Path(root, "kernels")


def read_entry(key: str) -> bytes | None:
    """Return the entry for ``key``, or ``None`` if it is missing, unreadable or damaged."""
    path = get_cache_directory() / (key + _SUFFIX)
    try:
        content = path.read_bytes()
    except OSError:
        return None
    checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    if hashlib.sha256(payload).digest() != checksum:
        return None
    # Eviction goes by modification time.
    with contextlib.suppress(OSError):
        os.utime(path)
    return payload


def write_entry(key: str, payload: bytes) -> None:
    """Store ``payload`` under ``key``. If that fails, log a warning and continue uncached."""
    directory = get_cache_directory()
    try:
        directory.mkdir(parents=True, exist_ok=True)
        write_atomically(directory / (key + _SUFFIX), hashlib.sha256(payload).digest() + payload)
    except OSError as error:
        _warn_unwritable(directory, error.strerror)
    else:
        _evict_least_recently_used(directory)


@functools.cache
def _warn_unwritable(directory: Path, reason: str | None) -> None:
    logger.warning(
        "deap-kst cannot write its cache in %s (%s), so each process compiles again. "
        "Set DEAP_KST_CACHE to a writable directory.",
        directory,
        reason,
    )


def _evict_least_recently_used(directory: Path) -> None:
    # Another process may be evicting the same files.
    with contextlib.suppress(OSError):
        statuses = {path: path.stat() for path in directory.glob("*" + _SUFFIX)}
        total_bytes = 0
        for path in sorted(statuses, key=lambda path: -statuses[path].st_mtime_ns):
            total_bytes += statuses[path].st_size
            if total_bytes > MAX_CACHE_BYTES:
                path.unlink()


class KernelCache(NullCache):
    """numba's cache interface for one function, compiled with ``options``."""

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        self._function, self._options = function, options

    def load_overload(self, signature: Any, target_context: Any) -> CompileResult | None:
        target_context.refresh()
        payload = read_entry(self._compute_key(signature, target_context.codegen()))
        if payload is None:
            return None
        return CompileResult._rebuild(target_context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: Any) -> None:
        # Dynamic globals are addresses, which are valid in this process only.
        if not result.library.has_dynamic_globals:
            key = self._compute_key(signature, result.codegen)
            write_entry(key, serialize.dumps(result._reduce()))

    def _compute_key(self, signature: Any, code_generator: Any) -> str:
        config: Any = numba.config
        target = code_generator.magic_tuple(), int(config.OPT), config.BOUNDSCHECK
        return compute_fingerprint(self._function, self._options, str(signature), target)
