"""eggp: genetic programming on an equality graph, in Haskell."""

import math
from importlib.metadata import version

import numpy as np
import pandas as pd

from baselines.peers.peer import PeerRegressor
from deap_kst.extras import require

# eggp subtracts this many seconds from its limit.
_RESERVED_SECONDS = 5
_MAX_GENERATIONS = 2**31 - 1


class EggpRegressor(PeerRegressor):
    """eggp's ``EGGP``; see `PeerRegressor` for the parameters.

    The search gets ``max_time`` rounded up to whole seconds, and checks it between generations.
    eggp then computes confidence intervals, with no time limit. It takes no seed, and its thread
    count is fixed by the first fit in a process. ``loss_`` is the training MSE that it computed.
    """

    def _search(self, X: np.ndarray, y: np.ndarray, seed: int, core_count: int) -> None:
        eggp = require("eggp", "eggp")
        budget = {}
        if self.max_time is not None:
            limit = math.ceil(self.max_time) + _RESERVED_SECONDS
            budget = {"max_time": limit, "gen": _MAX_GENERATIONS}
        settings = self._apply_options(
            nonterminals="add,sub,mul,div,square,sqrt,exp,log,sin,cos,tanh", maxSize=30, **budget
        )
        # By default the Haskell runtime starts 4 threads, and takes over Ctrl-C for good.
        flags = [f"-N{core_count}", "--install-signal-handlers=no"]
        with eggp.hs_rts_init(["eggp", "+RTS", *flags, "-RTS"]):
            front = eggp.EGGP(**settings).fit(X, y).results
        losses = pd.to_numeric(front["loss_train"], errors="coerce").dropna()
        expressions = front["Expression"].astype(str)
        self.model_, self.loss_ = expressions[losses.idxmin()], float(losses.min())
        self.front_models_ = list(expressions[losses.index])
        self.version_ = version("eggp")
