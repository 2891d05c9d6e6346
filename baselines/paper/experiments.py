"""Which method runs on which problem, with the hyperparameters of the paper's appendix E."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from baselines.benchmark.methods import BUILT_IN, Method, parse_method
from baselines.benchmark.problems import Problem
from baselines.benchmark.runner import Run
from baselines.benchmark.study import Study
from baselines.benchmark.suites import load_suite
from baselines.paper.black_boxes import BLACK_BOXES, PaperBlackBoxProblem, load_black_box_problem
from baselines.paper.tables import read_published_figures

_TRAINING_ROWS = 100
_PRIMITIVES = {"smpf": {}, "smpf-set1": {"primitives": "set1"}, "smpf-set2": {"primitives": "set2"}}
_COMMON_SETTINGS = {"population_size": 20, "survivors": 4, "steps": 20, "max_time": None}
# With one middle node a crossover would only copy the other parent, so every child is a mutant.
_EXPERIMENT_1 = {
    "generations": 30,
    "learning_rate": 0.1,
    "min_nodes": 1,
    "max_nodes": 1,
    "crossover_pb": 0.0,
    "delete_pb": 0.0,
}
_EXPERIMENT_3 = {
    "generations": 20,
    "learning_rate": 0.05,
    "min_nodes": 2,
    "max_nodes": 2,
    "connect_pb": 0.6,
    "crossover_pb": 0.7,
    "delete_pb": 0.5,
}
METHODS = ("kst", *_PRIMITIVES, "sm", "sp", "sp-poly", "gplearn", "operon", "pysr")


@dataclass(frozen=True)
class PaperStudy(Study):
    """SMPF runs its published number of generations; the time limit is for the others."""

    methods: Sequence[str] = METHODS
    seeds: int = 5

    def list_runs(self, data: Path | None = None) -> list[Run]:
        functions = [replace(p, row_count=_TRAINING_ROWS) for p in load_suite("paper")]
        black_boxes = [
            load_black_box_problem(name, data) for name in BLACK_BOXES if self._is_selected(name)
        ]
        problems = self._select_problems([*functions, *black_boxes])
        return [
            Run(method, self.times[0], problem, 0.0, seed)
            for name in self.methods
            for seed in range(self.seeds)
            for problem, method in _pair_with_problems(name, problems)
        ]


def _pair_with_problems(name: str, problems: Sequence[Problem]) -> list[tuple[Problem, Method]]:
    if name not in _PRIMITIVES:
        method = parse_method(name)
        return [(problem, method) for problem in problems]
    figures = read_published_figures()
    published_problems = set(figures.loc[figures["method"] == name, "problem"])
    return [
        (problem, _build_smpf_method(name, problem))
        for problem in problems
        if problem.name in published_problems
    ]


def _build_smpf_method(name: str, problem: Problem) -> Method:
    settings = _EXPERIMENT_3 if isinstance(problem, PaperBlackBoxProblem) else _EXPERIMENT_1
    return Method(name, BUILT_IN["smpf"], {**_COMMON_SETTINGS, **settings, **_PRIMITIVES[name]})
