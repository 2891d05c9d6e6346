"""The adapters' base class: shared parameters, and scaling that is folded into the formula."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import sympy
from joblib import effective_n_jobs
from sklearn.preprocessing import StandardScaler

from baselines.formulas import parse_foreign_formula
from baselines.regressor import FormulaRegressor


class PeerRegressor(FormulaRegressor):
    """A regressor that delegates the search to another package.

    :param max_time: seconds for the search, or None for the package's own stopping rule.
    :param n_jobs: cores for the search; -1 uses all.
    :param standardize: search on centred, scaled data, as SRBench does for measured tables. The
        formula is in the original units either way.
    :param options: keyword arguments for the package's own estimator, which override the adapter's.
    """

    model_: Any

    def __init__(
        self,
        max_time: float | None = None,
        random_state: Any = None,
        n_jobs: int = 1,
        standardize: bool = False,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.max_time = max_time
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.standardize = standardize
        self.options = options

    def _fit(self, X: np.ndarray, y: np.ndarray, seed: int) -> None:
        table = np.column_stack([X, y])
        self.shift_, self.scale_ = np.zeros(table.shape[1]), np.ones(table.shape[1])
        if self.standardize:
            scaler = StandardScaler().fit(table)
            self.shift_, self.scale_ = scaler.mean_, scaler.scale_
        table = (table - self.shift_) / self.scale_
        self._search(table[:, :-1], table[:, -1], seed, effective_n_jobs(self.n_jobs))

    @property
    def front_(self) -> pd.DataFrame:
        """The formulas that the package chose from, such as its Pareto front, as ``formula``."""
        inputs = self._create_symbols()
        models = getattr(self, "front_models_", [self.model_])
        return pd.DataFrame({"formula": [self._convert_model(each, inputs) for each in models]})

    def _build_formula(self, inputs: Sequence[sympy.Expr]) -> sympy.Expr:
        return self._convert_model(self.model_, inputs)

    def _convert_model(self, model: Any, inputs: Sequence[sympy.Expr]) -> sympy.Expr:
        if not self.standardize:
            return self._translate(model, inputs)
        columns = zip(inputs, self.shift_[:-1], self.scale_[:-1], strict=True)
        scaled = [(x - shift) / scale for x, shift, scale in columns]
        return self._translate(model, scaled) * self.scale_[-1] + self.shift_[-1]

    def _apply_options(self, **settings: Any) -> dict[str, Any]:
        return {**settings, **(self.options or {})}

    @abstractmethod
    def _search(self, X: np.ndarray, y: np.ndarray, seed: int, core_count: int) -> None:
        """Run the package. Set ``model_``, ``version_`` and, if it has one, ``front_models_``."""

    def _translate(self, model: Any, inputs: Sequence[sympy.Expr]) -> sympy.Expr:
        """Return a model applied to the inputs. By default a model is text in x0, x1, ..."""
        names = self._get_positional_names()
        replacements = dict(zip(map(sympy.Symbol, names), inputs, strict=True))
        return parse_foreign_formula(model, names).xreplace(replacements)
