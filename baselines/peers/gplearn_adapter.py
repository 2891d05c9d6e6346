"""gplearn: Koza-style genetic programming."""

import operator
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.metadata import version
from types import SimpleNamespace
from typing import Any

import numpy as np
import sympy

from baselines.peers.peer import PeerRegressor
from baselines.peers.protected import divide, protected_exp, protected_log, protected_sqrt
from deap_kst.extras import require

_OPERATORS: dict[str, Callable[..., sympy.Expr]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": divide,
    "neg": operator.neg,
    "inv": lambda x: divide(1 + x, x) - 1,
    "sqrt": protected_sqrt,
    "log": protected_log,
    "exp": protected_exp,
    "abs": sympy.Abs,
    "max": sympy.Max,
    "min": sympy.Min,
    "sin": sympy.sin,
    "cos": sympy.cos,
    "tan": sympy.tan,
    "tanh": sympy.tanh,
}


class GplearnRegressor(PeerRegressor):
    """gplearn's ``SymbolicRegressor``; see `PeerRegressor` for the parameters.

    ``program_`` is the best program of any generation. Its protected operators appear in the
    formula as ``protected_div``, ``protected_log``, ``protected_sqrt`` and ``protected_exp``.
    ``callback`` is called after each generation, with the training 1 − R² as ``.error``.
    """

    def __init__(
        self,
        max_time: float | None = None,
        random_state: Any = None,
        n_jobs: int = 1,
        standardize: bool = False,
        options: Mapping[str, Any] | None = None,
        callback: Callable[[Any], None] | None = None,
    ) -> None:
        super().__init__(max_time, random_state, n_jobs, standardize, options)
        self.callback = callback

    def _search(self, X: np.ndarray, y: np.ndarray, seed: int, core_count: int) -> None:
        genetic = require("gplearn.genetic", "gplearn")
        settings = self._apply_options(
            function_set=_build_function_set(),
            metric="rmse",
            # gplearn's default penalty and stopping rule assume a target of unit variance.
            parsimony_coefficient=0.001 * y.std(),
            stopping_criteria=1e-9 * y.std(),
            low_memory=True,
            warm_start=True,
            n_jobs=core_count,
            random_state=seed,
        )
        engine = genetic.SymbolicRegressor(**settings)
        with np.errstate(all="ignore"):
            best_programs = list(self._run_generations(engine, X, y))
        self.model_ = self.program_ = min(
            best_programs, key=lambda program: (program.raw_fitness_, program.length_)
        )
        self.front_models_ = best_programs
        self.version_ = version("gplearn")

    def _run_generations(self, engine: Any, X: np.ndarray, y: np.ndarray) -> Iterator[Any]:
        """Yield each generation's best program. gplearn has no time limit and no elitism."""
        start = time.perf_counter()
        generation_limit = engine.generations if self.max_time is None else np.inf
        engine.generations = 0
        while engine.generations < generation_limit:
            engine.generations += 1
            best_program = engine.fit(X, y)._program
            yield best_program
            if self.callback is not None:
                error = np.mean((best_program.execute(X) - y) ** 2) / y.var()
                self.callback(SimpleNamespace(error=float(error)))
            # Stop at the generation that ends nearest to the limit.
            next_midpoint = time.perf_counter() + engine.run_details_["generation_time"][-1] / 2
            is_overdue = self.max_time is not None and next_midpoint - start > self.max_time
            if is_overdue or best_program.raw_fitness_ <= engine.stopping_criteria:
                return

    def _predict(self, X: np.ndarray) -> np.ndarray:
        scaled = (X - self.shift_[:-1]) / self.scale_[:-1]
        return self.program_.execute(scaled) * self.scale_[-1] + self.shift_[-1]

    def _translate(self, model: Any, inputs: Sequence[sympy.Expr]) -> sympy.Expr:
        stack: list[sympy.Expr] = []
        for node in reversed(model.program):
            if isinstance(node, int):
                stack.append(inputs[node])
            elif isinstance(node, float):
                stack.append(sympy.Float(node))
            else:
                stack.append(_OPERATORS[node.name](*[stack.pop() for _ in range(node.arity)]))
        return stack.pop()


def _build_function_set() -> list[Any]:
    """Return SRBench's set for gplearn, with the exp and tanh that the other peers have."""
    make_function = require("gplearn.functions", "gplearn").make_function
    added = [
        make_function(function=function, name=name, arity=1, wrap=False)
        for name, function in [("exp", protected_exp._imp_), ("tanh", np.tanh)]
    ]
    return ["add", "sub", "mul", "div", "sqrt", "log", "sin", "cos", *added]
