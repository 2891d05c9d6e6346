"""The strings that mark a missing value."""

MISSING_MARKERS = frozenset(
    {"", "?", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
)
# These are missing values in a numeric column, but may be categories in a text column.
_MISSING_NUMBER_MARKERS = {marker.casefold() for marker in MISSING_MARKERS} | {
    *("-", "--", "–", "—", ".", "none", "missing", "inf", "+inf", "-inf", "infinity", "-infinity")
}


def is_missing_number(text: str) -> bool:
    """Return whether `text` marks a missing value in a numeric column."""
    return text.strip().casefold() in _MISSING_NUMBER_MARKERS
