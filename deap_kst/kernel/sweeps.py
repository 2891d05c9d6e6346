"""The forward and backward sweeps over a tree's flat program, on one block of rows.

Edges are in preorder, so the forward sweep runs from the last edge to the first and the
backward sweep in reverse. Every inner loop runs along contiguous rows, and is vectorised.

A *tape* is one array of such rows. For edge ``e``, rows ``4*e`` to ``4*e + 3`` hold the value of
its node, the partial product of its parent before it, and the derivatives of the output with
respect to its value and its node. The primitives' routines write the rows after those.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from deap_kst.kernel.jit import helper, kernel
from deap_kst.trees.program import FIRST_NUMBER, FROM_PRODUCT, N_NUMBERS, PARENT, SOURCE

NODE, PARTIAL_PRODUCT, BY_EDGE, BY_NODE = range(4)
# A further source: the node's children are the arguments of its edge's routine, as described in
# the module ``operations``. Links then have a column for each child's position, counted from 1.
FROM_ARGUMENTS, ARGUMENT = -3, 4


def _call_routine(_: Any, routine: Any, x: Any, params: Any, out: Any, n: Any) -> Any:
    """Call a primitive's routine, given its address and those of its three arrays."""

    def generate_call(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        floats = ir.DoubleType().as_pointer()
        function = ir.FunctionType(ir.VoidType(), [floats, floats, floats, ir.IntType(64)])
        pointers = [builder.inttoptr(address, floats) for address in arguments[1:4]]
        builder.call(
            builder.inttoptr(arguments[0], function.as_pointer()), [*pointers, arguments[4]]
        )

    return numba.void(*[numba.int64] * 5), generate_call


call_routine: Any = intrinsic(_call_routine)


@kernel(no_cpython_wrapper=True)
def aligned_rows(count: int, n: int) -> np.ndarray:
    """Return uninitialised rows aligned to a cache line, so that no vector load spans two."""
    buffer = np.empty(count * n + 7)
    start = -np.int64(buffer.ctypes.data) // 8 % 8
    return buffer[start : start + count * n].reshape(count, n)


@kernel(no_cpython_wrapper=True)
def new_tape(links: np.ndarray, numbers: np.ndarray, n: int) -> np.ndarray:
    return aligned_rows(5 * len(links) + len(numbers), n)


@helper
def value_row(links: np.ndarray, e: int) -> int:
    """Return the tape row of edge ``e``'s value. Its input derivative is the row before."""
    return 4 * len(links) + links[e, FIRST_NUMBER] + e + 1


@helper
def forward(
    routines: np.ndarray, links: np.ndarray, numbers: np.ndarray, X: np.ndarray, tape: np.ndarray
) -> None:
    """Evaluate the tree on the columns ``X[j]``. Its output is then ``tape[0]``."""
    n = tape.shape[1]
    for e in range(len(links)):
        if FROM_ARGUMENTS < links[e, SOURCE] < 0:
            start = 1.0 if links[e, SOURCE] == FROM_PRODUCT else 0.0
            for i in range(n):
                tape[4 * e + NODE, i] = start
    for e in range(len(links) - 1, 0, -1):
        source, first, value = links[e, SOURCE], links[e, FIRST_NUMBER], value_row(links, e)
        x = X[source].ctypes.data if source >= 0 else tape[4 * e + NODE].ctypes.data
        params = numbers[first + 1 :].ctypes.data
        call_routine(routines[e], x, params, tape[value - 1].ctypes.data, n)
        weight, primitive_value = numbers[first], tape[value]
        node = tape[4 * links[e, PARENT] + NODE]
        if links[links[e, PARENT], SOURCE] == FROM_PRODUCT:
            partial_product = tape[4 * e + PARTIAL_PRODUCT]
            for i in range(n):
                partial_product[i] = node[i]
                node[i] *= weight * primitive_value[i]
        elif links[links[e, PARENT], SOURCE] == FROM_ARGUMENTS:
            argument = tape[value_row(links, links[e, PARENT]) + links[e, ARGUMENT]]
            for i in range(n):
                argument[i] = weight * primitive_value[i]
        else:
            for i in range(n):
                node[i] += weight * primitive_value[i]


@helper
def backward(
    links: np.ndarray, numbers: np.ndarray, free: np.ndarray, tape: np.ndarray, J: np.ndarray
) -> None:
    """Fill ``J[k]`` with the derivative by free parameter k, scaled by ``tape[BY_NODE]``.

    A factor's derivative is the product of the factors before it and of those after it, which
    needs no division and so holds at zeros.
    """
    n, k = tape.shape[1], 0
    for e in range(1, len(links)):
        first, value = links[e, FIRST_NUMBER], value_row(links, e)
        weight, primitive_value = numbers[first], tape[value]
        by_edge = by_parent = tape[4 * links[e, PARENT] + BY_NODE]
        if links[links[e, PARENT], SOURCE] == FROM_PRODUCT:
            by_edge, partial_product = tape[4 * e + BY_EDGE], tape[4 * e + PARTIAL_PRODUCT]
            for i in range(n):
                by_edge[i] = by_parent[i] * partial_product[i]
                by_parent[i] *= weight * primitive_value[i]
        elif links[links[e, PARENT], SOURCE] == FROM_ARGUMENTS:
            by_edge = tape[4 * e + BY_EDGE]
            derivative = tape[value_row(links, links[e, PARENT]) + links[e, ARGUMENT]]
            for i in range(n):
                by_edge[i] = by_parent[i] * derivative[i]
        while k < len(free) and free[k] < first + links[e, N_NUMBERS]:
            scale = 1.0 if free[k] == first else weight
            column, derivative = J[k], tape[value + free[k] - first]
            for i in range(n):
                column[i] = by_edge[i] * scale * derivative[i]
            k += 1
        if links[e, SOURCE] < 0:
            by_node, derivative = tape[4 * e + BY_NODE], tape[value - 1]
            for i in range(n):
                by_node[i] = by_edge[i] * weight * derivative[i]
