"""The Pareto front that a fit returns."""

import math
from typing import Any, NamedTuple

import numpy as np

from deap_kst.objectives.likelihoods import HeavyTailed, Likelihood
from deap_kst.trees import KSTTree
from deap_kst.trees.ties import NamedConstants
from deap_kst.uncertainty.summary import Uncertainty


class Decomposition(NamedTuple):
    """A formula as a form with named parts: a template's unknowns, or constants per group.

    :ivar form: text for display, which is never parsed.
    :ivar parts: each part as a tree of the model's features.
    """

    form: str
    parts: dict[str, KSTTree]
    is_grouped: bool = False


class Candidate(NamedTuple):
    """A formula in the user's units, and its loss on the training rows."""

    tree: KSTTree
    loss: float
    description_length: float = math.inf
    decomposition: Decomposition | None = None
    named_constants: NamedConstants | None = None
    uncertainty: Uncertainty | None = None
    held_out_loss: float | None = None


class Front(NamedTuple):
    """One output's candidates, simplest first, and the position of the one in use."""

    candidates: list[Candidate]
    chosen: int
    likelihood: Likelihood | None = None
    outlier_rows: tuple[int, ...] = ()


def filter_dominated(candidates: list[Candidate]) -> list[Candidate]:
    """Return the first candidate, and those with a lower loss than all before them."""
    kept = candidates[:1]
    for candidate in candidates[1:]:
        if candidate.loss < kept[-1].loss:
            kept.append(candidate)
    return kept


def compute_support(front: Front) -> np.ndarray:
    """Return each candidate's posterior probability among those of the front."""
    lengths = np.array([candidate.description_length for candidate in front.candidates])
    with np.errstate(invalid="ignore"):
        odds = np.exp(lengths.min() - lengths)
    return odds / odds.sum()


def mark_outliers(front: Front, X: np.ndarray, y: np.ndarray, row_indices: Any) -> Front:
    """Return the front with the rows that its noise model takes for outliers.

    :param row_indices: the index of each row of ``X`` in the user's table.
    """
    if not isinstance(front.likelihood, HeavyTailed):
        return front
    predictions = front.candidates[front.chosen].tree.predict(X)
    is_outlier = front.likelihood.find_outliers(y, predictions)
    return front._replace(
        outlier_rows=tuple(int(row_indices[i]) for i in np.flatnonzero(is_outlier))
    )
