"""Markdown tables, and the pages that contain them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from deap_kst.atomic import write_atomically


def format_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def escape_text(text: str) -> str:
    """Escape the characters that Markdown would interpret inside a table cell or a heading."""
    return re.sub(r"([\\`*_\[\]|&$~#]|<(?! ))", r"\\\1", text)


def format_mean_and_deviation(values: pd.Series, format_spec: str) -> str:
    """Return the mean, with the standard deviation if there are several finite values."""
    values = values.dropna().astype(float)
    if values.empty:
        return "–"
    mean = format(values.mean(), format_spec)
    has_deviation = len(values) > 1 and values.abs().max() < float("inf")
    return f"{mean} ± {format(values.std(), format_spec)}" if has_deviation else mean


def format_sections(blocks: Mapping[str, str]) -> str:
    return "\n\n".join(f"### {escape_text(title)}\n\n{block}" for title, block in blocks.items())


def fill_page(path: Path, blocks: Mapping[str, str]) -> None:
    """Write each block between the page's ``<!-- its title -->`` and the next ``<!-- end -->``."""
    page = path.read_text(encoding="utf-8")
    for title, block in blocks.items():
        before, opening, rest = page.partition(f"<!-- {title} -->")
        _, closing, after = rest.partition("<!-- end -->")
        if not closing:
            raise ValueError(f"{path} has no <!-- {title} --> ... <!-- end --> to fill.")
        page = f"{before}{opening}\n\n{block}\n\n{closing}{after}"
    write_atomically(path, page)
