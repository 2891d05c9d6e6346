"""Operon: genetic programming in C++ with Levenberg-Marquardt on the coefficients."""

import math
import operator
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import sympy

from baselines.peers.peer import PeerRegressor
from deap_kst.extras import require

_SAME_NAME = ["exp", "log", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh"]
_OPERATORS: dict[str, Callable[..., sympy.Expr]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": operator.truediv,
    "Pow": operator.pow,
    "Aq": lambda a, b: a / sympy.sqrt(1 + b**2),
    "Square": lambda x: x**2,
    "Abs": sympy.Abs,
    "Logabs": lambda x: sympy.log(abs(x)),
    "Sqrtabs": lambda x: sympy.sqrt(abs(x)),
    **{name.title(): getattr(sympy, name) for name in [*_SAME_NAME, "asin", "acos", "atan"]},
}


class OperonRegressor(PeerRegressor):
    """pyoperon's ``SymbolicRegressor``; see `PeerRegressor` for the parameters.

    Operon counts whole seconds, so ``max_time`` is rounded up. ``tree_`` is its model, which it
    computes in single precision; `predict` computes the same formula in double precision.
    """

    def _search(self, X: np.ndarray, y: np.ndarray, seed: int, core_count: int) -> None:
        operon = require("pyoperon.sklearn", "operon")
        budget = {}
        if self.max_time is not None:
            unlimited = dict.fromkeys(["generations", "max_evaluations"], sys.maxsize)
            budget = {"max_time": math.ceil(self.max_time), **unlimited}
        settings = self._apply_options(
            allowed_symbols="add,sub,mul,div,square,sqrt,exp,log,sin,cos,tanh,constant,variable",
            objectives=["r2", "length"],
            # The best mean rank in the grid of docs/benchmarks.md.
            population_size=300,
            optimizer_iterations=5,
            # The default, description length, assumes noise of unit variance.
            model_selection_criterion="bayesian_information_criterion",
            n_threads=core_count,
            random_state=seed,
            **budget,
        )
        symbols = {name.strip().title() for name in settings["allowed_symbols"].split(",")}
        if unknown := symbols - {*_OPERATORS, "Constant", "Variable"}:
            raise ValueError(f"The adapter has no formula for Operon's {sorted(unknown)}.")
        engine = operon.SymbolicRegressor(**settings).fit(np.asfortranarray(X), y)
        self.model_ = self.tree_ = engine.model_
        self.front_models_ = [member["tree"] for member in engine.pareto_front_]
        self.variable_hashes_ = list(engine.variables_)
        self.version_ = version("pyoperon")

    def _translate(self, model: Any, inputs: Sequence[sympy.Expr]) -> sympy.Expr:
        """Read the postfix nodes, because Operon's printed formula rounds its coefficients."""
        variables = dict(zip(self.variable_hashes_, inputs, strict=True))
        stack: list[sympy.Expr] = []
        for node in model.Nodes:
            if node.IsVariable:
                stack.append(node.Value * variables[node.HashValue])
            elif node.IsConstant:
                stack.append(sympy.Float(node.Value))
            else:
                stack.append(_OPERATORS[node.Type.name](*[stack.pop() for _ in range(node.Arity)]))
        return stack.pop()
