"""The report's opening summary: the most important features, and their effects' directions."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from deap_kst.trees import KSTTree
from deap_kst.trees.derivatives import compute_gradient

_MAX_FINDINGS = 3
_MIN_RELATIVE_IMPORTANCE = 0.02
_MAX_GRADIENT_ROWS = 2_000
# An effect has a direction if its derivatives' sum is this fraction of their absolute sum.
_MIN_SIGN_AGREEMENT = 0.95


class Finding(NamedTuple):
    """A feature's importance, and whether the formula rises (1), falls (-1) or neither (0)."""

    name: str
    importance: float
    direction: int


def list_findings(
    tree: KSTTree, rows: np.ndarray, names: list[str], importances: pd.Series
) -> list[Finding]:
    """Return a finding for each of the largest ``importances``, which are sorted."""
    sample = rows[np.random.default_rng(0).permutation(len(rows))[:_MAX_GRADIENT_ROWS]]
    gradient = np.nan_to_num(compute_gradient(tree, sample), posinf=0, neginf=0)
    total = gradient.sum(axis=0)
    has_direction = np.abs(total) >= _MIN_SIGN_AGREEMENT * np.abs(gradient).sum(axis=0)
    directions = dict(zip(names, np.sign(total) * has_direction, strict=True))
    leading = importances[importances > _MIN_RELATIVE_IMPORTANCE * importances.max()]
    return [
        Finding(str(name), importance, int(directions.get(name, 0)))
        for name, importance in leading.head(_MAX_FINDINGS).items()
    ]
