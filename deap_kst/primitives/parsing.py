"""Read arithmetic text into SymPy without evaluating it as Python."""

import ast
import math
import operator
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import sympy

from deap_kst.primitives.functions import Heaviside, build_absolute_value

MAX_LENGTH = 20_000
MAX_EXPONENT = 1_000
MAX_BITS = 2_000
# The gamma function overflows a double above this.
_MAX_GAMMA_ARGUMENT = 172

Function = Callable[..., sympy.Expr]

_ELEMENTARY_FUNCTIONS: dict[str, Function] = {
    "abs": build_absolute_value,
    "Abs": build_absolute_value,
    "arcsin": sympy.asin,
    "arccos": sympy.acos,
    "arctan": sympy.atan,
} | {
    name: getattr(sympy, name)
    for name in ("exp", "log", "sqrt", "sin", "cos", "tan")
    + ("asin", "acos", "atan", "sinh", "cosh", "tanh")
}
# These names are also common for variables, so they are functions only where they are called.
FUNCTIONS: dict[str, Function] = _ELEMENTARY_FUNCTIONS | {
    "max": sympy.Max,
    "Max": sympy.Max,
    "min": sympy.Min,
    "Min": sympy.Min,
    "hinge": lambda x: sympy.Max(x, 0),
    "step": lambda x: Heaviside(x, 0),
    "Heaviside": Heaviside,
    "sign": sympy.sign,
    "floor": sympy.floor,
    "erf": sympy.erf,
    "gamma": sympy.gamma,
    "log10": lambda x: sympy.log(x, 10),
}
# The minimum and maximum argument counts of the functions that are not unary.
_ARITIES = dict.fromkeys(("max", "Max", "min", "Min"), (2, 20)) | {"Heaviside": (1, 2)}
CONSTANTS = {"pi": sympy.pi}
_OPERATORS: dict[type, Function] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_COMPARISONS: dict[type, Function] = {
    ast.Lt: sympy.Lt,
    ast.LtE: sympy.Le,
    ast.Gt: sympy.Gt,
    ast.GtE: sympy.Ge,
    ast.Eq: sympy.Eq,
    ast.NotEq: sympy.Ne,
}


def parse_formula(
    text: str,
    symbols: Mapping[str, sympy.Symbol],
    *,
    functions: Mapping[str, Function] | None = None,
    convert_decimal: Callable[[float], sympy.Expr] = sympy.Float,
    allow_conditionals: bool = False,
) -> sympy.Expr:
    """Return the expression written in ``text``, such as ``"a*sin(b*x + c)"``.

    Only numbers, ``pi``, the names in ``symbols``, arithmetic and the names in ``FUNCTIONS`` are
    accepted. Anything else raises ``ValueError``. A name that is no identifier goes in quotes.

    :param functions: more functions, which must check their own argument counts.
    :param convert_decimal: returns the expression for each floating-point literal.
    :param allow_conditionals: whether to accept ``a if b < c else d``.
    """
    symbols = {normalise_name(name): symbol for name, symbol in symbols.items()} | dict(symbols)
    builder = _ExpressionBuilder(symbols, functions or {}, convert_decimal, allow_conditionals)
    try:
        return builder.build(parse_syntax(text))
    except (RecursionError, OverflowError) as error:
        raise ValueError(
            "the formula is nested too deeply or contains too large a number"
        ) from error


def list_variable_names(text: str) -> list[str]:
    """Return the sorted names in ``text`` that are neither functions nor constants."""
    nodes = list(ast.walk(parse_syntax(text)))
    callees = {node.func for node in nodes if isinstance(node, ast.Call)}
    names = {node.id for node in nodes if isinstance(node, ast.Name) and node not in callees}
    return sorted(names - _ELEMENTARY_FUNCTIONS.keys() - CONSTANTS.keys())


def normalise_name(name: str) -> str:
    """Return ``name`` as it appears in the syntax tree of a formula that contains it."""
    return unicodedata.normalize("NFKC", name) if name.isidentifier() else name.replace("^", "**")


def parse_syntax(text: str) -> ast.expr:
    """Return the syntax tree of ``text``, or raise ``ValueError``. Its nodes are not checked."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"the formula is longer than {MAX_LENGTH:,} characters")
    try:
        return ast.parse(text.strip().replace("^", "**"), mode="eval").body
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError(f"{text[:80]!r} is not a formula: {error}") from error


@dataclass
class _ExpressionBuilder:
    symbols: Mapping[str, sympy.Symbol]
    functions: Mapping[str, Function]
    convert_decimal: Callable[[float], sympy.Expr]
    allow_conditionals: bool

    def build(self, node: ast.expr) -> sympy.Expr:
        match node:
            case ast.Constant(value=float() as number):
                value = self.convert_decimal(number)
            case ast.Constant(value=int() as number) if not isinstance(number, bool):
                value = sympy.Integer(number)
            case (
                ast.Name(id=name)
                | ast.Constant(value=str() as name)
                | ast.Call(ast.Name(id="Symbol"), [ast.Constant(value=str() as name)], [])
            ) if name in self.symbols:
                return self.symbols[name]
            case ast.Name(id=name) if name in CONSTANTS:
                return CONSTANTS[name]
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                value = _OPERATORS[type(op)](self.build(operand))
            case ast.BinOp(left, ast.Pow(), right):
                base, exponent = self.build(left), self.build(right)
                _check_exponent(exponent)
                value = base**exponent
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                value = _OPERATORS[type(op)](self.build(left), self.build(right))
            case ast.Call(ast.Name(id=name), arguments, []) if name in self.functions:
                value = self.functions[name](*map(self.build, arguments))
            case ast.Call(ast.Name(id=name), arguments, []) if name in FUNCTIONS:
                value = _call_function(name, [self.build(argument) for argument in arguments])
            case ast.IfExp(test, body, orelse) if self.allow_conditionals:
                branch = self.build(body), self._build_condition(test)
                value = sympy.Piecewise(branch, (self.build(orelse), True))
            case _:
                raise ValueError(f"{ast.unparse(node)[:80]!r} is not allowed in a formula")
        _check_numbers(value)
        return value

    def _build_condition(self, node: ast.expr) -> sympy.Basic:
        match node:
            case ast.BoolOp(op, values):
                join = sympy.And if isinstance(op, ast.And) else sympy.Or
                return join(*map(self._build_condition, values))
            case ast.Compare(left, ops, right) if all(type(op) in _COMPARISONS for op in ops):
                sides = [self.build(side) for side in (left, *right)]
                return sympy.And(
                    *(_COMPARISONS[type(op)](*sides[i : i + 2]) for i, op in enumerate(ops))
                )
        return sympy.Ne(self.build(node), 0)


def _call_function(name: str, arguments: list[sympy.Expr]) -> sympy.Expr:
    min_count, max_count = _ARITIES.get(name, (1, 1))
    if not min_count <= len(arguments) <= max_count:
        expected = "1 argument" if max_count == 1 else f"{min_count} to {max_count} arguments"
        raise ValueError(f"{name} takes {expected}, not {len(arguments)}")
    x = arguments[0]
    # SymPy turns exp(n*log(u)) into u**n, and gamma(n) into an exact factorial.
    for logarithm in x.atoms(sympy.log) if name == "exp" else ():
        _check_exponent(x.coeff(logarithm))
    if name == "gamma" and x.is_Number and abs(x) > _MAX_GAMMA_ARGUMENT:
        raise OverflowError
    if name == "Heaviside" and not all(value.is_Number for value in arguments[1:]):
        raise ValueError("the second argument of Heaviside must be a number")
    return FUNCTIONS[name](*arguments)


def _check_exponent(exponent: sympy.Expr) -> None:
    # SymPy evaluates rational powers exactly, in unbounded time.
    if exponent.is_Rational and max(abs(exponent.p), exponent.q) > MAX_EXPONENT:
        raise ValueError(f"the formula has an exponent beyond {MAX_EXPONENT:,}")


def _check_numbers(value: sympy.Expr) -> None:
    coefficient = value.as_coeff_Mul()[0]
    if coefficient.is_Rational and (coefficient.p * coefficient.q).bit_length() > MAX_BITS:
        raise OverflowError
    if value.has(sympy.zoo, sympy.nan) or (
        value.is_number and not (value.is_extended_real and math.isfinite(value))
    ):
        raise ValueError("the formula contains a constant that is not a finite real number")
