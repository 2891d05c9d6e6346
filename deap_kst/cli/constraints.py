"""The options of ``deap-kst fit`` that constrain its formulas."""

from collections.abc import Callable
from typing import Any

import click

_SIGNS = {"1": 1, "+1": 1, "increasing": 1, "-1": -1, "decreasing": -1, "0": 0}


def _parse_bounds(_context: Any, _option: Any, text: str | None) -> tuple[float | None, ...] | None:
    if text is None:
        return None
    try:
        low, high = (float(end) if end.strip() else None for end in text.split(":"))
    except ValueError:
        raise click.BadParameter(f"{text!r} must be LOW:HIGH, such as 0:1 or 0: or -4:4.") from None
    return low, high


def _parse_assignments(_context: Any, option: Any, texts: tuple[str, ...]) -> dict[str, str] | None:
    values: dict[str, str] = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.rpartition("="))
        if not name:
            raise click.BadParameter(f"{text!r} must be {option.metavar}.")
        if name in values:
            raise click.BadParameter(f"the column {name!r} is given twice.")
        values[name] = value
    return values or None


def _parse_signs(context: Any, option: Any, texts: tuple[str, ...]) -> dict[str, int] | None:
    words = _parse_assignments(context, option, texts) or {}
    if unknown := [word for word in words.values() if word not in _SIGNS]:
        raise click.BadParameter(f"{unknown[0]!r} must be 1, -1, increasing or decreasing.")
    return {name: _SIGNS[word] for name, word in words.items()} or None


_OPTIONS = (
    click.option("--max-nesting", type=int, help="The maximum depth of function calls."),
    click.option(
        "--max-interaction-order", type=int, help="The maximum count of features in one term."
    ),
    click.option("--max-constants", type=int, help="The maximum count of fitted constants."),
    click.option(
        "--exponent-range", metavar="LOW:HIGH", callback=_parse_bounds, help="Bounds on exponents."
    ),
    click.option(
        "--monotonic",
        metavar="NAME=SIGN",
        multiple=True,
        callback=_parse_signs,
        help="A column in which the formula never decreases (1) or never increases (-1).",
    ),
    click.option(
        "--output-range",
        metavar="LOW:HIGH",
        callback=_parse_bounds,
        help="Bounds on predictions within the training ranges. 0: has no upper bound.",
    ),
    click.option(
        "--unit",
        "units",
        metavar="NAME=UNIT",
        multiple=True,
        callback=_parse_assignments,
        help="A column's unit, such as v=m/s. Other columns are dimensionless.",
    ),
    click.option("--target-unit", metavar="UNIT", help="The target's unit; 1 is dimensionless."),
    click.option(
        "--dimensional-constants", is_flag=True, help="Let constants have units, and list them."
    ),
)


def add_constraint_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add an option for each of the estimator's constraint parameters."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
