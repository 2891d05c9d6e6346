"""Cached downloads that are verified by SHA-256."""

import logging
import os
import re
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

import platformdirs

from deap_kst.atomic import write_atomically
from deap_kst.extras import require

NameFilter = Callable[[str], bool]
"""Selects problems by name, so that the others are not downloaded."""

_SAFE_PATH = re.compile(r"(\w[\w.+-]*/)*\w[\w.+-]*")


def fetch_file(base_url: str, path: str, cache_name: str, sha256: str | None = None) -> Path:
    """Return the cached copy of ``base_url/path``, and download it if it is missing or damaged.

    Where the publisher gives no ``sha256``, the first download's hash is recorded beside the file
    and verified at every later use.
    """
    # Parts of the path come from downloaded indexes, and must not leave the cache directory.
    if not _SAFE_PATH.fullmatch(path):
        raise ValueError(f"{base_url} lists the invalid path {path!r}.")
    pooch = require("pooch", "datasets")
    pooch.get_logger().setLevel(logging.WARNING)
    root = os.environ.get("DEAP_KST_CACHE") or platformdirs.user_cache_dir("deap-kst")
    file = Path(root, "datasets", cache_name, path)
    hash_file = file.with_name(f"{file.name}.sha256")
    url = f"{base_url}/{quote(path)}"
    expected = sha256 or (hash_file.read_text(encoding="ascii") if hash_file.exists() else None)
    file.parent.mkdir(parents=True, exist_ok=True)
    try:
        pooch.retrieve(url, expected, file.name, file.parent)
    except OSError as error:
        raise OSError(f"Cannot download {url}: {error}. Use --data for a local copy.") from error
    except ValueError as error:
        remedy = "" if sha256 else f" If the publisher has changed the file, delete {hash_file}."
        raise ValueError(f"{url} does not have the SHA-256 {expected}.{remedy}") from error
    if expected is None:
        write_atomically(hash_file, pooch.file_hash(str(file)))
    return file
