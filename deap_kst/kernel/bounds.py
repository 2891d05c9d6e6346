"""Bound a tree's output over a box of inputs.

Nodes use interval arithmetic. An edge is a function of one variable, so sampling its input
interval estimates its range, and users' primitives need no interval rule of their own.
"""

import math

import numpy as np

from deap_kst.kernel.jit import kernel
from deap_kst.kernel.sweeps import call_routine
from deap_kst.trees.program import FIRST_NUMBER, FROM_PRODUCT, PARENT, SOURCE

_SAMPLE_COUNT = 32


@kernel(fastmath=False)
def compute_output_bounds(
    routines: np.ndarray,
    has_poles: np.ndarray,
    links: np.ndarray,
    numbers: np.ndarray,
    box: np.ndarray,
) -> tuple[float, float]:
    """Return bounds for features within ``box[j]``; infinite at a pole or outside a domain."""
    nodes = np.empty((len(links), 2))
    for e in range(len(links)):
        nodes[e, 0] = nodes[e, 1] = 1.0 if links[e, SOURCE] == FROM_PRODUCT else 0.0
    x, out = np.empty(_SAMPLE_COUNT), np.empty((len(numbers) + 1, _SAMPLE_COUNT))
    for e in range(len(links) - 1, 0, -1):
        source, first, parent = links[e, SOURCE], links[e, FIRST_NUMBER], links[e, PARENT]
        start, end = (box[source, 0], box[source, 1]) if source >= 0 else (nodes[e, 0], nodes[e, 1])
        for i in range(_SAMPLE_COUNT):
            x[i] = start + (end - start) * (i / (_SAMPLE_COUNT - 1))
        if start < 0 < end:
            # The built-in primitives have their poles and stationary points at zero.
            x[min(1 + int(-start / (end - start) * (_SAMPLE_COUNT - 2)), _SAMPLE_COUNT - 2)] = 0.0
        params = numbers[first + 1 :].ctypes.data
        call_routine(routines[e], x.ctypes.data, params, out.ctypes.data, _SAMPLE_COUNT)
        low, high = math.inf, -math.inf
        for i in range(_SAMPLE_COUNT):
            value = numbers[first] * out[1, i]
            if not abs(value) < math.inf:
                return -math.inf, math.inf
            low, high = min(low, value), max(high, value)
        for i in range(_SAMPLE_COUNT - 1 if has_poles[e] else 0):
            # Across a pole the jump's sign is opposite to the derivative's on both sides.
            jump = out[1, i + 1] - out[1, i]
            if jump * out[0, i] < 0 and jump * out[0, i + 1] < 0 and x[i] < x[i + 1]:
                return -math.inf, math.inf
        a, b = nodes[parent, 0], nodes[parent, 1]
        if links[parent, SOURCE] == FROM_PRODUCT:
            nodes[parent, 0] = min(a * low, a * high, b * low, b * high)
            nodes[parent, 1] = max(a * low, a * high, b * low, b * high)
        else:
            nodes[parent, 0], nodes[parent, 1] = a + low, b + high
        if not nodes[parent, 1] - nodes[parent, 0] < math.inf:
            return -math.inf, math.inf
    return nodes[0, 0], nodes[0, 1]
