"""A primitive: a family of functions of one variable that an edge can carry.

SymPy and autograd are imported on first use, because predicting with built-in primitives needs
neither and they are slow to import.
"""

import inspect
import math
import pickle
import random
import uuid
import weakref
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from sympy import Expr, Symbol

Initialiser = Callable[[random.Random], Sequence[float]]

MAX_FORMULA_LENGTH = 1_000

_REGISTRY: "weakref.WeakValueDictionary[str, Primitive]" = weakref.WeakValueDictionary()


class Primitive:
    """A trainable function of ``x``, checked on creation.

    >>> bump = Primitive("bump", "a / (1 + (b*x + c)**2)")
    >>> bump.parameters
    ('a', 'b', 'c')

    :param name: what printed trees call it.
    :param definition: a formula in ``x``, whose other names are its parameters in alphabetical
        order; or an ``autograd.numpy`` function ``f(x, a, b, ...)`` of an array and scalars.
        A formula is compiled. A function is differentiated by autograd, in both its modes.
    :param cost: what it adds to a tree's complexity; by default its number of SymPy nodes.
    :param init: draws initial parameters from a ``random.Random``; by default standard normal.
    """

    def __init__(
        self,
        name: str,
        definition: str | Callable[..., Any],
        cost: float | None = None,
        init: Initialiser | None = None,
    ) -> None:
        self.name = name
        self.definition = definition
        self.init = init
        self.parameters = self._list_parameters()
        node_count = self._count_nodes()  # this parses the formula, and so checks it
        self.cost = node_count if cost is None else cost
        self._validate()
        self.register(uuid.uuid4().hex)

    def _list_parameters(self) -> tuple[str, ...]:
        from deap_kst.primitives.parsing import list_variable_names

        if isinstance(self.definition, str):
            if len(self.definition) > MAX_FORMULA_LENGTH:
                raise ValueError(
                    f"a primitive's formula is limited to {MAX_FORMULA_LENGTH} characters"
                )
            return tuple(name for name in list_variable_names(self.definition) if name != "x")
        if not self.name.isidentifier():
            raise ValueError(
                f"a function primitive's name must be an identifier, not {self.name!r}"
            )
        return tuple(inspect.signature(self.definition).parameters)[1:]

    def _count_nodes(self) -> int:
        from sympy import preorder_traversal

        from deap_kst.primitives.functions import X

        return sum(node != X for node in preorder_traversal(self.expression))

    def _validate(self) -> None:
        if not 0 <= self.cost < math.inf:
            raise ValueError(f"primitive {self.name!r} needs a cost of 0 or more, not {self.cost}")
        rng, x = random.Random(0), np.linspace(-3.05, 3.05, 24)
        for _ in range(20):
            params = self.draw(rng)
            if len(params) != len(self.parameters):
                raise ValueError(
                    f"primitive {self.name!r} has {len(self.parameters)} parameters, "
                    f"but its initialiser gives {len(params)}"
                )
            with np.errstate(all="ignore"):
                values = self._evaluate_checked(x, params)
                if self.formula is None:
                    self._check_derivatives(x, params)
            if np.isrealobj(values) and np.isfinite(values).any():
                return
        raise ValueError(
            f"primitive {self.name!r} is nowhere finite on [-3, 3] with its initial parameters"
        )

    def _evaluate_checked(self, x: np.ndarray, params: Sequence[float]) -> np.ndarray:
        try:
            return self.function(x, *params) * 1.0
        except (ArithmeticError, TypeError) as error:  # Python floats raise, unlike NumPy's
            raise ValueError(f"primitive {self.name!r} cannot be computed: {error}") from error

    def _check_derivatives(self, x: np.ndarray, params: Sequence[float]) -> None:
        if np.shape(self.function(x, *params)) != x.shape:
            raise ValueError(f"primitive {self.name!r} must return one value for each x")
        try:
            self.differentiate(x, params)
        except (TypeError, ValueError, NotImplementedError) as error:
            raise ValueError(
                f"autograd cannot differentiate primitive {self.name!r}: "
                f"write it with autograd.numpy ({error})"
            ) from error

    @property
    def formula(self) -> str | None:
        """The defining formula, or ``None`` for a primitive given as a function."""
        return self.definition if isinstance(self.definition, str) else None

    @cached_property
    def symbols(self) -> tuple["Symbol", ...]:
        """The symbols that stand for ``parameters`` in ``expression``."""
        from sympy import symbols

        return symbols(f"p:{len(self.parameters)}", real=True)

    @cached_property
    def expression(self) -> "Expr":
        """The definition as a SymPy expression."""
        from sympy.utilities.lambdify import implemented_function

        from deap_kst.primitives.functions import X
        from deap_kst.primitives.parsing import parse_formula

        if not isinstance(self.definition, str):
            return implemented_function(self.name, self.definition)(X, *self.symbols)
        named = dict(zip(self.parameters, self.symbols, strict=True))
        return parse_formula(self.definition, {"x": X, **named})

    @cached_property
    def numpy_function(self) -> Callable[..., Any]:
        """The same as ``function``, for plain arrays only."""
        return self.function

    @cached_property
    def function(self) -> Callable[..., Any]:
        """The function ``f(x, *params)`` on arrays, which autograd can differentiate."""
        from sympy import lambdify

        from deap_kst.primitives.functions import AUTOGRAD_NAMESPACE, X, to_elementwise

        if not isinstance(self.definition, str):
            return self.definition
        arguments, expression = [X, *self.symbols], to_elementwise(self.expression)
        return lambdify(arguments, expression, [AUTOGRAD_NAMESPACE, "numpy"])

    @cached_property
    def has_amplitude(self) -> bool:
        """Whether a parameter scales it, so that an edge's own weight would be redundant."""
        from deap_kst.primitives.functions import X

        derivatives = [(p, self.expression.diff(p)) for p in self.symbols]
        return any(derivative.has(X) and not derivative.has(p) for p, derivative in derivatives)

    @cached_property
    def has_poles(self) -> bool:
        """Whether it may be unbounded at a finite ``x``."""
        import sympy

        divides = any(not power.exp.is_nonnegative for power in self.expression.atoms(sympy.Pow))
        return divides or self.expression.has(sympy.tan, sympy.gamma) or self.formula is None

    def draw(self, rng: random.Random) -> tuple[float, ...]:
        """Return fresh initial parameters."""
        if self.init is None:
            return tuple(rng.gauss(0.0, 1.0) for _ in self.parameters)
        return tuple(map(float, self.init(rng)))

    def differentiate(self, x: np.ndarray, params: Sequence[float]) -> list[np.ndarray]:
        """Return autograd's derivative at each ``x``, by ``x`` and then by each parameter."""
        import autograd

        arguments = (x, *params)
        return [
            autograd.make_jvp(self.function, i)(*arguments)(np.ones_like(argument))[1]
            for i, argument in enumerate(arguments)
        ]

    def sympy(self, x: "Expr", params: Sequence["Expr"]) -> "Expr":
        """Return the formula at the given argument and parameters."""
        from deap_kst.primitives.functions import X

        return self.expression.xreplace({X: x, **dict(zip(self.symbols, params, strict=True))})

    def register(self, token: str) -> "Primitive":
        """Make pickles that carry ``token`` load as this same object, and return it.

        Trees compare primitives by identity, which must be preserved between processes.
        """
        self._token = token
        _REGISTRY[token] = self
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        arguments = cloudpickle.dumps((self.name, self.definition, self.cost, self.init))
        return _unpickle, (self._token, arguments)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Primitive":
        return self

    def __repr__(self) -> str:
        return f"Primitive({self.name!r}, {self.definition!r})"


def _unpickle(token: str, arguments: bytes) -> Primitive:
    return _REGISTRY.get(token) or Primitive(*pickle.loads(arguments)).register(token)
