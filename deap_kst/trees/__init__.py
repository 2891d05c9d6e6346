"""KST trees, their algebra, and their conversion to and from other representations."""

from deap_kst.trees.edges import PRODUCT, SUM, Edge, Node
from deap_kst.trees.tree import KSTTree

__all__ = ["PRODUCT", "SUM", "Edge", "KSTTree", "Node"]
