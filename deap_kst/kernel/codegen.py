"""Turn a primitive into a C-callable routine that gives its values and derivatives.

A routine takes ``(x, params, out, n)`` and writes rows of ``n`` values to ``out``: the derivative
by ``x``, the value, and the derivative by each parameter. The sweeps call it by its address, so
a new primitive costs one small compilation and not a new kernel.
"""

import ctypes
import inspect
import math
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

import autograd
import numpy as np
import sympy
from numba import types
from numba.core.ccallback import CFunc
from sympy.printing.pycode import PythonCodePrinter

from deap_kst.kernel import vecmath
from deap_kst.kernel.cache import KernelCache, read_entry, write_entry
from deap_kst.kernel.fingerprint import compute_fingerprint
from deap_kst.primitives import Primitive
from deap_kst.primitives.functions import ElementwiseFunction, X, to_elementwise

_SIGNATURE = (*[types.CPointer(types.float64)] * 3, types.int64), types.void
_EXACT_OPTIONS: dict[str, Any] = {"error_model": "numpy"}
_OPTIONS = _EXACT_OPTIONS | {"fastmath": {"contract"}}
_GENERATOR_VERSION = (
    sympy.__version__,
    [inspect.getsource(sys.modules[name]) for name in (__name__, to_elementwise.__module__)],
)

FLOATS = ctypes.POINTER(ctypes.c_double)
_Routine = ctypes.CFUNCTYPE(None, FLOATS, FLOATS, FLOATS, ctypes.c_int64)

# An exception cannot cross compiled code, so a Python primitive's routine stores it here.
pending = threading.local()


class _Printer(PythonCodePrinter):
    """Prints calls to ``vecmath``, or with ``exact`` to the C library."""

    def __init__(self, exact: bool = False) -> None:
        self.exact = exact
        names = () if exact else ("exp", "log", "sin", "cos", "tanh", "atan", "asin")
        super().__init__({"user_functions": {name: f"vecmath.{name}" for name in names}})

    def _print(self, expr: Any, **settings: Any) -> str:
        if isinstance(expr, ElementwiseFunction):
            return f"vecmath.{type(expr).__name__}({self.stringify(expr.args, ', ')})"
        return super()._print(expr, **settings)

    def _print_polygamma(self, expr: sympy.Expr) -> str:
        # Routines have first derivatives only, so the order is 0.
        return f"vecmath.digamma({self._print(expr.args[1])})"

    def _print_Pow(self, expr: sympy.Pow, rational: bool = False) -> str:
        if expr.exp.is_Integer and expr.exp < -1:
            # numba would raise ZeroDivisionError at zero, and a routine cannot raise.
            return f"(1 / ({self._print(1 / expr)}))"
        if self.exact or expr.exp.is_Integer or abs(expr.exp) == sympy.S.Half:
            return super()._print_Pow(expr)
        return f"vecmath.power({self._print(expr.base)}, {self._print(expr.exp)})"

    def _print_Float(self, expr: sympy.Float) -> str:
        return repr(float(expr))


def compile_formula(primitive: Primitive) -> Any:
    """Return the numba routine of a primitive that is defined by a formula."""
    return _compile_routine(_generate_primitive_source, primitive.expression, primitive.symbols)


def compile_operation(expression: sympy.Expr, symbols: Sequence[sympy.Symbol], exact: bool) -> Any:
    """Return the routine of a function of several arguments; see the module ``operations``."""
    return _compile_routine(_generate_operation_source, expression, symbols, exact)


def _generate_primitive_source(
    expression: sympy.Expr, symbols: Sequence[sympy.Symbol], exact: bool
) -> str:
    derivatives = [expression.diff(symbol) for symbol in (X, *symbols)]
    statements, (value, by_x, *by_params) = _print_with_cse(
        [expression, *derivatives], _Printer(exact)
    )
    rows = [f"vecmath.finite({by_x})", value, *(f"vecmath.finite({row})" for row in by_params)]
    loads = [f"{symbol} = params[{k}]" for k, symbol in enumerate(symbols)]
    return _format_body(loads, ["x = xs[i]", *statements], rows)


def _generate_operation_source(
    expression: sympy.Expr, symbols: Sequence[sympy.Symbol], exact: bool
) -> str:
    derivatives = [] if exact else [expression.diff(symbol) for symbol in symbols]
    statements, (value, *partials) = _print_with_cse([expression, *derivatives], _Printer(exact))
    # The sum is NaN if an argument is not finite, and otherwise equals the value.
    checked_value = " + ".join([f"({value})", *(f"0.0 * {symbol}" for symbol in symbols)])
    rows = ["1.0", checked_value, *(f"vecmath.finite({row})" for row in partials)]
    loads = [f"{symbol} = out[{k} * n + i]" for k, symbol in enumerate(symbols, 2)]
    return _format_body([], loads + statements, rows)


def _print_with_cse(
    expressions: list[sympy.Expr], printer: _Printer
) -> tuple[list[str], list[str]]:
    """Return assignments of the common subexpressions, and each expression in terms of them."""
    common, reduced = sympy.cse(expressions, sympy.numbered_symbols("t"))
    statements = [f"{symbol} = {printer.doprint(expression)}" for symbol, expression in common]
    return statements, [printer.doprint(expression) for expression in reduced]


def _format_body(before_loop: list[str], in_loop: list[str], rows: list[str]) -> str:
    in_loop = in_loop + [f"out[{k} * n + i] = {row}" for k, row in enumerate(rows)]
    lines = [*before_loop, "for i in range(n):", *(f"    {line}" for line in in_loop)]
    return "".join(f"    {line}\n" for line in lines)


def _compile_routine(
    generate_body: Callable[..., str],
    expression: sympy.Expr,
    symbols: Sequence[sympy.Symbol],
    exact: bool = False,
) -> Any:
    inputs = generate_body.__name__, sympy.srepr(expression), len(symbols), exact
    key = compute_fingerprint(_GENERATOR_VERSION, inputs)
    # Machine code is linked by name, so each routine needs its own.
    name = f"routine_{key[:24]}"
    # Symbolic differentiation takes longer than loading the machine code.
    if (source := read_entry(key)) is None:
        body = generate_body(to_elementwise(expression), symbols, exact)
        source = f"def {name}(xs, params, out, n):\n{body}".encode()
        write_entry(key, source)
    namespace: dict[str, Any] = {"__name__": __name__, "math": math, "vecmath": vecmath}
    exec(source, namespace)
    options = _EXACT_OPTIONS if exact else _OPTIONS
    routine: Any = CFunc(namespace[name], _SIGNATURE, {}, options)
    routine._cache = KernelCache(namespace[name], options)
    routine.compile()
    return routine.ctypes


def wrap_callback(fill_rows: Callable[[Any, Any, np.ndarray], None], row_count: int) -> Any:
    """Return a routine that calls ``fill_rows(xs, params, rows)`` and stores what that raises."""

    def routine(xs: Any, params: Any, out: Any, n: int) -> None:
        rows = np.ctypeslib.as_array(out, (row_count, n))
        try:
            with np.errstate(all="ignore"):
                fill_rows(xs, params, rows)
        except BaseException as error:
            rows[:] = np.nan
            pending.error = error

    return _Routine(routine)


def wrap_function(primitive: Primitive) -> Any:
    """Return a routine that calls back into Python, where autograd differentiates."""
    n_params = len(primitive.parameters)

    def fill_rows(xs: Any, params: Any, rows: np.ndarray) -> None:
        x, values = np.ctypeslib.as_array(xs, rows.shape[1:]), params[:n_params]
        rows[1] = primitive.function(x, *values)
        raw_derivatives = np.broadcast_arrays(*primitive.differentiate(x, values))
        derivatives = np.nan_to_num(raw_derivatives, posinf=0.0, neginf=0.0)
        rows[0], rows[2:] = derivatives[0], derivatives[1:]

    return wrap_callback(fill_rows, n_params + 2)


def wrap_loss(function: Callable[[Any, Any], Any]) -> Any:
    """Return a routine that approximates a user's loss by weighted least squares.

    Its output rows hold the targets and the predictions on entry. It writes each row's excess over
    the loss of an exact prediction to the first, and the row's scale to the third.
    """

    def fill_rows(_: Any, __: Any, rows: np.ndarray) -> None:
        y, predictions = rows[0].copy(), rows[1].copy()
        backpropagate, values = autograd.make_vjp(lambda output: function(y, output))(predictions)
        if np.shape(values) != y.shape:
            raise ValueError("loss(y, prediction) must return one value for each row")
        rows[0] = np.abs(values - np.nan_to_num(function(y, y), posinf=0.0, neginf=0.0))
        curvatures = backpropagate(np.ones_like(y)) / (2 * (predictions - y))
        rows[2] = np.sqrt(np.nan_to_num(np.abs(curvatures), posinf=0.0))

    return wrap_callback(fill_rows, 3)
