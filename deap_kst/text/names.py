"""Normalisation and matching of column and category names."""

import re
import unicodedata
from collections.abc import Collection


def normalize_text(text: str) -> str:
    """Apply Unicode NFC, and collapse whitespace and control characters to single spaces."""
    return re.sub(r"[\s\x00-\x1f]+", " ", unicodedata.normalize("NFC", text)).strip()


def match_name(name: str, names: Collection[str]) -> str | None:
    """Return the exact match of `name` in `names`, else a unique case-insensitive one."""
    name = normalize_text(name)
    if name in names:
        return name
    matches = [other for other in names if other.casefold() == name.casefold()]
    return matches[0] if len(matches) == 1 else None


def make_unique_name(name: str, taken: Collection[str]) -> str:
    """Return `name`, with a numeric suffix if it is in `taken`."""
    candidate, suffix = name, 1
    while candidate in taken:
        suffix += 1
        candidate = f"{name}_{suffix}"
    return candidate
