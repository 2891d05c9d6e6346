"""Read and replace the constant terminals of a ``deap.gp.PrimitiveTree``."""

from collections.abc import Iterable, Sequence
from typing import Any

from deap import gp


def is_free_constant(node: gp.Primitive | gp.Terminal) -> bool:
    """Whether ``node`` is an ephemeral or unnamed constant of a type that admits any float."""
    return not node.arity and not isinstance(node.value, str) and issubclass(float, node.ret)


def get_constants(tree: Sequence[Any]) -> list[Any]:
    """Return the values of the free constants, in order."""
    return [node.value for node in tree if is_free_constant(node)]


def set_constants(tree: list[Any], values: Iterable[float]) -> None:
    """Give the free constants these values, in order."""
    indices = (index for index, node in enumerate(tree) if is_free_constant(node))
    for index, value in zip(indices, values, strict=True):
        tree[index] = create_constant(type(tree[index]), tree[index].ret, value)


def create_constant(node_class: type, return_type: type, value: float) -> gp.Terminal:
    """Return a new constant node. Clones of a tree share its nodes, so none may be modified."""
    if not isinstance(node_class, gp.MetaEphemeral):
        return gp.Terminal(value, False, return_type)
    # The constructor would draw a random number.
    node = object.__new__(node_class)
    node.value = value
    return node
