"""The probabilistic grammar of the subtrees that ``mutGraft`` inserts."""

from collections.abc import Iterator
from enum import IntEnum, auto
from functools import lru_cache, partial

import numpy as np

from deap_kst.gp.candidates.guide import Guide
from deap_kst.kernel import compilation, successive_halving
from deap_kst.primitives import Primitive
from deap_kst.primitives.library import EXP, PIECEWISE, POWER, SIN
from deap_kst.trees import Edge
from deap_kst.trees.algebra import normalise
from deap_kst.trees.edges import EXPONENT, WEIGHT, constant, plain, product_of, sum_of
from deap_kst.trees.program import FIRST_NUMBER, PARENT, Program

# The resolution of the table from which the kernel samples a symbol's rules.
_SAMPLING_TABLE_SIZE = 1024


class Symbol(IntEnum):
    """The grammar's symbols. ``ADD``, ``MULTIPLY``, ``REPLACE`` and ``WRAP`` are start symbols."""

    # References to the parent: the subtree at the site, its input, and any subtree.
    HOLE = successive_halving.HOLE
    INNER = successive_halving.INNER
    SUBTREE = successive_halving.PART
    ADD = successive_halving.FIRST_SYMBOL
    MULTIPLY = auto()
    REPLACE = auto()
    WRAP = auto()
    FACTOR = auto()
    TERM = auto()
    BASE = auto()
    ATOM = auto()
    FUNCTION = auto()
    ARGUMENT = auto()
    FEATURE = auto()
    POWER_LAW = auto()
    LINEAR = auto()


# A symbol, the rule's weight among the symbol's rules, and its expansion. Free edge weights start
# at a random multiple of the rule's; those of the inserted top-level terms are then fitted.
Rule = tuple[Symbol, float, Edge]


class Grammar:
    """The production rules that ``guide.limits`` allows, as tables for the compiled kernel."""

    def __init__(self, guide: Guide) -> None:
        limits, self.n_features = guide.limits, guide.data.X.shape[1]
        rules = [*_list_structure_rules(self.n_features), *_generate_feature_rules(guide)]
        # Scans locate breakpoints, so piecewise primitives need rules only if there are no others.
        smooth = [primitive for primitive in limits.pset if primitive not in PIECEWISE]
        for primitive in smooth or limits.pset:
            rules += _generate_primitive_rules(primitive, guide)
        rules = [rule for rule in rules if limits.allows(rule[2])]
        # The kernel substitutes a rule's source into the edge that refers to the symbol.
        bodies = [edge if edge == plain(edge.source) else sum_of(edge) for *_, edge in rules]
        self.program = Program(sum_of(*bodies))
        self._edge_table, self._is_free = _build_edge_table(self.program)
        self._sampling_table = _build_sampling_table(rules, self.program)
        self._last_tables: tuple[Program, tuple] | None = None

    def stock(self, program: Program) -> tuple:
        """Return the kernel's tables for the edges of ``program`` followed by the rules."""
        # Consecutive children often have the same parent.
        if self._last_tables is None or self._last_tables[0] is not program:
            tree_table, is_free = _build_edge_table(program)
            table = np.concatenate([tree_table, self._edge_table])
            table[len(tree_table) :, FIRST_NUMBER] += len(is_free)
            numbers = np.concatenate([program.numbers, self.program.numbers])
            is_free = np.concatenate([is_free, self._is_free])
            tables = table, numbers, is_free, self._sampling_table, self.n_features
            self._last_tables = program, tables
        return self._last_tables[1]


def _create_references(n_features: int, *symbols: Symbol) -> Iterator[Edge]:
    return (plain(n_features + symbol) for symbol in symbols)


@lru_cache(8)
def _list_structure_rules(n_features: int) -> list[Rule]:
    return list(_generate_structure_rules(n_features))


def _generate_structure_rules(n_features: int) -> Iterator[Rule]:
    S, one, c = Symbol, constant(1.0, pinned=True), constant(1.0)
    refer = partial(_create_references, n_features)
    u, subtree, x, power_law, linear = refer(S.HOLE, S.SUBTREE, S.FEATURE, S.POWER_LAW, S.LINEAR)
    factor, term, base, atom, function = refer(S.FACTOR, S.TERM, S.BASE, S.ATOM, S.FUNCTION)
    pair = sum_of(x, _free_weight(x))

    yield S.ADD, 1, sum_of(u, c)
    yield S.ADD, 6, sum_of(u, _free_weight(term))
    yield S.ADD, 3, sum_of(u, _free_weight(term), c)
    yield S.MULTIPLY, 8, sum_of(_free_weight(product_of(u, factor)))
    yield S.MULTIPLY, 1, sum_of(_free_weight(product_of(u, factor)), c)
    yield S.REPLACE, 5, sum_of(_free_weight(term))
    yield S.REPLACE, 3, sum_of(_free_weight(term), c)
    yield S.REPLACE, 2, sum_of(_free_weight(factor))
    yield S.REPLACE, 1, sum_of(_free_weight(term), _free_weight(term))

    yield S.FACTOR, 2, atom
    yield S.FACTOR, 2, power_law
    yield S.FACTOR, 3, sum_of(one, _free_weight(term, 0.0))
    for exponent, weight in (-1.0, 3), (-0.5, 1), (0.5, 1), (2.0, 1), (-2.0, 0.5):
        binomial = sum_of(one, _free_weight(term, 0.2))
        yield S.FACTOR, weight, _raise_to_power(binomial, exponent, exponent == -1)
    yield S.FACTOR, 6, function
    yield S.FACTOR, 1, _raise_to_power(function, 2.0)
    yield S.FACTOR, 1, _raise_to_power(function, -1.0)
    yield S.FACTOR, 1, _raise_to_power(function, 0.0, pinned=False)

    yield S.TERM, 6, base
    yield S.TERM, 1.5, linear
    yield S.TERM, 3, function
    yield S.TERM, 2, product_of(base, function)
    yield S.TERM, 1, product_of(power_law, function)
    yield S.TERM, 0.5, _raise_to_power(pair, 2.0)

    yield S.ARGUMENT, 4, x
    yield S.ARGUMENT, 2.5, linear
    yield S.ARGUMENT, 5, base
    yield S.ARGUMENT, 1.5, pair
    yield S.ARGUMENT, 1.5, product_of(x, x)
    yield S.ARGUMENT, 0.5, product_of(x, _raise_to_power(x, -1.0))

    yield S.BASE, 8, atom
    yield S.BASE, 4, product_of(atom, atom)
    yield S.BASE, 1, product_of(atom, atom, atom)
    yield S.BASE, 3, product_of(atom, power_law)
    yield S.BASE, 2, product_of(atom, atom, power_law)
    yield S.BASE, 1, product_of(atom, pair)

    yield S.ATOM, 10, x
    for exponent, weight in (-1.0, 4), (2.0, 2), (-2.0, 0.5):
        yield S.ATOM, weight, _raise_to_power(x, exponent)
    yield S.ATOM, 1, _raise_to_power(x, 0.5, pinned=False)
    yield S.ATOM, 1.5, subtree

    # For when no feature is positive, or there are no powers.
    yield S.POWER_LAW, 1e-9, x


def _generate_primitive_rules(primitive: Primitive, guide: Guide) -> Iterator[Rule]:
    config, c, symbols = guide.config, constant(1.0), (Symbol.ARGUMENT, Symbol.HOLE, Symbol.INNER)
    operands = list(_create_references(guide.data.X.shape[1], *symbols))
    # Each form's weight, scale and shift. A shift inside exp is redundant with the weight.
    forms = [(1.0, 1.0, []), *[(1.0, 1.0, [c])] * (primitive is not EXP)]
    forms += [(1.5, 5.0, [c])] * (primitive is SIN)
    is_slow = primitive.formula is None
    total = (
        config.graft_callback_weight if is_slow else config.prior.compute_primitive_odds(primitive)
    )
    draw_count = config.graft_parameter_draws if primitive.parameters else 1
    draw_weight = total / draw_count
    for params in [primitive.draw(guide.rng) for _ in range(draw_count)]:
        for weight, scale, shift in forms:
            sources = (sum_of(_free_weight(each, scale), *shift).source for each in operands)
            function, *wrapped = (Edge(primitive, each, 1.0, params, WEIGHT) for each in sources)
            yield Symbol.FUNCTION, draw_weight * weight, function
            for edge in wrapped:
                yield Symbol.WRAP, draw_weight * weight, sum_of(_free_weight(edge))
                yield Symbol.WRAP, draw_weight * weight / 2, sum_of(_free_weight(edge), c)


def _generate_feature_rules(guide: Guide) -> Iterator[Rule]:
    for j in guide.features:
        yield Symbol.FEATURE, 1, plain(j)
    count = min(len(guide.features), guide.config.max_term_features)
    terms = [_free_weight(plain(j), count**-0.5) for j in guide.rng.sample(guide.features, count)]
    yield Symbol.LINEAR, 1, sum_of(*terms)
    if guide.positive_features:
        yield Symbol.POWER_LAW, 1, normalise(guide.power_law())


def _build_sampling_table(rules: list[Rule], program: Program) -> np.ndarray:
    """Return, for each symbol, its rules' edge indices repeated in proportion to their weights."""
    table = np.zeros((len(Symbol), _SAMPLING_TABLE_SIZE), np.int64)
    rows = np.flatnonzero(program.links[:, PARENT] == 0)
    symbols, weights = np.array([rule[:2] for rule in rules]).T
    midpoints = np.arange(_SAMPLING_TABLE_SIZE) + 0.5
    for symbol in {rule[0] for rule in rules}:
        is_own = symbols == int(symbol)
        totals = weights[is_own].cumsum()
        quantiles = midpoints * totals[-1] / _SAMPLING_TABLE_SIZE
        table[symbol] = rows[is_own][totals.searchsorted(quantiles)]
    return table


def _free_weight(edge: Edge, weight: float = 1.0) -> Edge:
    return edge.weighted(weight)


def _raise_to_power(base: Edge, exponent: float, pinned: bool = True) -> Edge:
    """Raise the source of a plain edge, with no intermediate node, which is faster."""
    return Edge(POWER, base.source, 1.0, (exponent,), WEIGHT | EXPONENT * pinned)


def _build_edge_table(program: Program) -> tuple[np.ndarray, np.ndarray]:
    """Return the program's rows of the edge table, and a mask of its free coefficients."""
    is_free = np.zeros(len(program.numbers), bool)
    is_free[program.free] = True
    costs = [_estimate_cost(edge) for edge in program.edges]
    routines = compilation.get_routine_addresses(program)
    return np.column_stack([program.links, program.sizes, routines, costs]), is_free


def _estimate_cost(edge: Edge) -> int:
    """Return the approximate complexity of an edge. Pruning removes most powers of 0."""
    if edge.primitive is POWER and edge.params[0] == 0:
        return 1
    return round(edge.primitive.cost) + (not edge.children) + 2 * (not edge.pinned & WEIGHT)
