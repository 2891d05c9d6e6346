"""Trees as records."""

from deap_kst.files.documents import ModelFileError, check_index
from deap_kst.files.primitives import PrimitiveTable
from deap_kst.files.schema import EdgeRecord
from deap_kst.primitives import Primitive
from deap_kst.primitives.library import POWER
from deap_kst.trees import PRODUCT, SUM, Edge, KSTTree, Node
from deap_kst.trees.edges import WEIGHT

# Above any estimator's max_depth, and well within Python's recursion limit.
MAX_HEIGHT = 64
# SymPy evaluates exact powers however long that takes, so larger exponents load as floats.
_MAX_EXACT_POWER = 1_000


def encode_tree(tree: KSTTree, primitives: PrimitiveTable) -> list[EdgeRecord]:
    """Return the root's edges as nested records."""

    def encode_edge(edge: Edge) -> EdgeRecord:
        numbers = [float(value) for value in (edge.weight, *edge.params)]
        record = EdgeRecord(primitives.add_primitive(edge.primitive), numbers, int(edge.pinned))
        if not isinstance(edge.source, Node):
            record.feature = int(edge.source)
        elif edge.source.op == SUM:
            record.sum = [*map(encode_edge, edge.children)]
        else:
            record.product = [*map(encode_edge, edge.children)]
        return record

    return [encode_edge(edge) for edge in tree.edges]


def decode_tree(
    records: list[EdgeRecord], primitives: PrimitiveTable, feature_count: int
) -> KSTTree:
    """Return the tree that ``encode_tree`` described, or raise ``ValueError``."""

    def decode_edges(records: list[EdgeRecord], height: int, power: float) -> tuple[Edge, ...]:
        if height > MAX_HEIGHT:
            raise ModelFileError(f"A tree in the file is over the limit of {MAX_HEIGHT} layers.")
        if not records:
            raise ValueError("a node has no edges")
        return tuple(decode_edge(record, height, power) for record in records)

    def decode_edge(record: EdgeRecord, height: int, power: float) -> Edge:
        primitive = primitives.get_primitive(record.primitive)
        numbers, pinned = record.numbers, record.pinned
        if len(numbers) != 1 + len(primitive.parameters):
            raise ValueError(f"an edge of {primitive.name!r:.80} has {len(numbers)} numbers")
        for index in _find_exponent_indices(primitive) if pinned > WEIGHT else ():
            if pinned >> index & 1:
                power *= max(abs(numbers[index]), 1)
                pinned ^= (power > _MAX_EXACT_POWER) << index
        source: int | Node
        match record.feature, record.sum, record.product:
            case int(feature), None, None:
                source = check_index("feature", feature, feature_count)
            case None, list(terms), None:
                source = Node(SUM, decode_edges(terms, height + 1, power))
            case None, None, list(factors):
                source = Node(PRODUCT, decode_edges(factors, height + 1, power))
            case _:
                raise ValueError("an edge needs exactly one of 'feature', 'sum' and 'product'")
        return Edge(primitive, source, numbers[0], tuple(numbers[1:]), pinned)

    return KSTTree(decode_edges(records, 1, 1.0))


def _find_exponent_indices(primitive: Primitive) -> list[int]:
    """Return the indices, among an edge's numbers, of those that occur in an exponent."""
    if primitive is POWER:
        return [1]  # the usual case, which then needs no import of SymPy
    from sympy import Pow

    exponents = [power.exp for power in primitive.expression.atoms(Pow)]
    return [i for i, p in enumerate(primitive.symbols, 1) if any(e.has(p) for e in exponents)]
