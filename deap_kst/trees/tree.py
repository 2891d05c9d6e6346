"""The individual: a Kolmogorov-superposition tree."""

import copy
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from deap_kst.primitives.library import CONSTANT
from deap_kst.trees.edges import SUM, Edge, Node, plain
from deap_kst.trees.outline import generate_outline
from deap_kst.trees.program import Program

if TYPE_CHECKING:
    from sympy import Expr

# Intermediate arrays of this many rows stay in the processor's cache.
_BLOCK_ROWS = 16_384


def split_rows(count: int) -> list[slice]:
    """Split rows into blocks, so that a tree's intermediate arrays do not grow with their count."""
    return [slice(start, start + _BLOCK_ROWS) for start in range(0, count, _BLOCK_ROWS)]


def _check_edges(edges: Iterable[Edge]) -> tuple[Edge, ...]:
    if isinstance(edges, str):
        raise TypeError(
            f"KSTTree takes edges, not text: use deap_kst.parse_tree({edges[:80]!r}) for a formula"
        )
    if isinstance(edges, Edge):
        raise TypeError("KSTTree takes a sequence of edges: use KSTTree([edge]) for a single one")
    edges = tuple(edges)
    for edge in edges:
        if not isinstance(edge, Edge):
            raise TypeError(f"KSTTree takes Edge objects, not {type(edge).__name__}")
    return edges


class KSTTree:
    """The sum of some edges, each a trainable function of a feature or of a node of more edges.

    Edges are immutable and shared between clones: an operator changes a tree by assigning to
    ``edges``. ``len(tree)`` counts all its edges, and ``height`` its layers of edges.

    :ivar sent_by: the ID of the process that pickled this copy, until it is changed or cloned.
    """

    fitness: Any

    def __init__(self, edges: "Iterable[Edge] | KSTTree") -> None:
        self.edges = edges.edges if isinstance(edges, KSTTree) else _check_edges(edges)

    @property
    def edges(self) -> tuple[Edge, ...]:
        """The root's incoming edges."""
        if self._trained is not None:
            # Rebuilt lazily: most offspring are discarded before their edges are read.
            self.edges = self.program.rebuild(self._trained).children
        return self._edges

    @edges.setter
    def edges(self, edges: Iterable[Edge]) -> None:
        self._edges = tuple(edges)
        if not self._edges:
            raise ValueError("a tree needs at least one edge")
        self._program: Program | None = None
        self._trained: np.ndarray | None = None
        self.sent_by: int | None = None

    @property
    def root(self) -> Edge:
        """The whole tree as one edge."""
        return plain(Node(SUM, self.edges))

    @property
    def program(self) -> Program:
        """The flat layout. Its own numbers may predate training: see ``numbers`` and ``index``."""
        if self._program is None:
            self._program = Program(self.root)
        return self._program

    @property
    def numbers(self) -> np.ndarray:
        """Every edge's weight and parameters, in the program's order."""
        return self.program.numbers if self._trained is None else self._trained

    @numbers.setter
    def numbers(self, numbers: np.ndarray) -> None:
        self._program, self._trained = self.program, numbers

    def index(self) -> Program:
        """Return the flat layout with up-to-date edges, for operators to select from."""
        self.edges  # noqa: B018  (the getter applies the trained numbers)
        return self.program

    @property
    def height(self) -> int:
        """The number of edges on the longest path; 2 for the paper's three layers."""
        return max(self.program.depths())

    @property
    def complexity(self) -> float:
        """About the formula's number of SymPy nodes, plus one for each free number."""
        return self.program.complexity

    @property
    def features(self) -> list[int]:
        """The indices of the features that it reads."""
        return sorted(self.program.edges[0].features)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the formula's value at each row of ``X``; NaN where it is undefined."""
        X = np.asarray(X, dtype=np.float64)
        n_features = self.program.n_features
        if X.ndim != 2 or X.shape[1] < n_features:
            raise ValueError(
                f"the tree needs rows of {n_features} features, but X has shape {X.shape}"
            )
        output = np.empty(len(X))
        with np.errstate(all="ignore"):
            for rows in split_rows(len(X)):
                output[rows] = self.program.evaluate(X[rows].T, self.numbers, is_traceable=False)
        return output

    def evaluate(self, columns: dict[int, Any]) -> Any:
        """Return the value for its features' arrays, which may be autograd's."""
        # A constant edge has a feature as its source, but ignores the value.
        ignored = {edge.source: 0.0 for edge in self.program.edges if edge.primitive is CONSTANT}
        return self.program.evaluate(ignored | columns, self.numbers)

    def on_grid(self, columns: dict[int, np.ndarray]) -> np.ndarray:
        """Return the values for its features' arrays, in the shape to which they broadcast."""
        shape = np.broadcast_shapes(*(column.shape for column in columns.values()))
        if self.program.has_python_primitive():
            # A primitive written as a function may take flat arrays only.
            flat = {j: np.broadcast_to(column, shape).ravel() for j, column in columns.items()}
            return self.evaluate(flat).reshape(shape)
        return np.broadcast_to(self.evaluate(columns), shape)

    def sympy(self, names: Sequence[str] | None = None) -> "Expr":
        """Return the formula, in symbols called ``names`` or else ``x0``, ``x1``, ..."""
        # Imported on first use: SymPy is slow to import, and predicting does not need it.
        from sympy import Symbol

        from deap_kst.trees.symbolic import to_sympy

        return to_sympy(self.root, [Symbol(name) for name in self._resolve_names(names)])

    def outline(self, names: Sequence[str] | None = None) -> str:
        """Return the tree as indented text, one line for each edge."""
        return "\n".join(["Σ", *generate_outline(self.root, self._resolve_names(names))])

    def _resolve_names(self, names: Sequence[str] | None) -> Sequence[str]:
        if names is None:
            return [f"x{j}" for j in range(self.program.n_features)]
        return names

    def __len__(self) -> int:
        return len(self.program.edges) - 1

    def __eq__(self, other: object) -> bool:
        return isinstance(other, KSTTree) and self.edges == other.edges

    def __str__(self) -> str:
        return self.outline()

    def __repr__(self) -> str:
        from sympy import Float

        formula = self.sympy()
        rounded = formula.xreplace({number: number.evalf(4) for number in formula.atoms(Float)})
        return f"<{type(self).__name__} {rounded}>"

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        clone = memo[id(self)] = object.__new__(type(self))
        self.index()
        attributes = vars(clone)
        attributes.update(vars(self))
        for name in attributes.keys() - _SHARED_ATTRIBUTES:
            attributes[name] = copy.deepcopy(attributes[name], memo)
        clone.sent_by = None
        return clone

    def __getstate__(self) -> dict[str, Any]:
        state = {"_edges": self.edges, "_program": None, "_trained": None, "sent_by": os.getpid()}
        return vars(self) | state


_SHARED_ATTRIBUTES = frozenset({"_edges", "_program", "_trained", "sent_by"})
