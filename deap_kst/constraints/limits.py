"""Limits on the trees that a search may keep."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from deap_kst.constraints.readability import has_readable_structure
from deap_kst.primitives import PrimitiveSet
from deap_kst.primitives.library import CONSTANT, IDENTITY, POWER
from deap_kst.trees import PRODUCT, Edge, KSTTree, Node
from deap_kst.trees.edges import EXPONENT, constant

Predicate = Callable[[KSTTree], bool]


@dataclass(frozen=True)
class Limits:
    """A toolbox's ``feasible``: a predicate that returns whether a tree is within the limits.

    :param pset: the allowed primitives, in addition to the constant and the identity.
    :param max_complexity: the maximum of ``tree.complexity``.
    :param max_depth: the maximum count of edge layers; the paper's trees have 2. An affine map
        of a single feature does not count as a layer.
    :param products: whether nodes may multiply.
    :param focus: the features from which operators build subtrees; by default all.
    :param units: for scaled data, the factor that restores each feature's original scale, as
        ``sin(x)`` needs; by default 1. Physical units belong to ``DimensionConstraint``.
    :param target_unit: the same factor for the target.
    :param constraints: further predicates on a tree, such as a ``StructureConstraint``, a
        ``ShapeConstraint`` or a ``DimensionConstraint``.
    :param max_interaction_order: the maximum count of features in one term of the root's sum.
    :param restore_units: for scaled data, converts a tree to the user's units.
    """

    pset: PrimitiveSet
    max_complexity: float = 280
    max_depth: int = 10
    products: bool = True
    focus: Sequence[int] = ()
    units: Sequence[float] = ()
    target_unit: float = 1.0
    constraints: Sequence[Predicate] = ()
    max_interaction_order: int | None = None
    restore_units: Callable[[KSTTree], KSTTree] | None = None

    def features(self, X: np.ndarray) -> list[int]:
        """Return the indices in ``focus`` whose column of ``X`` varies, or else ``[0]``."""
        features = np.array(self.focus or range(X.shape[1]))
        return features[np.ptp(X[:, features], axis=0) > 0].tolist() or [0]

    @property
    def powers(self) -> bool:
        """Whether edges may raise to any power."""
        return POWER in self.pset.primitives

    def __call__(self, tree: KSTTree) -> bool:
        program = tree.program
        if program.complexity > self.max_complexity:
            return False
        if (order := self.max_interaction_order) and any(
            len(term.features) > order for term in program.edges[0].children
        ):
            return False
        is_allowed = self.allows(program.edges[0]) and self._is_within_max_depth(tree)
        return is_allowed and (not self.constraints or self.satisfies_constraints(tree))

    def is_readable(self, tree: KSTTree) -> bool:
        """Whether a tree is readable in the user's units, where scales and shifts add nodes."""
        if not has_readable_structure(tree):
            return False
        return not self.restore_units or has_readable_structure(self.restore_units(tree))

    def satisfies_constraints(self, tree: KSTTree) -> bool:
        """Whether all ``constraints`` hold. Unlike the other limits, training can violate them."""
        return all(constraint(tree) for constraint in self.constraints)

    def transform_constraints(self, convert: Callable[[KSTTree], KSTTree]) -> "Limits":
        """Return the limits of a search in other variables, whose trees ``convert`` maps back."""
        if not self.constraints:
            return self
        return replace(self, constraints=(_TransformedConstraint(self, convert),))

    def find_feasible_constant(self, value: float) -> KSTTree:
        """Return the constant tree that is nearest to ``value`` within any ``output_range``."""
        for constraint in self.constraints:
            value = float(np.clip(value, *getattr(constraint, "output_range", (value, value))))
        tree = KSTTree([constant(value)])
        # Zero is the only constant that has every physical dimension.
        return tree if self.satisfies_constraints(tree) else KSTTree([constant(0.0, pinned=True)])

    def allows(self, edge: Edge) -> bool:
        """Whether an edge and its descendants contain no forbidden product or power."""
        if self.products and self.powers:
            return True
        return all(map(self._allows_edge, edge.walk()))

    def _is_within_max_depth(self, tree: KSTTree) -> bool:
        limit = self.max_depth
        return tree.height <= limit or max(map(_count_layers, tree.edges)) <= limit

    def _allows_edge(self, edge: Edge) -> bool:
        """Normalising ``x*x`` creates a power, and mutations a product, whatever ``pset`` is."""
        if isinstance(edge.source, Node) and edge.source.op == PRODUCT and not self.products:
            return False
        if edge.primitive is not POWER or self.powers:
            return True
        exponent = float(edge.params[0])
        is_repeated_factor = edge.pinned & EXPONENT and exponent.is_integer() and exponent > 0
        return self.products and bool(is_repeated_factor)


@dataclass(frozen=True)
class _TransformedConstraint:
    limits: Limits
    convert: Callable[[KSTTree], KSTTree]

    def __call__(self, tree: KSTTree) -> bool:
        # Every search starts from a constant. Model selection removes it if it is infeasible.
        return not tree.features or self.limits.satisfies_constraints(self.convert(tree))


def _count_layers(edge: Edge) -> int:
    varying = [child for child in edge.children if child.primitive is not CONSTANT]
    if len(varying) == 1 and varying[0].primitive is IDENTITY and not varying[0].children:
        return 1
    return 1 + max(map(_count_layers, varying), default=0)
