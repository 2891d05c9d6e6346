"""Shorten products by moving powers of features into or out of the sums that they contain."""

from collections.abc import Container, Iterator

from deap_kst.primitives.library import IDENTITY
from deap_kst.trees.algebra import get_operands, is_node, normalise, split_power
from deap_kst.trees.edges import PRODUCT, SUM, Edge, power, product_of, sum_of, transform
from deap_kst.trees.program import Program


def shorten_products(root: Edge, features: Container[int]) -> Edge:
    """Return a normal-form edge with forms such as ``a*b/(a + c)`` for ``b/(1 + c/a)``.

    :param features: those that may move. One that moves through a root must be positive.
    """

    def shorten_product(edge: Edge) -> Edge:
        while is_node(edge, PRODUCT):
            forms = [edge, *_generate_refactorings(edge, features)]
            if (best := min(forms, key=lambda form: Program(form).complexity)) is edge:
                break
            edge = best
        return edge

    return transform(root, shorten_product)


def _generate_refactorings(product: Edge, features: Container[int]) -> Iterator[Edge]:
    factors = product.children
    for index, factor in enumerate(factors):
        base, exponent, is_pinned = split_power(factor)
        if not (is_pinned and is_node(base, SUM)):
            continue
        others = factors[:index] + factors[index + 1 :]
        inside = [each for term in base.children for each in get_operands(term, PRODUCT)]
        shifts = [(each, -1.0) for each in inside] + [(each, 1 / exponent) for each in others]
        for each, multiplier in dict.fromkeys(shifts):
            variable, degree, is_exact = split_power(each)
            is_feature = variable.primitive is IDENTITY and not variable.children
            if is_feature and is_exact and variable.source in features:
                shift = degree * multiplier
                terms = [product_of(term, power(variable, shift)) for term in base.children]
                if _share_factor(terms):
                    continue  # a*(1 + b) is easier to read than a + a*b
                moved = power(sum_of(*terms), exponent), power(variable, -shift * exponent)
                yield normalise(product.with_children([*others, *moved]))


def _share_factor(terms: list[Edge]) -> bool:
    first, *others = (get_operands(normalise(term), PRODUCT) for term in terms)
    return any(all(factor in factors for factors in others) for factor in first)
