"""Constants that occupy several of a tree's numbers."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from deap_kst.trees.tree import KSTTree

# Lists of indices in ``tree.numbers``. The numbers of one list share a value.
Ties = Iterable[Sequence[int]]


class NamedConstants(NamedTuple):
    """The user's names for a tree's constants.

    :ivar indices: for each name, the indices in ``tree.numbers`` that hold its value.
    :ivar formula: the text in which the names occur, if they name all of the tree's constants.
    """

    indices: dict[str, list[int]]
    formula: str | None = None


def group_free_numbers(tree: KSTTree, ties: Ties = ()) -> list[list[int]]:
    """Return the indices of each constant: those of ``ties``, then each other free number's."""
    groups = [list(group) for group in ties]
    tied = {index for group in groups for index in group}
    return groups + [[index] for index in tree.program.free.tolist() if index not in tied]


def build_tie_matrix(tree: KSTTree, groups: Sequence[Sequence[int]]) -> np.ndarray:
    """Return the derivative of each free number, a row each, by each group's value."""
    matrix = np.zeros((len(tree.numbers), len(groups)))
    for column, group in enumerate(groups):
        matrix[list(group), column] = 1.0
    return matrix[tree.program.free]
