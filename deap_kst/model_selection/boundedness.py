"""Find blow-ups by sampling, for trees from a search that did not guard against them."""

import numpy as np
import sympy

from deap_kst.primitives.functions import X as ARGUMENT
from deap_kst.trees import Edge, KSTTree
from deap_kst.trees.edges import plain

# A formula may stray this many ranges of the target, at so many points between rows.
_TARGET_RANGES = 3
_PROBES, _PROBE_CELLS = 100_000, 2_000_000
_CORNER_PROBES, _MARGIN_ROWS = 10_000, 3


def find_last_bounded_index(trees: list[KSTTree], X: np.ndarray, y: np.ndarray) -> int:
    """Return the position of the last tree with no pole or gap around the rows."""
    rng, count = np.random.default_rng(0), min(_PROBES, _PROBE_CELLS // X.shape[1])
    start, end = X[rng.integers(len(X), size=(2, count))]
    between = start + rng.random((count, 1)) * (end - start)
    # New rows also fall in the corners of the features' ranges, and a little beyond them.
    margin = _MARGIN_ROWS / len(X)
    shares = rng.uniform(-0.2, 1.2, between[:_CORNER_PROBES].shape).clip(-margin, 1 + margin)
    around = X.min(axis=0) + shares * np.ptp(X, axis=0)
    slack = _TARGET_RANGES * np.ptp(y)
    for position in reversed(range(1, len(trees))):
        tree = trees[position]
        values = tree.predict(between)
        is_bounded = y.min() - slack <= values.min() and values.max() <= y.max() + slack
        is_bounded = is_bounded and not any(_has_pole(edge, between) for edge in tree.root.walk())
        if is_bounded and all(np.isfinite(tree.predict(rows)).all() for rows in (around, X)):
            return position
    return 0


@np.errstate(all="ignore")
def _has_pole(edge: Edge, X: np.ndarray) -> bool:
    """Whether a denominator of the edge has a zero within the range of the edge's input on ``X``.

    A pole can be too narrow for any row to hit, but its denominator still changes sign.
    """
    if not edge.primitive.has_poles:
        return False
    inputs = KSTTree([plain(edge.source)]).predict(X)
    grid = np.linspace(inputs.min(), inputs.max(), _PROBES)
    expression = edge.primitive.sympy(ARGUMENT, list(map(sympy.Float, edge.params)))
    bases = [power.base for power in expression.atoms(sympy.Pow) if power.exp.is_negative]
    return any(np.ptp(np.sign(sympy.lambdify(ARGUMENT, base, "scipy")(grid))) > 0 for base in bases)
