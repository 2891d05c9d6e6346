"""PySR: regularised evolution in Julia."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from baselines.peers.peer import PeerRegressor
from deap_kst.extras import build_missing_package_error

PYTHON_VARIABLE = "DEAP_KST_PYSR_PYTHON"

# Julia takes minutes to start and compile, so each interpreter keeps running until this one exits.
_servers: dict[tuple[str, int], subprocess.Popen[str]] = {}


class PySRRegressor(PeerRegressor):
    """PySR's regressor, run in a second process; see `PeerRegressor` for the other parameters.

    ``python`` is the command that starts an interpreter with PySR, such as
    ``"conda run --no-capture-output -n pysr python"``. It defaults to the environment variable
    DEAP_KST_PYSR_PYTHON, and then to this interpreter. ``options`` must be JSON values.
    ``loss_`` is the training loss as Julia computed it.
    """

    def __init__(
        self,
        max_time: float | None = None,
        random_state: Any = None,
        n_jobs: int = 1,
        standardize: bool = False,
        options: Mapping[str, Any] | None = None,
        python: str | None = None,
    ) -> None:
        super().__init__(max_time, random_state, n_jobs, standardize, options)
        self.python = python

    def _search(self, X: np.ndarray, y: np.ndarray, seed: int, core_count: int) -> None:
        python = self.python or os.environ.get(PYTHON_VARIABLE) or sys.executable
        request = {
            "X": X.tolist(),
            "y": y.tolist(),
            "settings": self._build_settings(y, seed, core_count),
        }
        reply = _send_request(python, core_count, request)
        if reply.get("missing"):
            raise build_missing_package_error("pysr", "pysr")
        if "error" in reply:
            raise RuntimeError(f"PySR failed: {reply['error']}")
        self.model_, self.front_models_ = reply["formula"], reply["front"]
        self.loss_, self.version_ = reply["loss"], reply["version"]

    def _build_settings(self, y: np.ndarray, seed: int, core_count: int) -> dict[str, Any]:
        timed = {
            "timeout_in_seconds": float(self.max_time or 0),
            "niterations": 10**6,
            # With batches, the best of docs/benchmarks.md's grid that keeps to a short limit.
            "populations": 4 * core_count,
            "ncycles_per_iteration": 100,
        }
        return self._apply_options(
            binary_operators=["+", "-", "*", "/"],
            unary_operators=["square", "sqrt", "exp", "log", "sin", "cos", "tanh"],
            maxsize=30,
            batching=len(y) > 200,
            # The default of PySR 0.16. Without it, PySR 2 makes no batches up to 1,000 rows.
            batch_size=50,
            early_stop_condition=1e-12 * float(y.var()),
            parallelism="serial" if core_count == 1 else "multithreading",
            deterministic=core_count == 1,
            random_state=seed,
            temp_equation_file=True,
            progress=False,
            verbosity=0,
            **({} if self.max_time is None else timed),
        )


def split_command(command: str, is_windows: bool = os.name == "nt") -> list[str]:
    """Split a command line. An executable's path needs no quotes, and Windows has no escapes."""
    if shutil.which(command):
        return [command]
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if is_windows:
        lexer.escape = ""
    return list(lexer)


def _send_request(python: str, core_count: int, request: dict[str, Any]) -> dict[str, Any]:
    line = json.dumps(request)
    # Only a server that has replied returns to the pool, or the next request would read its reply.
    server = _servers.pop((python, core_count), None) or _start_server(python, core_count)
    assert server.stdin and server.stdout
    try:
        print(line, file=server.stdin, flush=True)
        reply = json.loads(server.stdout.readline())
    except (BrokenPipeError, json.JSONDecodeError):
        server.kill()
        raise RuntimeError(f"PySR's interpreter, `{python}`, exited without a reply.") from None
    except BaseException:
        server.kill()
        raise
    _servers[python, core_count] = server
    return reply


def _start_server(python: str, core_count: int) -> subprocess.Popen[str]:
    threads = dict.fromkeys(["JULIA_NUM_THREADS", "PYTHON_JULIACALL_THREADS"], str(core_count))
    return subprocess.Popen(
        [*split_command(python), str(Path(__file__).with_name("pysr_server.py"))],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env={**os.environ, **threads},
    )
