"""The non-smooth and special functions that formulas may call.

SymPy differentiates ``Max``, ``sign`` and their like into distributions and complex parts.
``to_elementwise`` replaces them by real functions with pointwise derivatives, which every
numerical backend implements under these names. All of them map NaN to NaN.
"""

import importlib
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import autograd.numpy as anp
import numpy as np
import sympy
from autograd.extend import defjvp, defvjp, primitive

# The argument in a primitive's formula.
X = sympy.Symbol("x", real=True)

_MAX_EXPANDED_OPERATIONS, _MAX_EXPANDED_EXPONENT = 8, 4


def is_expensive_to_expand(x: sympy.Expr) -> bool:
    """Whether SymPy may take exponential time to split ``x`` into real and imaginary parts."""
    exponents = [power.exp for power in x.atoms(sympy.Pow) if power.exp.is_Number]
    has_high_power = any(abs(exponent) > _MAX_EXPANDED_EXPONENT for exponent in exponents)
    return has_high_power or sympy.count_ops(x) > _MAX_EXPANDED_OPERATIONS


class Heaviside(sympy.Heaviside):
    """Becomes ``sympy.Heaviside``, which expands its argument, once that is known to be cheap."""

    def __new__(cls, x: sympy.Expr, H0: Any = sympy.S.Half, **options: Any) -> sympy.Expr:
        if x.has(X) or is_expensive_to_expand(x):
            return sympy.Function.__new__(cls, x, H0, evaluate=False)
        return sympy.Heaviside(x, H0)


def build_absolute_value(x: sympy.Expr) -> sympy.Expr:
    """Return ``Abs(x)``, unevaluated where SymPy would introduce real and imaginary parts."""
    value = sympy.Abs(x)
    return (
        sympy.Abs(x, evaluate=False)
        if value.has(sympy.re, sympy.im, sympy.arg, sympy.atan2)
        else value
    )


class ElementwiseFunction(sympy.Function):
    """A real function that SymPy does not simplify. By default it is piecewise constant."""

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return sympy.S.Zero


class heaviside(ElementwiseFunction):
    """``heaviside(x, h)`` is 0 for negative ``x``, ``h`` at 0, and 1 for positive ``x``."""


class sign(ElementwiseFunction):
    pass


class floor(ElementwiseFunction):
    pass


class absolute(ElementwiseFunction):
    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return sign(self.args[0])


class maximum(ElementwiseFunction):
    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        # At a tie each argument gets half, as in autograd and PyTorch.
        return heaviside(self.args[argindex - 1] - self.args[2 - argindex], sympy.S.Half)


class minimum(ElementwiseFunction):
    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return heaviside(self.args[2 - argindex] - self.args[argindex - 1], sympy.S.Half)


_REPLACEMENTS: dict[type, Callable[..., sympy.Expr]] = {
    sympy.Heaviside: heaviside,
    sympy.sign: sign,
    sympy.floor: floor,
    sympy.Abs: absolute,
    sympy.Max: lambda *operands: reduce(maximum, operands),
    sympy.Min: lambda *operands: reduce(minimum, operands),
}


def to_elementwise(expression: sympy.Expr) -> sympy.Expr:
    """Return ``expression`` with its non-smooth functions replaced by this module's."""
    # Constant subexpressions stay as they are, so that they can still be evaluated.
    expression = expression.replace(
        lambda part: part.is_number and part.has(*_REPLACEMENTS), lambda part: part.evalf(17)
    )
    for function, replacement in _REPLACEMENTS.items():
        expression = expression.replace(function, replacement)
    return expression


def _call_scipy(name: str, *arguments: Any) -> Any:
    # Imported on first use, as it is slow to import and few formulas need it.
    return getattr(importlib.import_module("scipy.special"), name)(*arguments)


def _define_derivative(function: Callable[..., Any], derivative: Callable[..., Any]) -> Any:
    """Return ``function`` with ``derivative(value, *arguments)`` for its first argument."""
    traced = primitive(function)
    defvjp(traced, lambda value, *arguments: lambda g: g * derivative(value, *arguments))
    defjvp(traced, lambda g, value, *arguments: g * derivative(value, *arguments))
    return traced


def _define_piecewise_constant(function: Callable[..., Any]) -> Any:
    traced = primitive(function)
    defvjp(traced, None, None)
    defjvp(traced, None, None)
    return traced


_polygamma: Any = _define_derivative(
    lambda x, order: _call_scipy("polygamma", order, x),
    lambda _, x, order: _polygamma(x, order + 1),
)

AUTOGRAD_NAMESPACE = vars(anp) | {
    "absolute": anp.abs,
    "heaviside": _define_piecewise_constant(np.heaviside),
    "sign": _define_piecewise_constant(np.sign),
    "floor": _define_piecewise_constant(np.floor),
    "erf": _define_derivative(
        partial(_call_scipy, "erf"), lambda _, x: 2 / np.sqrt(np.pi) * anp.exp(-x * x)
    ),
    "gamma": _define_derivative(
        partial(_call_scipy, "gamma"), lambda value, x: value * _polygamma(x, 0)
    ),
}
