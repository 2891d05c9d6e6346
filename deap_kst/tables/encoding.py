"""The JSON-serialisable record of how a training file's columns became features."""

from typing import Any, TypedDict

from deap_kst.preprocessing.encoding import TableEncoder
from deap_kst.tables.table import TableError


class Encoding(TypedDict):
    columns: list[dict[str, Any]]  # the result of `TableEncoder.to_records`
    target: str
    positions: list[str] | None  # for a file without a header, all its columns in order


def check_encoding(encoding: Any) -> Encoding:
    """Return an encoding that was read back from JSON, or raise `TableError` if it is damaged."""
    build_encoder(encoding)
    return encoding


def build_encoder(encoding: Any) -> TableEncoder:
    """Return the encoder that `encoding` records, or raise `TableError` if it is damaged."""
    reason = "a field is missing or has the wrong type"
    match encoding:
        case {"columns": list(columns), "target": str(target), "positions": positions} if (
            positions is None or (_are_distinct_names(positions) and target in positions)
        ):
            try:
                return TableEncoder.from_records([_add_type(column) for column in columns])
            except ValueError as error:
                reason = str(error)
    raise TableError(f"The model's description of its data columns is damaged: {reason}.")


def _add_type(column: Any) -> Any:
    """Migrate a column of format version 1, which has no `type`."""
    if not isinstance(column, dict):
        return column
    return {"type": "indicators" if "indicators" in column else "numeric"} | column


def _are_distinct_names(names: Any) -> bool:
    return (
        isinstance(names, list)
        and all(isinstance(name, str) for name in names)
        and len(set(names)) == len(names)
    )
