"""Seeded random formulas: problems on which no method has been tuned.

A formula is an ordinary expression tree, split at random over its variables. It uses only
operators that every method in the runner has, and constants such as a textbook would print.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy
from sympy import Rational

from baselines.benchmark.problems import FormulaProblem, Variable
from baselines.formulas import evaluate_formula
from deap_kst.trees.symbolic import count_nodes

_VARIABLE_COUNTS = {1: 2, 2: 4, 3: 5, 4: 4, 5: 3, 6: 2}
_RANGES = {(1, 5): 4, (1, 3): 3, (0.5, 2): 3, (0.1, 1): 2, (2, 10): 1, (-2, 2): 2, (-1, 1): 1}
_OPERATORS = {"+": 3, "-": 2, "*": 5, "/": 3}
_FUNCTIONS = {sympy.exp: 3, sympy.sin: 2, sympy.cos: 2, sympy.log: 2, sympy.sqrt: 3, sympy.tanh: 1}
_EXPONENTS = {2: 6, 3: 2, 4: 0.5, Rational(3, 2): 0.5, -1: 1, -2: 1}
_CONSTANTS = {2: 5, 3: 3, 4: 1, 5: 1, Rational(1, 2): 3, Rational(3, 2): 1, Rational(1, 4): 1}
_MAX_SIZE = 30
_MAX_FUNCTION_DEPTH = 2
_CHECK_ROWS = 4000


def generate_random_problem(seed: int) -> FormulaProblem:
    """Return the formula of this seed, in 1 to 6 variables, with its ranges."""
    rng = np.random.default_rng(seed)
    symbols = sympy.symbols(f"x:{_choose_weighted(_VARIABLE_COUNTS, rng)}")
    while True:
        bounds = {symbol.name: _choose_weighted(_RANGES, rng) for symbol in symbols}
        repeats = rng.integers(len(symbols), size=rng.integers(3) + (len(symbols) == 1))
        leaves = [symbols[i] for i in rng.permutation([*range(len(symbols)), *repeats])]
        variables = {name: Variable(*interval) for name, interval in bounds.items()}
        problem = FormulaProblem("random", str(seed), _build_expression(leaves, rng), variables)
        if _has_plausible_form(problem.truth, symbols) and _is_well_behaved(problem, rng):
            return problem


def _choose_weighted(weights: dict[Any, Any], rng: np.random.Generator) -> Any:
    probabilities = np.array(list(weights.values()), dtype=float)
    return list(weights)[rng.choice(len(probabilities), p=probabilities / probabilities.sum())]


def _build_expression(leaves: Sequence[sympy.Symbol], rng: np.random.Generator) -> sympy.Expr:
    if len(leaves) == 1:
        return _wrap_randomly(leaves[0], rng)
    split_index = int(rng.integers(1, len(leaves)))
    a, b = (
        _build_expression(leaves[:split_index], rng),
        _build_expression(leaves[split_index:], rng),
    )
    return _wrap_randomly(
        {"+": a + b, "-": a - b, "*": a * b, "/": a / b}[_choose_weighted(_OPERATORS, rng)], rng
    )


def _wrap_randomly(node: sympy.Expr, rng: np.random.Generator) -> sympy.Expr:
    if rng.random() < 0.15:
        node *= (
            _choose_weighted(_CONSTANTS, rng) if rng.random() < 0.7 else _draw_decimal_constant(rng)
        )
    if rng.random() < 0.1:
        node = (
            _choose_weighted({1: 6, 2: 2, 3: 1}, rng) + _choose_weighted({1: 2, -1: 1}, rng) * node
        )
    draw = rng.random()
    if draw < 0.22:
        function = _choose_weighted(_FUNCTIONS, rng)
        return function(-node if function is sympy.exp and rng.random() < 0.7 else node)
    return node ** _choose_weighted(_EXPONENTS, rng) if draw < 0.38 else node


def _draw_decimal_constant(rng: np.random.Generator) -> sympy.Float:
    """Return a constant that is not round, which penalises methods that assume round ones."""
    return sympy.Float(round(rng.uniform(0.2, 4), 2))


def _compute_function_depth(node: sympy.Expr) -> int:
    return node.is_Function + max(map(_compute_function_depth, node.args), default=0)


def _has_plausible_form(formula: sympy.Expr, symbols: Sequence[sympy.Symbol]) -> bool:
    powers = formula.atoms(sympy.Pow)
    return (
        formula.free_symbols == set(symbols)
        and len(symbols) + 4 <= count_nodes(formula) <= _MAX_SIZE
        and _compute_function_depth(formula) <= _MAX_FUNCTION_DEPTH
        and not formula.has(sympy.I, sympy.zoo, sympy.nan)
        and all(p.exp.is_Rational and abs(p.exp) <= 4 and p.exp.q <= 2 for p in powers)
        and all(0.05 <= abs(number) <= 20 for number in formula.atoms(sympy.Number))
    )


def _is_well_behaved(problem: FormulaProblem, rng: np.random.Generator) -> bool:
    """Reject poles, fast oscillations, nearly linear formulas and negligible subexpressions."""
    formula, symbols = problem.truth, [sympy.Symbol(name) for name in problem.variables]
    X = problem.sample(_CHECK_ROWS, rng)[0].to_numpy()
    # The extremes of most formulas lie in corners, which uniform rows never reach.
    bounds = [(variable.low, variable.high) for variable in problem.variables.values()]
    corners = np.stack(np.meshgrid(*bounds), axis=-1).reshape(-1, len(symbols))
    X = np.vstack([X, corners])

    def evaluate_node(node: sympy.Expr) -> np.ndarray:
        return evaluate_formula(node, symbols, X)

    y = evaluate_node(formula)
    if not np.isfinite(y).all() or np.abs(y).max() > 1e4 or y.std() < 0.05 * np.abs(y).mean():
        return False
    sample = y[:_CHECK_ROWS]
    if sample.std() < 0.01 or np.abs(sample - sample.mean()).max() > 12 * sample.std():
        return False
    divisors = [power.base for power in formula.atoms(sympy.Pow) if not power.exp.is_Integer]
    divisors += [power.base for power in formula.atoms(sympy.Pow) if power.exp < 0]
    divisors += [logarithm.args[0] for logarithm in formula.atoms(sympy.log)]
    if any(max(v.min(), -v.max()) < 0.01 for v in map(evaluate_node, divisors)):
        return False
    if any(
        np.ptp(evaluate_node(oscillation.args[0])) > 4 * np.pi
        for oscillation in formula.atoms(sympy.sin, sympy.cos)
    ):
        return False
    plane = np.column_stack([X, np.ones(len(X))])
    if _compute_unexplained_fraction(y, plane) < 0.01:
        return False
    parts = [node for node in sympy.preorder_traversal(formula) if node.free_symbols][1:]
    ablated = (
        evaluate_node(formula.xreplace({part: sympy.Float(evaluate_node(part).mean())}))
        for part in parts
    )
    return not any(np.mean((y - other) ** 2) < 0.002 * y.var() for other in ablated)


def _compute_unexplained_fraction(y: np.ndarray, columns: np.ndarray) -> float:
    return float(np.var(y - columns @ np.linalg.lstsq(columns, y)[0]) / y.var())
