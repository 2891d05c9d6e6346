"""Train the constants of a ``deap.gp.PrimitiveTree`` on the compiled path."""

import ctypes
import logging
from functools import cached_property
from typing import Any

import numpy as np
from deap import gp
from numpy.typing import ArrayLike

from deap_kst.kernel import compilation
from deap_kst.kernel.lm import levenberg_marquardt
from deap_kst.kernel.operations import (
    FREE_CONSTANT,
    build_program,
    call_operation,
    compile_operation,
    evaluate_program,
    wrap_operation,
)
from deap_kst.kernel.sweeps import FROM_ARGUMENTS
from deap_kst.objectives.dataset import Dataset
from deap_kst.primitives.library import CONSTANT, IDENTITY
from deap_kst.primitives.operations import (
    Formulas,
    Operation,
    build_probes,
    check_elementwise,
    check_formula,
    resolve_named_constants,
    resolve_operations,
)
from deap_kst.trees.terminals import create_constant, is_free_constant

logger = logging.getLogger("deap_kst")

# The opcodes after FREE_CONSTANT. Those of the features and the primitives follow.
_FIXED_CONSTANT, _ADD, _MULTIPLY, _FIRST_FEATURE = range(1, 5)
# Rows in each block when predicting.
_BLOCK_ROWS = 256
# An output whose relative spread is below this is constant but for rounding.
_MIN_RELATIVE_SPREAD = 1e-12


class PrimitiveTreeTrainer:
    """Evaluates and trains the trees of one ``deap.gp`` primitive set on one dataset.

    It keeps no reference to the set, whose ephemeral constants may be unpicklable.
    """

    def __init__(
        self, data: Dataset, pset: Any, formulas: Formulas | None, linear_scaling: bool
    ) -> None:
        operations = resolve_operations(pset, formulas)
        self.data, self.linear_scaling, self._n_features = data, linear_scaling, len(pset.arguments)
        if self._n_features != data.X.shape[1]:
            raise ValueError(
                f"pset has {self._n_features} arguments, but X has {data.X.shape[1]} columns"
            )
        if linear_scaling and data.loss != "squared":
            raise ValueError(f"linear_scaling needs loss='squared', not {data.loss!r}")
        for operation in operations.values():
            _check_operation(operation)
        # Compiled operations do not need their functions, which may be unpicklable too.
        self._operations = [
            operation if operation.formula is None else (operation.formula, operation.arity)
            for operation in operations.values()
        ]
        self._opcodes = {
            name: i for i, name in enumerate([*pset.arguments, *operations], _FIRST_FEATURE)
        }
        self._named_constants = resolve_named_constants(pset)

    def train(self, tree: list[Any], steps: int, tolerance: float) -> tuple[float, int]:
        """Train the constants in place. Return the loss and the number of steps taken."""
        opcodes, weights, indices = self._encode(tree)
        program = self._build_program(*self._scale(opcodes, weights))
        routines, exact_routines, links, free, numbers = program
        steps = steps if indices else 0
        if steps:
            _, steps = self._run_kernel(routines, links, free, numbers, steps, tolerance)
            for index, value in zip(indices, numbers[free[-len(indices) :]].tolist(), strict=True):
                weights[index] = value
                tree[index] = create_constant(type(tree[index]), tree[index].ret, value)
            if self.linear_scaling:
                numbers[free[:2]] = self._fit_scaling(opcodes, weights)
        return self._run_kernel(exact_routines, links, free[:0], numbers, 0, 0.0)[0], steps

    def predict(self, tree: list[Any], X: ArrayLike) -> np.ndarray:
        """Return the output on the rows ``X``, linearly scaled if that is enabled."""
        X = np.asarray(X, dtype=np.float64)
        if X.ndim != 2 or X.shape[1] != self._n_features:
            raise ValueError(f"X must have {self._n_features} columns, but has shape {X.shape}")
        block_count = -(-len(X) // _BLOCK_ROWS)
        rows = np.resize(X, (block_count, _BLOCK_ROWS, self._n_features))
        blocks = np.ascontiguousarray(rows.transpose(0, 2, 1))
        opcodes, weights, _ = self._encode(tree)
        return self._evaluate(*self._scale(opcodes, weights), blocks)[: len(X)]

    def compute_linear_scaling(self, tree: list[Any]) -> tuple[float, float]:
        """Return the intercept and slope that are applied to the output of ``tree``."""
        return self._fit_scaling(*self._encode(tree)[:2]) if self.linear_scaling else (0.0, 1.0)

    def _encode(self, tree: list[Any]) -> tuple[list[int], list[float], list[int]]:
        """Return each node's opcode and weight, and the indices of the free constants."""
        opcodes, weights, indices = [], [1.0] * len(tree), []
        for index, node in enumerate(tree):
            key = node.name if type(node) is gp.Primitive else node.value
            if not isinstance(key, str):
                weights[index] = float(key)
                opcodes.append(FREE_CONSTANT if is_free_constant(node) else _FIXED_CONSTANT)
                if opcodes[-1] == FREE_CONSTANT:
                    indices.append(index)
            elif key in self._opcodes:
                opcodes.append(self._opcodes[key])
            elif key in self._named_constants:
                weights[index] = self._named_constants[key]
                opcodes.append(_FIXED_CONSTANT)
            else:
                raise ValueError(f"{key!r} was not in pset when the evaluator was created")
        return opcodes, weights, indices

    def _scale(self, opcodes: list[int], weights: list[float]) -> tuple[list[int], list[float]]:
        """Return the tree as ``intercept + slope * tree``, if linear scaling is enabled."""
        if not self.linear_scaling:
            return opcodes, weights
        intercept, slope = self._fit_scaling(opcodes, weights)
        prefix = [_ADD, FREE_CONSTANT, _MULTIPLY, FREE_CONSTANT]
        return prefix + opcodes, [1.0, intercept, 1.0, slope, *weights]

    @np.errstate(all="ignore")
    def _fit_scaling(self, opcodes: list[int], weights: list[float]) -> tuple[float, float]:
        y, row_weights = self.data.y, self.data.weights
        output = self._evaluate(opcodes, weights, self.data.blocks[0])[: len(y)]
        output_mean, y_mean = float(row_weights @ output), float(row_weights @ y)
        weighted_deviations = row_weights * (output - output_mean)
        variance = weighted_deviations @ (output - output_mean)
        if not np.square(_MIN_RELATIVE_SPREAD * output_mean) < variance < np.inf:
            return y_mean, 0.0
        slope = float(weighted_deviations @ (y - y_mean) / variance)
        return y_mean - slope * output_mean, slope

    def _evaluate(self, opcodes: list[int], weights: list[float], blocks: np.ndarray) -> np.ndarray:
        _, routines, links, _, numbers = self._build_program(opcodes, weights)
        output = evaluate_program(routines, links, numbers, blocks)
        compilation.raise_pending_error()
        return output

    def _build_program(self, opcodes: list[int], weights: list[float]) -> tuple:
        table, _ = self._compiled
        return build_program(table, np.array(opcodes, np.int64), np.array(weights))

    def _run_kernel(
        self,
        routines: np.ndarray,
        links: np.ndarray,
        free: np.ndarray,
        numbers: np.ndarray,
        steps: int,
        tolerance: float,
    ) -> tuple[float, int]:
        data = self.data
        settings = int(steps), float(tolerance), data.null_loss, False
        loss, _, steps = levenberg_marquardt(
            routines, links, free, numbers, data.blocks, (0, 0), *settings
        )
        compilation.raise_pending_error()
        return loss, steps

    @cached_property
    def _compiled(self) -> tuple[np.ndarray, list[Any]]:
        """The opcode table, and the routines, which must stay alive while it is in use."""
        compilation.compile_kernel()
        constant, identity = map(compilation.get_routine_address, (CONSTANT, IDENTITY))
        rows, routines = [], []
        for operation in [("a + b", 2), ("a*b", 2), *self._operations]:
            if isinstance(operation, Operation):
                arity, pair = operation.arity, [wrap_operation(operation, e) for e in (False, True)]
            else:
                arity, pair = (
                    operation[1],
                    [compile_operation(*operation, e) for e in (False, True)],
                )
            addresses = [ctypes.cast(routine, ctypes.c_void_p).value for routine in pair]
            rows.append((FROM_ARGUMENTS, arity, *addresses))
            routines += pair
        features = [(j, 0, identity, identity) for j in range(self._n_features)]
        table = [*[(0, 0, constant, constant)] * 2, *rows[:2], *features, *rows[2:]]
        return np.array(table, np.int64), routines

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_compiled"}


def _check_operation(operation: Operation) -> None:
    if operation.formula is None:
        check_elementwise(operation)
        logger.warning(
            "The primitive %s runs in Python, which is slow. To compile it, give its formula, as "
            "in formulas={%r: 'a/b if b != 0 else 1'}.",
            operation.name,
            operation.name,
        )
    elif operation.is_mapped:
        probes = build_probes(operation, include_extremes=True)
        routine = compile_operation(operation.formula, operation.arity, True)
        check_formula(operation, probes, call_operation(routine, probes))
