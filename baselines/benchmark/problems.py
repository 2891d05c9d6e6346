"""Problems: sources of training and test rows that repeat exactly from a seed."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import sympy

from baselines.formulas import compile_formula

TEST_ROW_COUNT = 1000
NOISE_KINDS = ("absolute", "relative")
MIN_TABLE_ROWS = 8
_MAX_REDRAWS = 1000


@dataclass(frozen=True)
class Noise:
    """Gaussian noise on the target.

    Its deviation is ``level`` times the target's RMS ("absolute", as in SRBench) or times each
    value ("relative").
    """

    level: float = 0.0
    kind: str = "absolute"

    def __post_init__(self) -> None:
        if self.kind not in NOISE_KINDS or not 0 <= self.level < np.inf:
            raise ValueError(
                f"noise must be at least 0 and noise_kind one of {NOISE_KINDS}, "
                f"not {self.level} and {self.kind!r}."
            )

    def apply(self, y: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        scale = np.abs(y) if self.kind == "relative" else np.sqrt(np.mean(y**2))
        return rng.normal(y, self.level * scale)


@dataclass(frozen=True)
class Variable:
    """The distribution of one input. With the scale "integer", ``high`` is excluded."""

    low: float
    high: float
    scale: str = "uniform"
    sign: str = "+"

    def __post_init__(self) -> None:
        if not -np.inf < self.low < self.high < np.inf:
            raise ValueError(f"a range needs low below high, not {self.low}:{self.high}.")
        if self.scale not in ("uniform", "log", "integer"):
            raise ValueError(f"a scale is uniform, log or integer, not {self.scale!r}.")
        if self.sign not in ("+", "-", "+-"):
            raise ValueError(f"a sign is +, - or +-, not {self.sign!r}.")
        if self.scale == "log" and self.low <= 0:
            raise ValueError(f"a log scale needs low above 0, not {self.low}.")

    def transform(self, quantiles: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Map uniform samples on [0, 1) to this distribution."""
        if self.scale == "log":
            values = self.low * (self.high / self.low) ** quantiles
        else:
            values = self.low + (self.high - self.low) * quantiles
        if self.scale == "integer":
            values = np.floor(values)
        if self.sign == "+-":
            return values * rng.choice([-1, 1], len(values))
        return -values if self.sign == "-" else values


@dataclass(frozen=True)
class Split:
    X_train: pd.DataFrame
    y_train: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray
    truth: sympy.Expr | None = None
    labels: np.ndarray | None = None
    """The test rows' true targets, where ``y_test`` is a black box's output."""
    noisy: bool = False
    """Whether noise was added to ``y_train``."""
    black_box: Any = None


@dataclass(frozen=True)
class Problem(ABC):
    suite: str
    name: str
    row_count: int = field(default=1000, kw_only=True)

    def split(self, seed: int, noise: float = 0.0, noise_kind: str = "absolute") -> Split:
        """Return the rows of one run. As in SRBench, only the training target gets noise."""
        rng = np.random.default_rng([seed, zlib.crc32(self.name.encode())])
        split = self._draw(rng)
        y_train = Noise(noise, noise_kind).apply(split.y_train, rng)
        return replace(split, y_train=y_train, noisy=split.noisy or noise > 0)

    @abstractmethod
    def _draw(self, rng: np.random.Generator) -> Split: ...


@dataclass(frozen=True)
class FormulaProblem(Problem):
    """A ground-truth formula and the distribution of its inputs.

    ``noise`` is the problem's own; `split` can add more. Unless ``max_abs_target`` is None, a point
    is redrawn while its value is undefined, zero or larger in magnitude.
    """

    truth: sympy.Expr
    variables: Mapping[str, Variable]
    noise: Noise = Noise()
    max_abs_target: float | None = None

    def sample(self, row_count: int, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
        function = compile_formula(self.truth, [sympy.Symbol(name) for name in self.variables])
        X, y = np.empty((0, len(self.variables))), np.empty(0)
        for _ in range(_MAX_REDRAWS):
            quantiles = rng.random((row_count, len(self.variables))).T
            pairs = zip(self.variables.values(), quantiles, strict=True)
            columns = [variable.transform(column, rng) for variable, column in pairs]
            with np.errstate(all="ignore"):
                values = np.full(row_count, function(*columns), dtype=float)
            keep = self._is_acceptable(values)
            X, y = np.vstack([X, np.column_stack(columns)[keep]]), np.append(y, values[keep])
            if len(y) >= row_count:
                return pd.DataFrame(X[:row_count], columns=list(self.variables)), y[:row_count]
        raise ValueError(
            f"{self.name}: {self.truth} is undefined, zero or above max_abs_target="
            f"{self.max_abs_target} almost everywhere in its ranges."
        )

    def _is_acceptable(self, y: np.ndarray) -> np.ndarray:
        if self.max_abs_target is None:
            return np.full(len(y), True)
        return np.isfinite(y) & (y != 0) & (np.abs(y) <= self.max_abs_target)

    def _draw(self, rng: np.random.Generator) -> Split:
        X_train, y_train = self.sample(self.row_count, rng)
        X_test, y_test = self.sample(TEST_ROW_COUNT, rng)
        if not (np.isfinite(y_train).all() and np.isfinite(y_test).all()):
            raise ValueError(f"{self.name}: {self.truth} is not finite everywhere in its ranges.")
        if noisy := self.noise.level > 0:
            y_train = self.noise.apply(y_train, rng)
        return Split(X_train, y_train, X_test, y_test, self.truth, noisy=noisy)


@dataclass(frozen=True)
class TableProblem(Problem):
    """A table whose last column is the target.

    At most ``row_count`` rows are for training; the default limit and fraction are SRBench's. All
    others are test rows, unless the publisher provides a ``test_table``.
    """

    table: pd.DataFrame = field(repr=False)
    row_count: int = field(default=10_000, kw_only=True)
    train_fraction: float = 0.75
    truth: sympy.Expr | None = field(default=None, kw_only=True)
    test_table: pd.DataFrame | None = field(default=None, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        if self.table.shape[1] < 2 or len(self.table) < MIN_TABLE_ROWS:
            raise ValueError(
                f"{self.name}: a table needs at least 2 columns and {MIN_TABLE_ROWS} rows."
            )
        numbers = self.table.apply(pd.to_numeric, errors="coerce").astype(float)
        if invalid := list(numbers.columns[~np.isfinite(numbers).all()]):
            raise ValueError(f"{self.name}: columns {invalid} hold text, NaN or infinity.")

    def _draw(self, rng: np.random.Generator) -> Split:
        shuffled = self.table.astype(float).sample(frac=1, random_state=rng, ignore_index=True)
        X, y = self._extend_features(shuffled.iloc[:, :-1], rng), shuffled.iloc[:, -1].to_numpy()
        if self.test_table is None:
            count = min(self.row_count, int(self.train_fraction * len(X)))
            return Split(X[:count], y[:count], X[count:], y[count:], self.truth)
        test = self.test_table.astype(float)
        X, y = X[: self.row_count], y[: self.row_count]
        return Split(X, y, test.iloc[:, :-1], test.iloc[:, -1].to_numpy(), self.truth)

    def _extend_features(self, X: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        return X


@dataclass(frozen=True)
class StressProblem(TableProblem):
    """A small sample of a table, plus an irrelevant feature that leaves its training range.

    The feature is either log-normal, or normal with 2% of its values 50 times too large.
    """

    row_count: int = field(default=100, kw_only=True)

    def _extend_features(self, X: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        normal = rng.normal(size=len(X))
        skewed = np.exp(2 * normal)
        outlying = np.where(rng.random(len(X)) < 0.02, 50 * normal, normal)
        return X.assign(nuisance=skewed if rng.random() < 0.5 else outlying)
