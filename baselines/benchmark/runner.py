"""Executes one run in worker processes, so that a crash or a hang becomes a results row."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import sympy

from baselines.benchmark.black_boxes import BlackBoxProblem
from baselines.benchmark.fitting import fit_method
from baselines.benchmark.measures import judge_recovery, judge_symbolic_solution
from baselines.benchmark.methods import Method
from baselines.benchmark.problems import FormulaProblem, Problem, Split, Variable
from baselines.benchmark.results import KEY, Results
from baselines.benchmark.worker import CallFailed, Worker

_WARM_UP_TIMEOUT = 1200.0
_WARM_UP_MAX_TIME = 0.5
_JUDGE_TIMEOUT = 20.0

Row = dict[str, Any]


@dataclass(frozen=True)
class Run:
    method: Method
    max_time: float
    problem: Problem
    noise: float
    seed: int
    noise_kind: str = "absolute"

    @property
    def key(self) -> tuple[Any, ...]:
        """The values of the columns `KEY`."""
        noise = self.noise, self.noise_kind if self.noise else "absolute"
        problem = self.problem.suite, self.problem.name
        return self.method.name, self.max_time, *problem, *noise, self.seed


def list_pending_runs(runs: Iterable[Run], results: Results) -> list[Run]:
    recorded = set(results.read()[list(KEY)].itertuples(index=False, name=None))
    return [run for key, run in {run.key: run for run in runs}.items() if key not in recorded]


class Runner:
    """Executes one run at a time, and reuses its two processes between runs of a method."""

    def __init__(self) -> None:
        self._fitter, self._judge = Worker(), Worker()
        self._factory: str | None = None

    def execute_run(self, run: Run, core_count: int, grace: float) -> Row:
        """Return the run's row. The fit times out after ``2 * max_time + grace`` seconds."""
        split = run.problem.split(run.seed, run.noise, run.noise_kind)
        row = dict(zip(KEY, run.key, strict=True))
        row |= {"cores": core_count, "rows": len(split.y_train), "status": "ok", "accurate": False}
        if split.truth is not None:
            row["symbolic"] = row["recovered"] = False
        if run.method.factory != self._factory:
            self._fitter.stop()
            self._factory = run.method.factory
        try:
            if not self._fitter.is_running:
                self._warm_up(run, core_count)
            arguments = run.method, split, run.max_time, run.seed, core_count
            timeout = 2 * run.max_time + grace
            measures, formula = self._fitter.call(fit_method, *arguments, timeout=timeout)
        except CallFailed as failure:
            return row | {"status": failure.status, "message": str(failure)}
        row |= measures
        if split.truth is not None and formula is not None:
            row |= self._judge_formula(formula, split, row["r2"])
        return row

    def stop(self) -> None:
        self._fitter.stop()
        self._judge.stop()

    def _judge_formula(self, formula: sympy.Expr, split: Split, r2: float) -> Row:
        verdicts: Row = {}
        for measure, judge, arguments in (
            ("recovered", judge_recovery, (formula, split)),
            ("symbolic", judge_symbolic_solution, (formula, split, r2)),
        ):
            try:
                verdicts[measure] = self._judge.call(judge, *arguments, timeout=_JUDGE_TIMEOUT)
            except CallFailed as failure:
                verdicts["message"] = f"{measure} check: {failure}"
        return verdicts

    def _warm_up(self, run: Run, core_count: int) -> None:
        """Make untimed fits, so that no method's time includes imports or compilation.

        Compilation may use up the first fit's time before its later stages run, hence the second.
        """
        x, y = sympy.symbols("x y")
        variables = dict.fromkeys("xy", Variable(1, 2))
        problem: Problem = FormulaProblem("", "", x * sympy.sin(y), variables, row_count=200)
        if isinstance(run.problem, BlackBoxProblem):
            split = problem.split(0)
            problem = BlackBoxProblem("", "", split.X_train.assign(target=split.y_train))
        for noise in (0.1, 0.0):
            arguments = run.method, problem.split(0, noise), _WARM_UP_MAX_TIME, 0, core_count
            try:
                self._fitter.call(fit_method, *arguments, timeout=_WARM_UP_TIMEOUT)
            except CallFailed as failure:
                # An estimator that rejects this problem may still fit the study's.
                if failure.status != "error":
                    raise
