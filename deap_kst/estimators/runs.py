"""The state from which a search continues: after a fit ends, or after it is killed."""

from dataclasses import dataclass, field
from typing import Any

from deap_kst.gp.statistics import OperatorStatistics
from deap_kst.preprocessing.scaling import AffineScaler
from deap_kst.trees import KSTTree

# A round gets its own history entry only if it lowers the error to this fraction.
_HISTORY_ERROR_RATIO = 0.99


@dataclass
class SMPFState:
    """Algorithm 1 after a generation has been evaluated.

    :ivar front: the Pareto front of all trees ever evaluated. Fixed-rate descent can make a
        survivor worse, so these are copies.
    """

    rng_state: tuple[Any, ...]
    population: list[KSTTree] = field(default_factory=list)
    front: list[KSTTree] = field(default_factory=list)


@dataclass
class Run:
    """One output's search.

    :ivar state: an ``Archipelago`` or an ``SMPFState``, once the search has started.
    :ivar scaler: the units of the trees in ``state``.
    :ivar scoring_fingerprint: identifies the data and settings under which ``state`` was scored.
    :ivar sampling_trees: the trees, in the user's units, whose residuals have changed the row
        sample. With ``seed`` they determine it, so that no rows need to be stored.
    :ivar round_count: the rounds or generations that the latest fit has added.
    :ivar history: the round and the lowest relative error, at each improvement and at the end.
    :ivar statistics: of an island search's operators. Files omit them, as times vary between runs.
    """

    seed: int
    state: Any = None
    scaler: AffineScaler | None = None
    scoring_fingerprint: str = ""
    sampling_trees: list[KSTTree] = field(default_factory=list)
    round_count: int = 0
    history: list[tuple[int, float]] = field(default_factory=list)
    statistics: OperatorStatistics = field(default_factory=OperatorStatistics, compare=False)

    def record_error(self, error: float) -> None:
        """Append a round's error. Rounds without improvement do not make ``history`` longer."""
        history = self.history
        round_number = history[-1][0] + 1 if history else 1
        if len(history) > 1 and history[-1][1] > _HISTORY_ERROR_RATIO * history[-2][1]:
            history.pop()
        history.append((round_number, float(error)))
