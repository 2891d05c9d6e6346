"""RILS-ROLS: iterated local search with ordinary least squares, in C++."""

import io
import math
import warnings
from contextlib import redirect_stdout
from importlib.metadata import version

import numpy as np

from baselines.peers.peer import PeerRegressor
from deap_kst.extras import require

_MAX_FIT_CALLS = 2**31 - 1


class RilsRolsRegressor(PeerRegressor):
    """rils-rols's ``RILSROLSRegressor``; see `PeerRegressor` for the parameters.

    ``max_time`` is rounded up to whole seconds, and the search uses one core. The package prints
    its constants to six decimals, so data far from unit scale needs ``standardize``.
    """

    def _search(self, X: np.ndarray, y: np.ndarray, seed: int, core_count: int) -> None:
        budget = {}
        if self.max_time is not None:
            # It stops once the elapsed whole seconds exceed its limit, which is one second late.
            budget = {"max_time": math.ceil(self.max_time) - 1, "max_fit_calls": _MAX_FIT_CALLS}
        # Importing the package disables all warnings, and its constructor prints.
        with warnings.catch_warnings(), redirect_stdout(io.StringIO()):
            package = require("rils_rols.rils_rols", "rils-rols")
            engine = package.RILSROLSRegressor(**self._apply_options(random_state=seed, **budget))
            # Skip its sympy.simplify, whose thread outlives its timeout and can run for minutes.
            engine.call_model_symplify = lambda: None
            engine.fit(np.ascontiguousarray(X), y)
        self.model_ = engine.model
        self.version_ = version("rils-rols")
