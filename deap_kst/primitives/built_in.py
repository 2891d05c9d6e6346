"""The class of the library's primitives, which predict without SymPy or autograd."""

import ast
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from deap_kst.primitives.primitive import Initialiser, Primitive

# The functions whose name in a formula is not NumPy's.
_NUMPY_SYNONYMS = {"max": np.maximum, "min": np.minimum, "step": lambda x: np.heaviside(x, 0)}


class BuiltInPrimitive(Primitive):
    """A primitive whose formula is part of the source code, and is parsed by SymPy on first use.

    The tests validate it, which would slow every import.
    """

    definition: str

    def __init__(self, name: str, formula: str, cost: float, init: Initialiser | None) -> None:
        self.name, self.definition, self.cost, self.init = name, formula, cost, init
        nodes = list(ast.walk(ast.parse(formula)))
        self._function_names = {ast.unparse(n.func) for n in nodes if isinstance(n, ast.Call)}
        names = {node.id for node in nodes if isinstance(node, ast.Name)}
        self.parameters = tuple(sorted(names - self._function_names - {"x"}))

    @cached_property
    def numpy_function(self) -> Callable[..., Any]:
        functions = vars(np) | _NUMPY_SYNONYMS
        if not self._function_names <= functions.keys():
            return self.function
        source = f"lambda {', '.join(['x', *self.parameters])}: {self.definition}"
        # The formula is a literal of the library, and never comes from a user or a file.
        return eval(source, {name: functions[name] for name in self._function_names})
