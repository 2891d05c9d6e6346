"""The costs of a new process: imports, compilation, the first fit and the command line."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pandas as pd

import deap_kst as kst
from baselines import markdown
from baselines.benchmark.worker import Worker
from baselines.speed.inputs import generate_noisy_rows, warm_up
from baselines.speed.timing import (
    CALL_TIMEOUT,
    SIZE_FACTOR,
    format_duration,
    format_growth_row,
    format_growth_table,
    time_call,
    time_fastest_call,
    time_fit,
)

_ROWS = 300
_STARTUP_COMMANDS = {
    "`deap-kst --help`": ["-m", "deap_kst.cli", "--help"],
    "`import deap_kst`": ["-c", "import deap_kst"],
    "`from deap_kst import KSTRegressor`": ["-c", "from deap_kst import KSTRegressor"],
    "its libraries alone": ["-c", "import autograd, numba, pandas, sklearn.base, sympy"],
    "`import numpy, pandas`": ["-c", "import numpy, pandas"],
    "`import vtf`": ["-c", "import vtf"],
}
_COMMANDS = {
    "fit --rounds 1": "rows.csv --output model.json",
    "predict": "model.json rows.csv",
    "explain": "model.json rows.csv --output report.html",
}


def measure_startup() -> str:
    rows = [
        [name, format_duration(time_fastest_call(partial(_run_python, *arguments)))]
        for name, arguments in _STARTUP_COMMANDS.items()
    ]
    with (
        TemporaryDirectory() as directory,
        patch.dict(os.environ, DEAP_KST_CACHE=directory),
        Worker() as worker,
    ):
        cold, warm = (worker.call(time_call, warm_up, timeout=CALL_TIMEOUT) for _ in range(2))
    rows.append(["compiling, with empty caches", format_duration(cold - warm)])
    return markdown.format_table(["in a new process", "time"], rows)


def measure_default_fits() -> str:
    small, large = (dict(_time_default_fits(_ROWS * factor)) for factor in (1, SIZE_FACTOR))
    return format_growth_table(
        format_growth_row(job, f"{_ROWS} rows", small[job], large[job]) for job in small
    )


def _time_default_fits(row_count: int) -> Iterator[tuple[str, float]]:
    X, y = generate_noisy_rows(row_count)
    fit = partial(time_fit, kst.KSTRegressor(random_state=0), X, y)
    with Worker() as worker:
        (first, _), (second, selection_seconds) = (
            worker.call(fit, timeout=CALL_TIMEOUT) for _ in range(2)
        )
    yield "`KSTRegressor().fit`, first in a process", first
    yield "the second fit", second
    yield "of which refitting and simplifying", selection_seconds
    with TemporaryDirectory() as directory:
        pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(Path(directory, "rows.csv"), index=False)
        for name, files in _COMMANDS.items():
            run = partial(
                _run_python, *f"-m deap_kst.cli {name} {files}".split(), directory=directory
            )
            yield f"`deap-kst {name}`", time_call(run)


def _run_python(*arguments: str, directory: str | None = None) -> None:
    process = subprocess.run(
        [sys.executable, *arguments], cwd=directory, capture_output=True, text=True
    )
    if process.returncode:
        raise OSError(f"python {' '.join(arguments)} failed: {process.stderr}")
