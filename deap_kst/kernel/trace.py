"""Record every edge's input, output and derivatives, for the guided operators."""

import numpy as np

from deap_kst.kernel.jit import kernel
from deap_kst.kernel.losses import weigh_rows
from deap_kst.kernel.sweeps import (
    BY_EDGE,
    BY_NODE,
    NODE,
    backward,
    forward,
    new_tape,
    value_row,
)
from deap_kst.trees.program import FIRST_NUMBER, FROM_PRODUCT, PARENT, SOURCE


@kernel
def trace(
    routines: np.ndarray, links: np.ndarray, free: np.ndarray, numbers: np.ndarray, data: tuple
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return values, the output's derivatives by them, and the Jacobian with a last residual row.

    ``values[0, e]`` is edge e's output and ``values[1, e]`` its input. All but the values are
    scaled by row as the loss's least-squares problem is.
    """
    X, y, w, loss, _ = data
    blocks, n = y.shape
    tape, J = new_tape(links, numbers, n), np.empty((len(free) + 1, n))
    values, derivatives = (
        np.empty((2, len(links), blocks * n)),
        np.empty((2, len(links), blocks * n)),
    )
    jacobian = np.empty((len(J), blocks * n))
    for block in range(blocks):
        start = block * n
        forward(routines, links, numbers, X[block], tape)
        weigh_rows(loss, y[block], w[block], tape, J[len(free)])
        backward(links, numbers, free, tape, J)
        for i in range(start, start + n):
            values[0, 0, i] = values[1, 0, i] = tape[NODE, i - start]
            derivatives[0, 0, i] = derivatives[1, 0, i] = tape[BY_NODE, i - start]
        for e in range(1, len(links)):
            parent, source, row = links[e, PARENT], links[e, SOURCE], value_row(links, e)
            is_factor = links[parent, SOURCE] == FROM_PRODUCT
            by_edge = tape[4 * e + BY_EDGE if is_factor else 4 * parent + BY_NODE]
            x = X[block, source] if source >= 0 else tape[4 * e + NODE]
            weight = numbers[links[e, FIRST_NUMBER]]
            output, by_output = values[0, e, start:], derivatives[0, e, start:]
            argument, by_argument = values[1, e, start:], derivatives[1, e, start:]
            for i in range(n):
                output[i], by_output[i] = weight * tape[row, i], by_edge[i]
            for i in range(n):
                argument[i], by_argument[i] = x[i], by_edge[i] * weight * tape[row - 1, i]
        for k in range(len(J)):
            column = jacobian[k, start:]
            for i in range(n):
                column[i] = J[k, i]
    return values, derivatives, jacobian
