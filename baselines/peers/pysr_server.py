"""A script that answers each line of JSON on its input with one PySR fit.

It runs in PySR's interpreter, which need not have this project installed.
"""

import inspect
import json
import os
import sys
import traceback
import warnings
from typing import Any


def translate_settings_to_version_0(settings: dict[str, Any]) -> dict[str, Any]:
    """Return the settings under the parameter names of PySR 0.16."""
    settings = dict(settings)
    threaded = settings.pop("parallelism") == "multithreading"
    if "ncycles_per_iteration" in settings:
        settings["ncyclesperiteration"] = settings.pop("ncycles_per_iteration")
    procs = int(os.environ["JULIA_NUM_THREADS"]) if threaded else 0
    return {**settings, "multithreading": threaded, "procs": procs}


def fit_model(X: list[list[float]], y: list[float], settings: dict[str, Any]) -> dict[str, Any]:
    import numpy as np
    import pysr

    if "parallelism" not in inspect.signature(pysr.PySRRegressor).parameters:
        settings = translate_settings_to_version_0(settings)
    model = pysr.PySRRegressor(**settings).fit(np.array(X), np.array(y))
    return {
        "formula": str(model.sympy()),
        "front": [str(formula) for formula in model.equations_["sympy_format"]],
        "loss": float(model.get_best()["loss"]),
        "version": pysr.__version__,
    }


def serve_requests() -> None:
    # Julia reads keys from stdin and prints to stdout, so the protocol moves to copies of them.
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(sys.stderr.fileno(), 1)
    warnings.simplefilter("ignore")
    for line in requests:
        try:
            reply = fit_model(**json.loads(line))
        except Exception as error:
            missing = isinstance(error, ModuleNotFoundError) and error.name in ("numpy", "pysr")
            reply = {"error": "".join(traceback.format_exception_only(error)), "missing": missing}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    serve_requests()
