"""Lay out formulas as equations with a term a line, for terminals and notebooks."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

from deap_kst.exports.display import DEFAULT_DIGITS, FormulaDisplay, Line
from deap_kst.exports.latex import format_latex_text, to_latex
from deap_kst.exports.text import format_name, readable

_MAX_COMMENT_COLUMN = 72


def format_text_equation(
    quantity: str, display: FormulaDisplay, min_digits: int = DEFAULT_DIGITS
) -> str:
    """Return ``quantity = ...`` with a term a line, and its variance fraction as a comment."""
    if not _has_several_terms(display):
        return f"{quantity} = {display.format_formula(readable, min_digits)}"
    lines = display.format_lines(readable, min_digits)
    texts = [f"  {line.operator} {line.text}" for line in lines]
    texts[0] = quantity + texts[0][1:]
    width = min(max(map(len, texts)), _MAX_COMMENT_COLUMN)
    comments = _format_comments(lines, " of the variance")
    return "\n".join(
        f"{text:{width}}  # {comment}" if comment else text
        for text, comment in zip(texts, comments, strict=True)
    )


def format_latex_equations(
    quantities: Sequence[str], displays: Sequence[FormulaDisplay], definitions: Mapping[str, str]
) -> str:
    """Return the same for several outputs, as one ``aligned`` environment."""
    rows = []
    for quantity, display in zip(quantities, displays, strict=True):
        left_side = format_latex_text(quantity)
        printer = partial(to_latex, names=[display.names[j] for j in display.tree.features])
        if not _has_several_terms(display):
            rows.append(f"{left_side} &= {display.format_formula(printer, DEFAULT_DIGITS)}")
            continue
        lines = display.format_lines(printer)
        comments = _format_comments(lines, r"\text{ of the variance}")
        for line, comment in zip(lines, comments, strict=True):
            row = f"{left_side} &= " if line.operator == "=" else rf"&\quad {line.operator} "
            annotation = r" && \scriptstyle " + comment.replace("%", r"\%")
            rows.append(row + line.text + annotation * bool(comment))
    rows += [f"&{format_latex_text(line)}" for line in format_definitions(definitions)]
    return r"\begin{aligned}" + r" \\ ".join(rows) + r"\end{aligned}"


def format_definitions(definitions: Mapping[str, str]) -> list[str]:
    """Return a line for each encoded feature, to follow an equation."""
    return [f"where {format_name(name)} is {text}" for name, text in definitions.items()]


def format_percentage(fraction: float) -> str:
    """Format ``fraction``, without rounding a value between 0 and 1 to 0% or 100%."""
    if 0 < fraction < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= fraction < 1 else f"{fraction:.0%}"


def _has_several_terms(display: FormulaDisplay) -> bool:
    return sum(bool(term.tree.features) for term in display.terms) > 1


def _format_comments(lines: list[Line], first_suffix: str) -> list[str]:
    """Return each line's variance fraction, or an empty string if it has none."""
    comments: list[str] = []
    for term in (line.term for line in lines):
        suffix = "" if any(comments) else first_suffix
        has_fraction = term.tree.features and not math.isnan(term.variance_fraction)
        comments.append(format_percentage(term.variance_fraction) + suffix if has_fraction else "")
    return comments
