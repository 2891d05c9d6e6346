"""A study's design, which is saved in its directory."""

import itertools
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self

from baselines.benchmark.methods import parse_method
from baselines.benchmark.problems import Problem
from baselines.benchmark.runner import Run
from baselines.benchmark.suites import load_suite
from deap_kst.atomic import write_atomically

_FILE = "study.json"


@dataclass(frozen=True)
class Study:
    suites: Sequence[str] = ("paper",)
    methods: Sequence[str] = ("kst",)
    times: Sequence[float] = (10.0,)
    noises: Sequence[float] = (0.0,)
    seeds: int = 1
    problems: Sequence[str] = ("*",)
    rows: int | None = None
    cores: int = 1
    noise_kind: str = "absolute"

    @classmethod
    def open(cls, directory: Path, **changes: Any) -> Self:
        """Return the directory's design, or the default one, with ``changes`` applied."""
        if not (directory / _FILE).exists():
            return cls(**changes)
        saved = cls(**json.loads((directory / _FILE).read_text(encoding="utf-8")))
        for name in ("rows", "cores"):
            if name in changes and changes[name] != getattr(saved, name):
                raise ValueError(
                    f"The study in {directory} has {name}={getattr(saved, name)}. "
                    f"Runs with {name}={changes[name]} are not comparable: use a new directory."
                )
        return replace(saved, **changes)

    def save_if_new(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        if not (directory / _FILE).exists():
            write_atomically(directory / _FILE, json.dumps(asdict(self), indent=2) + "\n")

    def list_runs(self, data: Path | None = None) -> list[Run]:
        """Return the runs by method, since a change of method costs a new process and a warm-up."""
        methods = [parse_method(spec) for spec in self.methods]
        problems = self._select_problems(
            problem
            for suite in dict.fromkeys(self.suites)
            for problem in load_suite(suite, data, self._is_selected)
        )
        if self.rows:
            problems = [replace(problem, row_count=self.rows) for problem in problems]
        grid = itertools.product(methods, self.times, range(self.seeds), self.noises, problems)
        return [
            Run(method, t, problem, noise, seed, self.noise_kind)
            for method, t, seed, noise, problem in grid
        ]

    def _is_selected(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.problems)

    def _select_problems(self, problems: Iterable[Problem]) -> list[Problem]:
        selected = [problem for problem in problems if self._is_selected(problem.name)]
        if not selected:
            raise ValueError(f"No problem of {list(self.suites)} matches {list(self.problems)}.")
        (suite, name), count = Counter((p.suite, p.name) for p in selected).most_common(1)[0]
        if count > 1:
            raise ValueError(f"The suite {suite} has {count} problems named {name!r}.")
        return selected
