"""Primitives as records. A file lists each one once, and its edges refer to the list."""

from collections.abc import Iterable, Sequence
from functools import partial
from random import Random
from typing import Self

from deap_kst.files.documents import ModelFileError, check_index
from deap_kst.files.schema import PrimitiveRecord
from deap_kst.primitives import Primitive
from deap_kst.primitives.library import BUILT_IN

MAX_PRIMITIVES = 200
_DRAW_COUNT = 20


class PrimitiveTable:
    """The primitives of one file, by index."""

    def __init__(self, primitives: Iterable[Primitive] = ()) -> None:
        self._primitives = list(primitives)

    def add_primitive(self, primitive: Primitive) -> int:
        """Return the index of ``primitive``, appending it if it is new."""
        if primitive not in self._primitives:
            self._primitives.append(primitive)
        return self._primitives.index(primitive)

    def get_primitive(self, index: int) -> Primitive:
        """Return the primitive at ``index``, or raise ``ValueError``."""
        return self._primitives[check_index("primitive", index, len(self._primitives))]

    def to_records(self) -> list[PrimitiveRecord]:
        _check_count(len(self._primitives))
        return [_encode_primitive(primitive) for primitive in self._primitives]

    @classmethod
    def from_records(cls, records: list[PrimitiveRecord], supplied: Iterable[Primitive]) -> Self:
        """Rebuild the table, preferring ``supplied`` and built-in primitives to new ones."""
        _check_count(len(records))
        known = [*supplied, *BUILT_IN.values()]
        return cls(_decode_primitive(record, known) for record in records)


def _check_count(count: int) -> None:
    if count > MAX_PRIMITIVES:
        raise ModelFileError(f"A model file may have {MAX_PRIMITIVES} primitives, not {count:,}.")


def _encode_primitive(primitive: Primitive) -> PrimitiveRecord:
    record = PrimitiveRecord(primitive.name, primitive.formula, float(primitive.cost))
    if primitive.init is not None and primitive not in BUILT_IN.values():
        # An initialiser is code, so the file stores a sample of its results.
        rng = Random(0)
        record.draws = [list(primitive.draw(rng)) for _ in range(_DRAW_COUNT)]
    return record


def _decode_primitive(record: PrimitiveRecord, known: Sequence[Primitive]) -> Primitive:
    for primitive in known:
        if (primitive.name, primitive.formula) == (record.name, record.formula):
            return primitive
    if record.formula is None:
        raise ModelFileError(
            f"The primitive {record.name!r:.80} is a Python function, which a model file does not "
            "hold. Pass it in: deap_kst.load(path, primitives=[...])."
        )
    init = partial(_choose_draw, record.draws) if record.draws else None
    return Primitive(record.name, record.formula, record.cost, init)


def _choose_draw(draws: list[list[float]], rng: Random) -> list[float]:
    return rng.choice(draws)
