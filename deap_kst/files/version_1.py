"""The migration from format version 1 to version 2.

Version 1 stored a search as its Python objects, by class and attribute name. The names in this
module are those that its files contain. The result is validated against the schema afterwards.
"""

from typing import Any

from deap_kst.tables.encoding import build_encoder

Fields = dict[str, Any]

_MODEL_FIELDS = {"n_features": "feature_count", "search": "runs"}
# For each stored class, its fields that version 2 renames.
_CLASS_FIELDS = {
    "Checkpoint": {"seconds": "elapsed_seconds"},
    "Front": {"candidates": "formulas"},
    "Candidate": {},
    "Run": {"task": "scoring_fingerprint", "rounds": "round_count"},
    "Archipelago": {
        "n_islands": "island_count",
        "scouts": "exploration_islands",
        "rounds": "round_count",
        "evaluations": "evaluation_count",
        "error": "relative_error",
        "length": "best_description_length",
        "improved_at": "last_improvement_round",
    },
    "Island": {
        "n_rows": "row_count",
        "penalty": "complexity_penalty",
        "best": "best_description_length",
        "stalled": "stagnation_cost",
        "is_scout": "is_exploration",
        "focus": "features",
    },
    "Evolution": {"rng_state": "random_state", "best": "front"},
    "Units": {
        "shift": "feature_shifts",
        "scale": "feature_scales",
        "y_shift": "target_shift",
        "y_scale": "target_scale",
    },
}


def migrate_document(fields: Fields, kind: str) -> Fields:
    """Return the version 2 fields of a version 1 ``"model"`` or ``"checkpoint"``."""
    match kind, fields:
        case "model", {"parameters": dict(parameters)}:
            migrated = fields | {
                "parameters": {name: _migrate_parameter(v) for name, v in parameters.items()},
                "search": _migrate_search(fields.get("search") or {"state": []}),
            }
            if (table := migrated.pop("table", None)) is not None:
                migrated["columns"] = build_encoder(table).to_records()
                migrated["table_layout"] = {key: table[key] for key in ("target", "positions")}
            return _rename_fields(migrated, _MODEL_FIELDS)
        case "checkpoint", {"fit": digest, "primitives": primitives, "search": search}:
            if isinstance(checkpoint := _migrate_search(search), dict):
                identity = {"type": "version 1", "digest": digest}
                return checkpoint | {"fit": identity, "primitives": primitives}
    raise ValueError(f"it lacks a field of a version 1 {kind}")


def _migrate_parameter(value: Any) -> Any:
    match value:
        case list():
            return {"type": "list", "items": [_migrate_parameter(item) for item in value]}
        case {"primitive": index}:
            return {"type": "primitive", "index": index}
    return value


def _migrate_search(search: Any) -> Any:
    """Return the state alone: the schema replaces its checksum."""
    if not isinstance(search, dict) or "state" not in search:
        raise ValueError("'search' has no 'state'")
    return _migrate_value(search["state"])


def _migrate_value(value: Any) -> Any:
    match value:
        case list(items) | {"tuple": list(items)} | {"array": list(items)} | {"dict": list(items)}:
            return [_migrate_value(item) for item in items]
        case {"float": "inf"}:
            return None
        case {"tree": tree, "fitness": []}:
            return {"tree": tree}
        case {"class": str(name), "fields": dict(fields)} if name in _CLASS_FIELDS:
            migrated = {key: _migrate_value(item) for key, item in fields.items()}
            return _restructure_object(name, _rename_fields(migrated, _CLASS_FIELDS[name]))
    return value


def _restructure_object(class_name: str, fields: Fields) -> Fields:
    match class_name, fields:
        case "Candidate", {"tree": {"tree": tree}}:
            return fields | {"tree": tree}
        case "Run", {"state": {"units": scaler, **state}}:
            return fields | {"scaler": scaler, "state": state}
        case "Archipelago", _:
            return fields | {"type": "islands"}
        case "Evolution", _:
            return fields | {"type": "smpf"}
        case "Island", {"cautious": is_cautious, **others}:  # the earliest files of version 1
            return others | {"is_exploration": not is_cautious}
    return fields


def _rename_fields(fields: Fields, new_names: dict[str, str]) -> Fields:
    return {new_names.get(name, name): value for name, value in fields.items()}
