"""Formatting of names, lists and counts in notes and error messages."""

from collections.abc import Iterable


def quote(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def format_list(texts: Iterable[str], max_count: int = 12) -> str:
    quoted = [quote(text) for text in texts]
    rest = f" and {len(quoted) - max_count:,} more" if len(quoted) > max_count else ""
    return ", ".join(quoted[:max_count]) + rest


def format_count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
