"""`KSTRegressor` with one component disabled, as a method for the runner.

python -m baselines run DIRECTORY -m kst -m "baselines.ablation:Without(part='grafts')"
"""

import math
from typing import Any

from deap_kst import KSTRegressor, SearchConfig


def _disable_mutations(*names: str) -> SearchConfig:
    default, zeros = SearchConfig(), dict.fromkeys(names, 0.0)
    return SearchConfig(
        exploitation_mutation_weights={**default.exploitation_mutation_weights, **zeros},
        exploration_mutation_weights={**default.exploration_mutation_weights, **zeros},
        additive_mutation_weights={**default.additive_mutation_weights, **zeros},
    )


PARTS = {
    "grafts": SearchConfig(graft_weights={}),
    "growth": _disable_mutations(
        "mutAddTerm", "mutAddFactor", "mutAddPower", "mutAddPlane", "mutPowerLaw", "mutRelease"
    ),
    "solving": _disable_mutations("mutSolve"),
    "knees": SearchConfig(exploration_selection_penalties=(0.04, 0.8)),
    "pruning": SearchConfig(prune_offspring=False),
    "polishing": SearchConfig(polish_front=False),
    "restarts": SearchConfig(stagnation_limit=math.inf),
    "symmetries": SearchConfig(symmetry_seconds=math.inf),
    "tameness": SearchConfig(check_domain=False),
}


class Without(KSTRegressor):
    """A `KSTRegressor` whose ``search_config`` is ``PARTS[part]``."""

    def __init__(
        self, part: str = "grafts", max_time: float | None = None, random_state: Any = None
    ) -> None:
        if part not in PARTS:
            raise ValueError(f"Unknown part {part!r}. Choose from {list(PARTS)}.")
        super().__init__(max_time=max_time, random_state=random_state)
        self.part = part

    @property
    def search_config(self) -> SearchConfig:  # type: ignore[override]
        return PARTS[self.part]
