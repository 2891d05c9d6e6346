"""Trees as source code in Python with NumPy, and in C.

The code has a statement for each node and so follows ``predict`` step by step, where SymPy's
whole formula would be rearranged. Names appear in string literals only.
"""

import string
from collections.abc import Mapping, Sequence

import sympy
from sympy.printing.c import C99CodePrinter
from sympy.printing.codeprinter import CodePrinter
from sympy.printing.numpy import NumPyPrinter
from sympy.printing.precedence import PRECEDENCE

from deap_kst.exports.identifiers import check_c_name, check_python_name
from deap_kst.primitives.functions import ElementwiseFunction, to_elementwise
from deap_kst.trees import SUM, Edge, KSTTree, Node

_UNESCAPED_IN_C = (string.ascii_letters + string.digits + " _-+.,:;()[]{}'").encode()

_PYTHON_TEMPLATE = '''\
"""A formula found by deap-kst."""

import numpy as np

FEATURES = {names}
{definitions}{helpers}

@np.errstate(all="ignore")
def {function}(X):
    """Return the formula's value at each row. A DataFrame's columns are taken by name."""
{by_name}    X = np.asarray(X, dtype=np.float64)
    if X.ndim != 2 or X.shape[1] != len(FEATURES):
        raise ValueError(f"X must have {{len(FEATURES)}} columns, but its shape is {{X.shape}}")
    y = np.empty({shape})
{body}
    return y
'''
# NumPy lacks these two functions.
_SPECIAL_FUNCTIONS = """

def _erf(x):
    import math

    return np.vectorize(math.erf, otypes=[float])(x)


def _gamma(x):
    import math

    def evaluate(value):
        try:
            return math.gamma(value)
        except OverflowError:
            return math.copysign(math.inf, value)
        except ValueError:
            return math.copysign(math.inf, value) if value == 0 else math.nan

    return np.vectorize(evaluate, otypes=[float])(x)
"""
_PYTHON_DEFINITIONS = """\
# The caller computes these features from the table's columns, as the model's encode(X) does.
DEFINITIONS = {{
{entries}
}}
"""
_BY_NAME = """\
    if hasattr(X, "columns"):
        X = X[FEATURES]
"""
# Each maps NaN to NaN, as ``predict`` does.
_C_ELEMENTWISE = {
    "absolute": "fabs({0})",
    "floor": "floor({0})",
    "heaviside": "({0} > 0 ? 1.0 : {0} < 0 ? 0.0 : isnan({0}) ? NAN : {1})",
    "sign": "({0} > 0 ? 1.0 : {0} < 0 ? -1.0 : {0})",
    "maximum": "(isunordered({0}, {1}) ? NAN : fmax({0}, {1}))",
    "minimum": "(isunordered({0}, {1}) ? NAN : fmin({0}, {1}))",
}
_C_DEFINITIONS = """
/* The caller computes these features from the table's columns. */
const char *const {function}_definitions[] = {{
{entries}
}};
"""
_C_TEMPLATE = """\
/* A formula found by deap-kst. */
#include <math.h>

/* The features, in the order that x must have. */
const char *const {function}_features[{count}] = {{{names}}};
{definitions}
{signature}
{{
{body}
}}
"""


def generate_numpy_code(
    trees: Sequence[KSTTree],
    names: Sequence[str],
    function: str,
    by_name: bool = True,
    definitions: Mapping[str, str] | None = None,
) -> str:
    """Return a Python module whose ``function(X)`` gives a value for each row and tree."""
    check_python_name(function)
    printer = _NumPyPrinter()
    statements, results = _generate_statements(trees, printer)
    targets = ["y[:]"] if len(trees) == 1 else [f"y[:, {k}]" for k in range(len(trees))]
    lines = [f"x{j} = X[:, {j}]" for j in _list_features(trees)] + statements
    lines += [f"{target} = {result}" for target, result in zip(targets, results, strict=True)]
    entries = _indent_lines([f"{name!a}: {text!a}," for name, text in (definitions or {}).items()])
    return _PYTHON_TEMPLATE.format(
        names=ascii([str(name) for name in names]),
        definitions=_PYTHON_DEFINITIONS.format(entries=entries) if definitions else "",
        helpers=_SPECIAL_FUNCTIONS if printer.uses_special_functions else "",
        function=function,
        by_name=_BY_NAME if by_name else "",
        shape="len(X)" if len(trees) == 1 else f"(len(X), {len(trees)})",
        body=_indent_lines(lines),
    )


def generate_c_code(
    trees: Sequence[KSTTree],
    names: Sequence[str],
    function: str,
    definitions: Mapping[str, str] | None = None,
) -> str:
    """Return C99 for one row: ``double function(x)``, or ``void function(x, y)`` for more trees."""
    check_c_name(function)
    statements, results = _generate_statements(trees, _CPrinter())
    lines = [f"const double x{j} = x[{j}];" for j in _list_features(trees)] or ["(void)x;"]
    lines += [f"const double {statement};" for statement in statements]
    if len(trees) == 1:
        signature = f"double {function}(const double x[{len(names)}])"
        lines.append(f"return {results[0]};")
    else:
        signature = f"void {function}(const double x[{len(names)}], double y[{len(trees)}])"
        lines += [f"y[{k}] = {result};" for k, result in enumerate(results)]
    texts = [
        f"{_format_c_string(f'{name}: {text}')}," for name, text in (definitions or {}).items()
    ]
    return _C_TEMPLATE.format(
        definitions=_C_DEFINITIONS.format(function=function, entries=_indent_lines(texts))
        * bool(texts),
        function=function,
        count=len(names),
        names=", ".join(map(_format_c_string, names)),
        signature=signature,
        body=_indent_lines(lines),
    )


def _generate_statements(
    trees: Sequence[KSTTree], printer: CodePrinter
) -> tuple[list[str], list[str]]:
    """Return the assignments to inner nodes, and the expression for each tree's root."""
    statements: list[str] = []

    def convert_edge(edge: Edge) -> sympy.Expr:
        if edge.primitive.formula is None:
            raise ValueError(
                f"primitive {edge.primitive.name!r} is a Python function, and has no source code"
            )
        name = f"x{edge.source}" if not isinstance(edge.source, Node) else assign_node(edge.source)
        params = [sympy.Float(value) for value in edge.params]
        value = to_elementwise(edge.primitive.sympy(sympy.Symbol(name, real=True), params))
        return value if edge.weight == 1 else sympy.Float(edge.weight) * value

    def format_node(node: Node) -> str:
        terms = [convert_edge(edge) for edge in node.edges]
        if node.op == SUM:
            first, *others = map(printer.doprint, terms)
            signed = (f"- {text[1:]}" if text[0] == "-" else f"+ {text}" for text in others)
            return " ".join([first, *signed])
        return " * ".join(printer.parenthesize(each, PRECEDENCE["Add"]) for each in terms)

    def assign_node(node: Node) -> str:
        expression = format_node(node)
        statements.append(f"n{len(statements)} = {expression}")
        return f"n{len(statements) - 1}"

    return statements, [format_node(Node(SUM, tree.edges)) for tree in trees]


class _DoublePrinter(CodePrinter):
    """Prints every number as a double, so that neither language divides integers."""

    def _print(self, expression: sympy.Expr, **settings: object) -> str:
        if getattr(expression, "is_number", False):
            return repr(float(expression))
        if isinstance(expression, ElementwiseFunction):
            return self.format_elementwise(expression)
        return super()._print(expression, **settings)

    def format_elementwise(self, function: sympy.Expr) -> str:
        raise NotImplementedError

    def _print_cot(self, function: sympy.Expr) -> str:
        return f"(1.0/{self._print(sympy.tan(function.args[0], evaluate=False))})"


class _NumPyPrinter(_DoublePrinter, NumPyPrinter):
    uses_special_functions = False

    def format_elementwise(self, function: sympy.Expr) -> str:
        return f"np.{type(function).__name__}({self.stringify(function.args, ', ')})"

    def _print_erf(self, function: sympy.Expr) -> str:
        self.uses_special_functions = True
        return f"_{type(function).__name__}({self._print(function.args[0])})"

    _print_gamma = _print_erf

    def _module_format(self, name: str, register: bool = True) -> str:
        return name.replace("numpy.", "np.")


class _CPrinter(_DoublePrinter, C99CodePrinter):
    def format_elementwise(self, function: sympy.Expr) -> str:
        return _C_ELEMENTWISE[type(function).__name__].format(*map(self._print, function.args))

    def _print_Pow(self, power: sympy.Pow) -> str:
        # SymPy prints cbrt for an exact 1/3, which has a value where ``predict`` is NaN.
        exponent = power.exp.evalf() if power.exp.is_number else power.exp
        return super()._print_Pow(sympy.Pow(power.base, exponent, evaluate=False))


def _list_features(trees: Sequence[KSTTree]) -> list[int]:
    return sorted({feature for tree in trees for feature in tree.features})


def _indent_lines(lines: Sequence[str]) -> str:
    return "\n".join("    " + line for line in lines)


def _format_c_string(text: str) -> str:
    data = text.encode("utf-8", "backslashreplace")
    return '"' + "".join(chr(b) if b in _UNESCAPED_IN_C else f"\\{b:03o}" for b in data) + '"'
