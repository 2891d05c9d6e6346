"""Whether a person can read a formula.

A formula is readable if its exponents lie within ±4 and it either has at most 25 SymPy nodes, or
is a sum of at most 15 terms, each of at most 25 nodes, with no function inside another.
"""

from functools import cache

import sympy

from deap_kst.primitives import Primitive
from deap_kst.primitives.library import CONSTANT, IDENTITY, POWER
from deap_kst.trees import PRODUCT, Edge, KSTTree, Node
from deap_kst.trees.symbolic import count_nodes

MAX_EXPONENT, MAX_TERM_NODES, MAX_TERMS = 4, 25, 15
_FUNCTIONS = sympy.Function, sympy.Max, sympy.Min


def is_readable(formula: sympy.Expr) -> bool:
    """Whether a SymPy expression is readable."""
    exponents = (power.exp for power in formula.atoms(sympy.Pow) if power.exp.is_Number)
    if any(abs(exponent) > MAX_EXPONENT for exponent in exponents):
        return False
    if count_nodes(formula) <= MAX_TERM_NODES:
        return True
    terms = sympy.Add.make_args(formula)
    return (
        len(terms) <= MAX_TERMS
        and all(count_nodes(term) <= MAX_TERM_NODES for term in terms)
        and not any(
            each.has(*_FUNCTIONS) for call in formula.atoms(*_FUNCTIONS) for each in call.args
        )
    )


def has_readable_structure(tree: KSTTree) -> bool:
    """Predict ``is_readable(tree.sympy())`` from the edges, without building the expression."""
    terms = tree.program.edges[0].children
    if len(terms) > MAX_TERMS:
        return False
    numbers = tree.numbers.tolist()
    for edge, first in zip(tree.program.edges, tree.program.links[:, 2].tolist(), strict=True):
        if edge.primitive is POWER and abs(numbers[first + 1]) > MAX_EXPONENT:
            return False
    sizes, depths = zip(*map(measure_edge, terms), strict=True)
    is_short = sum(sizes) + (len(terms) > 1) <= MAX_TERM_NODES
    return is_short or (max(sizes) <= MAX_TERM_NODES and max(depths) <= 1)


def measure_edge(edge: Edge) -> tuple[int, int]:
    """Return an edge's SymPy nodes, and the depth to which its functions are nested."""
    primitive, source, weight, _, _ = edge
    if primitive is CONSTANT:
        return 1, 0
    size, depth = 1, 0
    if isinstance(source, Node):
        size = int(len(source.edges) > 1)
        for child in source.edges:
            child_size, child_depth = measure_edge(child)
            size, depth = size + child_size, max(depth, child_depth)
    is_product = primitive is IDENTITY and isinstance(source, Node) and source.op == PRODUCT
    if weight != 1 or not edge.pinned & 1:
        size += 1 if is_product else 2
    uses, other_nodes = _count_primitive_nodes(primitive)
    return size * uses + other_nodes, depth + is_function(primitive)


@cache
def is_function(primitive: Primitive) -> bool:
    """Whether a primitive is more than arithmetic and powers."""
    return primitive.expression.has(*_FUNCTIONS)


@cache
def _count_primitive_nodes(primitive: Primitive) -> tuple[int, int]:
    """Return how often a primitive uses its argument, and the number of its other nodes."""
    nodes = list(sympy.preorder_traversal(primitive.expression))
    uses = sum(node.is_Symbol and node not in primitive.symbols for node in nodes)
    return uses, len(nodes) - uses
