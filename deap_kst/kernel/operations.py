"""Routines and programs for ``deap.gp`` trees, whose functions take several arguments.

An operation's edge has the source ``FROM_ARGUMENTS`` and one placeholder number for each argument.
Its routine finds the arguments in those numbers' tape rows, and overwrites them with the partial
derivatives. Its value is NaN if any argument is not finite.

Training uses the vectorised functions. *Exact* routines call the C library like Python's ``math``,
fuse no operations, and compute no derivatives.
"""

import functools
from typing import Any

import numpy as np
import sympy

from deap_kst.kernel import codegen
from deap_kst.kernel.compilation import log_compilation
from deap_kst.kernel.jit import kernel
from deap_kst.kernel.sweeps import ARGUMENT, FROM_ARGUMENTS, forward, new_tape
from deap_kst.primitives.operations import Operation, get_argument_symbols, parse_operation
from deap_kst.trees.program import FIRST_NUMBER, FROM_SUM, N_NUMBERS, PARENT, SOURCE

# The rows of an opcode table: the source, arity and two routines of each kind of node.
OPCODE_SOURCE, ARITY, FAST_ROUTINE, EXACT_ROUTINE = range(4)
# The opcode of the constants that are trained.
FREE_CONSTANT = 0

_DIFFERENCE_STEP = 1e-7


@functools.cache
def compile_operation(formula: str, arity: int, is_exact: bool) -> Any:
    """Return the routine of an operation's formula."""
    names = get_argument_symbols(arity)
    symbols = sympy.symbols(f"p:{arity}", real=True)
    expression = parse_operation(formula, arity).xreplace(dict(zip(names, symbols, strict=True)))
    with log_compilation():
        return codegen.compile_operation(expression, symbols, is_exact)


def wrap_operation(operation: Operation, is_exact: bool) -> Any:
    """Return a routine that calls the Python function, and takes finite differences of it."""

    def fill_rows(rows: np.ndarray) -> None:
        arguments = rows[2:].copy()
        rows[0], rows[1], rows[2:] = 1.0, operation.evaluate(arguments), 0.0
        for k, kind in enumerate(operation.argument_types):
            if kind is float and not is_exact:
                shifted = arguments.copy()
                shifted[k] += (step := _DIFFERENCE_STEP * np.maximum(np.abs(arguments[k]), 1e-3))
                derivative = (operation.evaluate(shifted) - rows[1]) / step
                rows[2 + k] = np.nan_to_num(derivative, posinf=0.0, neginf=0.0)

    return codegen.wrap_callback(lambda xs, params, rows: fill_rows(rows), operation.arity + 2)


def call_operation(routine: Any, arguments: np.ndarray) -> np.ndarray:
    """Return a routine's value for each column of ``arguments``."""
    rows = np.empty((len(arguments) + 2, arguments.shape[1]))
    rows[2:] = arguments
    routine(None, None, rows.ctypes.data_as(codegen.FLOATS), rows.shape[1])
    return rows[1]


@kernel
def build_program(table: np.ndarray, opcodes: np.ndarray, weights: np.ndarray) -> tuple:
    """Return the fast and exact routines, links, free indices and numbers of a prefix tree.

    ``weights`` holds each constant's value, and 1 for other nodes.
    """
    count = len(opcodes) + 1
    routines, links = np.zeros((2, count), np.int64), np.zeros((count, 5), np.int64)
    numbers, free = np.ones(2 * count), np.empty(count, np.int64)
    child_counts = np.zeros(count, np.int64)
    links[0, SOURCE], links[0, PARENT], links[0, N_NUMBERS] = FROM_SUM, -1, 1
    parent, n_numbers, n_free = 0, 1, 0
    for e in range(1, count):
        opcode = opcodes[e - 1]
        while parent > 0 and child_counts[parent] == links[parent, N_NUMBERS] - 1:
            parent = links[parent, PARENT]
        child_counts[parent] += 1
        routines[0, e], routines[1, e] = table[opcode, FAST_ROUTINE], table[opcode, EXACT_ROUTINE]
        links[e, SOURCE], links[e, PARENT] = table[opcode, OPCODE_SOURCE], parent
        links[e, FIRST_NUMBER], links[e, N_NUMBERS] = n_numbers, 1 + table[opcode, ARITY]
        links[e, ARGUMENT], numbers[n_numbers] = child_counts[parent], weights[e - 1]
        if opcode == FREE_CONSTANT:
            free[n_free], n_free = n_numbers, n_free + 1
        n_numbers += links[e, N_NUMBERS]
        if n_numbers > len(numbers) or child_counts[0] > 1:
            raise ValueError("the PrimitiveTree's nodes do not form one complete tree")
        if links[e, SOURCE] == FROM_ARGUMENTS:
            parent = e
    if n_numbers != 2 * count - 2:
        raise ValueError("the PrimitiveTree's nodes do not form one complete tree")
    return routines[0], routines[1], links, free[:n_free], numbers[:n_numbers]


@kernel
def evaluate_program(
    routines: np.ndarray, links: np.ndarray, numbers: np.ndarray, X: np.ndarray
) -> np.ndarray:
    """Return the output for every row of the blocks ``X``, padding included."""
    n = X.shape[2]
    tape, output = new_tape(links, numbers, n), np.empty(len(X) * n)
    for block in range(len(X)):
        forward(routines, links, numbers, X[block], tape)
        for i in range(n):
            output[block * n + i] = tape[0, i]
    return output
