"""Parse physical units with Pint, within limits on their length and exponents."""

import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

import numpy as np

MAX_UNIT_LENGTH = 100
MAX_DENOMINATOR = 1_000

_NUMBER = r"\d{1,2}(?:\.\d{1,6})?"
_EXPONENT = re.compile(rf"\*\*\s*(?:-?{_NUMBER}|\(-?{_NUMBER}(?:/[1-9]\d?)?\))(?![\d.]|\s*\*\*)")
# What remains without the exponents: names, the numerator 1, products, quotients and parentheses.
_FACTORS = re.compile(r"(?:(?:[^\W\d]|[°%])\w*+|1(?![\w.])|\*(?!\*)|[\s/()])*+")


class Unit(NamedTuple):
    """The exponents of a unit's symbols, such as ``km``, and those of its base dimensions."""

    symbols: Mapping[str, float]
    dimensions: Mapping[str, float]


@cache
def _load_registry() -> Any:
    # Imported on first use: a fit without units does not need it.
    import pint

    return pint.UnitRegistry()


def parse_unit(text: str) -> Unit:
    """Return the unit that ``text`` names, or raise ``ValueError``. Nothing is evaluated."""
    from pint.util import string_preprocessor

    if len(text) > MAX_UNIT_LENGTH:
        raise ValueError(f"the unit {text[:40]!r}... has more than {MAX_UNIT_LENGTH} characters")
    # Pint would compute a tower of powers, such as m**9**9**9.
    if not _FACTORS.fullmatch(_EXPONENT.sub(" ", string_preprocessor(text))):
        raise ValueError(
            f"the unit {text!r} must be a product or quotient of unit names, with exponents "
            "below 100, such as 'kg*m/s**2'"
        )
    registry = _load_registry()
    try:
        quantity = registry.Quantity(0.0, registry.parse_units(text.strip(), as_delta=False))
        symbols = {registry.get_symbol(name): float(power) for name, power in quantity.unit_items()}
        origins = [
            registry.Quantity(0.0, name).to_base_units() for name, _ in quantity.unit_items()
        ]
    except Exception as error:  # Pint's parser also raises TypeError, AssertionError and others
        raise ValueError(f"the unit {text!r} cannot be parsed: {error}") from None
    if any(origin.magnitude for origin in origins):
        raise ValueError(
            f"the unit {text!r} has an offset or is logarithmic, so its products have no meaning. "
            "Convert the column to a unit such as K, or name a difference such as delta_degC"
        )
    return Unit(symbols, {name: float(power) for name, power in quantity.dimensionality.items()})


def stack_exponents(rows: Sequence[Mapping[str, float]]) -> tuple[list[str], np.ndarray]:
    """Return the names in ``rows``, and a matrix of exponents with a column for each name."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    matrix = np.array([[row.get(name, 0.0) for name in names] for row in rows])
    return names, matrix.reshape(len(rows), len(names))


def round_exponent(exponent: float) -> float:
    """Return the fraction that ``exponent`` equals but for rounding error, if there is one."""
    fraction = float(Fraction(exponent).limit_denominator(MAX_DENOMINATOR))
    return fraction if abs(fraction - exponent) < 1e-9 else float(exponent)


def format_unit(names: Sequence[str], exponents: np.ndarray) -> str:
    """Return a product of powers as text that Pint parses; ``"1"`` if it has no factor."""
    pairs = list(zip(names, map(round_exponent, exponents), strict=True))

    def format_factors(sign: int) -> list[str]:
        powers = [(name, sign * power) for name, power in pairs if sign * power > 0]
        return [name if power == 1 else f"{name}**{power:.6g}" for name, power in powers]

    return "/".join(["*".join(format_factors(1)) or "1", *format_factors(-1)])
