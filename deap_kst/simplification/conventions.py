"""Write a short formula's denominators as scientists do, without changing its function."""

from deap_kst.constraints.readability import is_function
from deap_kst.primitives.library import CONSTANT, POWER
from deap_kst.trees import SUM, Edge, KSTTree, Node
from deap_kst.trees.algebra import normalise_terms
from deap_kst.trees.edges import EXPONENT, WEIGHT, constant, product_of, sum_of, transform


def write_conventionally(tree: KSTTree) -> KSTTree:
    """Return the tree with each saturation in the form whose constants have a meaning.

    ``a/(b + 1/x)`` becomes ``V*x/(K + x)``, and ``a/(b + exp(-k*x))`` becomes
    ``V/(1 + c*exp(-k*x))``. ``V`` is then the limit, and ``K`` the half-saturation point.
    """
    edges = normalise_terms(transform(tree.root, _rewrite_denominator))
    rewritten = KSTTree(edges)
    return rewritten if len(rewritten.program.free) <= len(tree.program.free) else tree


def _rewrite_denominator(edge: Edge) -> Edge:
    is_reciprocal = edge.primitive is POWER and edge.params[0] == -1 and edge.pinned & EXPONENT
    if not (is_reciprocal and isinstance(edge.source, Node) and edge.source.op == SUM):
        return edge
    terms = sorted(edge.children, key=lambda child: child.primitive is not CONSTANT)
    if [term.primitive is CONSTANT for term in terms] != [True, False] or not terms[0].weight:
        return edge
    offset, term = terms
    is_exact = bool(offset.pinned & term.pinned & WEIGHT)
    ratio, scaled = term.weight / offset.weight, edge.scaled(1 / offset.weight, is_exact)
    if (
        term.primitive is POWER
        and term.params[0] < 0
        and term.pinned & EXPONENT
        and not term.children
    ):
        power = term._replace(params=(-term.params[0],)).weighted(1.0, pinned=True)
        return product_of(
            power, scaled._replace(source=sum_of(power, constant(ratio, is_exact)).source)
        )
    if is_function(term.primitive):
        return scaled.with_children([constant(1.0, pinned=True), term.weighted(ratio, is_exact)])
    return edge
