"""Read and write documents: the header, the size limit, migration and validation."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from deap_kst.atomic import FilePath, write_atomically
from deap_kst.files import version_1
from deap_kst.files.schema import CheckpointDocument, Count, ModelDocument

VERSION = 2
MAX_BYTES = 100 * 10**6

_KINDS = {ModelDocument: "model", CheckpointDocument: "checkpoint"}
# The function at key n converts a document of version n to version n + 1.
_MIGRATIONS = {1: version_1.migrate_document}

Document = TypeVar("Document", ModelDocument, CheckpointDocument)


class ModelFileError(ValueError):
    """A saved model or a checkpoint cannot be used. The message names the cause."""


class _Header(msgspec.Struct):
    version: Count


def write_document(path: FilePath, document: ModelDocument | CheckpointDocument) -> None:
    """Write ``document`` atomically as JSON, one top-level field a line."""
    kind = _KINDS[type(document)]
    fields = {"format": f"deap-kst {kind}", "version": VERSION, **msgspec.to_builtins(document)}
    # msgspec's encoder would write NaN as null, and produce a file that cannot be loaded.
    lines = [f'"{key}": {json.dumps(value, allow_nan=False)}' for key, value in fields.items()]
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    if len(text) > MAX_BYTES:
        raise ModelFileError(f"The {kind} is over the limit of {MAX_BYTES / 1e6:g} MB.")
    write_atomically(path, text)


def read_document(path: FilePath, schema: type[Document]) -> Document:
    """Return the file's content, migrated to ``VERSION`` and validated against ``schema``."""
    kind = _KINDS[schema]
    fields = _read_json_object(path, kind)
    with report_damage(path):
        version = msgspec.convert(fields, _Header).version
        if version > VERSION:
            raise ModelFileError(
                f"{path} has format version {version}, and this release reads up to {VERSION}. "
                "Upgrade deap-kst."
            )
        del fields["format"], fields["version"]
        for source_version in range(version, VERSION):
            fields = _MIGRATIONS[source_version](fields, kind)
        return msgspec.convert(fields, schema)


@contextmanager
def report_damage(path: FilePath) -> Iterator[None]:
    """Turn an error from decoding the content of ``path`` into a ``ModelFileError``."""
    try:
        yield
    except ModelFileError:
        raise
    except (msgspec.ValidationError, ValueError, OverflowError, RecursionError) as error:
        raise ModelFileError(f"{path} is damaged: {error}") from None


def check_index(name: str, index: int, count: int) -> int:
    """Return ``index``, or raise ``ValueError`` unless it is below ``count``."""
    if index >= count:
        raise ValueError(f"{name!r} is {index}, outside 0 to {count - 1}")
    return index


def _read_json_object(path: FilePath, kind: str) -> dict[str, Any]:
    with Path(path).open("rb") as stream:
        data = stream.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise ModelFileError(f"{path} is over the limit of {MAX_BYTES / 1e6:g} MB for a {kind}.")
    try:
        fields = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise ModelFileError(f"{path} is damaged, or is not a deap-kst {kind}: {error}") from None
    if not isinstance(fields, dict) or fields.get("format") != f"deap-kst {kind}":
        raise ModelFileError(f"{path} is not a deap-kst {kind}.")
    return fields
