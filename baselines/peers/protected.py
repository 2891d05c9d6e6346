"""gplearn's protected operators as SymPy functions.

Nested `Piecewise` expressions grow exponentially, so each operator is one node that `lambdify`
and `evalf` know how to compute.
"""

from typing import Any

import numpy as np
import sympy

_ZERO_THRESHOLD = 0.001  # gplearn treats smaller arguments as zero
_MAX_EXPONENT = 50.0


class Protected(sympy.Function):
    """An operator that is defined everywhere; `unprotected` is the ordinary operator."""

    unprotected: Any
    _imp_: Any

    @classmethod
    def eval(cls, *args: sympy.Expr) -> sympy.Expr | None:
        if all(arg.is_number for arg in args):
            with np.errstate(all="ignore"):
                return sympy.Float(float(cls._imp_(*map(float, args))))
        return None


class protected_div(Protected):
    unprotected = staticmethod(lambda a, b: a / b)

    @staticmethod
    def _imp_(a: Any, b: Any) -> Any:
        return np.where(np.abs(b) > _ZERO_THRESHOLD, np.divide(a, b), 1.0)


class protected_log(Protected):
    unprotected = sympy.log

    @staticmethod
    def _imp_(x: Any) -> Any:
        return np.where(np.abs(x) > _ZERO_THRESHOLD, np.log(np.abs(x)), 0.0)


class protected_sqrt(Protected):
    unprotected = staticmethod(sympy.sqrt)

    @staticmethod
    def _imp_(x: Any) -> Any:
        return np.sqrt(np.abs(x))


class protected_exp(Protected):
    unprotected = sympy.exp

    @staticmethod
    def _imp_(x: Any) -> Any:
        return np.exp(np.minimum(x, _MAX_EXPONENT))


def divide(a: sympy.Expr, b: sympy.Expr) -> sympy.Expr:
    """Return gplearn's protected division, resolved at once for a constant divisor."""
    if b.is_number:
        return a / b if abs(b) > _ZERO_THRESHOLD else sympy.S.One
    return protected_div(a, b)


def remove_protection(formula: sympy.Expr) -> sympy.Expr:
    """Replace protected operators by ordinary ones, as SRBench does before measuring."""
    return formula.replace(
        lambda node: isinstance(node, Protected), lambda node: node.unprotected(*node.args)
    )
