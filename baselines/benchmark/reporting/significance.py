"""Significance tests that compare methods over problems.

The unit of observation is a problem, scored by its logarithmic test error averaged over seeds.
Seeds of one problem are not independent observations of a method's quality.
"""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from baselines.benchmark.reporting.scores import SETTING, format_entry, format_setting, score_runs
from baselines.benchmark.reporting.tables import Table

ALPHA = 0.05
_RESAMPLE_COUNT = 4999


@dataclass(frozen=True)
class Comparison:
    """``log_errors`` and ``ranks`` have a row a problem and a column a method, the best first.

    ``pairs`` has the columns p and holm, for each pair of methods. With two methods there is no
    Friedman test, and ``friedman_p`` is None.
    """

    log_errors: pd.DataFrame
    ranks: pd.DataFrame
    friedman_p: float | None
    pairs: pd.DataFrame

    def find_cliques(self) -> list[list[str]]:
        """Return the maximal groups of adjacent methods with no significant difference."""
        methods = list(self.ranks.columns)
        if self.friedman_p is not None and self.friedman_p >= ALPHA:
            return [methods]
        cliques: list[list[str]] = []
        for start, stop in itertools.product(range(len(methods)), range(len(methods), 0, -1)):
            group = methods[start:stop]
            if len(group) < 2 or (cliques and set(group) <= set(cliques[-1])):
                continue
            if all(self.pairs["holm"][pair] >= ALPHA for pair in itertools.combinations(group, 2)):
                cliques.append(group)
        return cliques


def compare_methods(runs: pd.DataFrame) -> dict[str, Comparison]:
    """Return a comparison for each suite and noise level with at least 2 methods and 2 problems.

    Only the splits on which every method ran are used, so that the tests are paired.
    """
    comparisons = {}
    for setting, rows in score_runs(runs).groupby(SETTING, sort=False):
        rows = rows.assign(entry=list(map(format_entry, rows["method"], rows["max_time"])))
        by_split = rows.pivot(index=["problem", "seed"], columns="entry", values="log_error")
        log_errors = by_split.dropna().groupby("problem").mean()
        if min(log_errors.shape) >= 2:
            comparisons[format_setting(*setting)] = compare_columns(log_errors)
    return comparisons


def compare_columns(log_errors: pd.DataFrame) -> Comparison:
    ranks = log_errors.rank(axis=1)
    methods = list(ranks.mean().sort_values(kind="stable").index)
    friedman_p = None
    if len(methods) > 2:
        is_all_tied = (log_errors.nunique(axis=1) == 1).all()
        friedman_p = (
            1.0 if is_all_tied else stats.friedmanchisquare(*log_errors.T.to_numpy()).pvalue
        )
    index = pd.MultiIndex.from_tuples(itertools.combinations(methods, 2))
    p = [_compute_wilcoxon_p(log_errors[a] - log_errors[b]) for a, b in index]
    pairs = pd.DataFrame({"p": p, "holm": adjust_by_holm(p)}, index=index)
    return Comparison(log_errors[methods], ranks[methods], friedman_p, pairs)


def _compute_wilcoxon_p(differences: pd.Series) -> float:
    """Return the two-sided p-value. Exact ties, as when both methods are exact, are dropped."""
    nonzero = differences[differences != 0].to_numpy()
    return float(stats.wilcoxon(nonzero).pvalue) if len(nonzero) > 1 else 1.0


def adjust_by_holm(p_values: ArrayLike) -> np.ndarray:
    """Return p-values that control the family-wise error rate, by Holm's step-down method."""
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def bootstrap_mean(values: ArrayLike) -> np.ndarray:
    """Return the mean and the ends of its percentile interval at the level 1 − `ALPHA`."""
    sample = np.asarray(values, dtype=float)
    resamples = np.random.default_rng(0).choice(sample, (_RESAMPLE_COUNT, len(sample)))
    return np.append(sample.mean(), np.quantile(resamples.mean(axis=1), [ALPHA / 2, 1 - ALPHA / 2]))


def build_significance_tables(comparisons: dict[str, Comparison]) -> dict[str, Table]:
    tables = {}
    for title, comparison in comparisons.items():
        tables[f"{title}: ranks"] = _build_rank_table(comparison)
        tables[f"{title}: pairs"] = _build_pair_table(comparison)
    return tables


def _build_rank_table(comparison: Comparison) -> Table:
    rows = [
        [
            method,
            _format_interval(bootstrap_mean(ranks), ".2f"),
            _format_interval(np.exp(bootstrap_mean(comparison.log_errors[method])), ".2g"),
        ]
        for method, ranks in comparison.ranks.items()
    ]
    note = f"{len(comparison.ranks)} problems, ranked by test error, "
    note += f"with {1 - ALPHA:.0%} bootstrap intervals over problems."
    if comparison.friedman_p is not None:
        note += f" Friedman test: p = {comparison.friedman_p:.2g}."
    return Table(["method", "mean rank", "error"], rows, note)


def _build_pair_table(comparison: Comparison) -> Table:
    rows = []
    for (a, b), p, holm in comparison.pairs.itertuples():
        differences = comparison.log_errors[a] - comparison.log_errors[b]
        counts = "–".join(str((np.sign(differences) == sign).sum()) for sign in (-1, 0, 1))
        ratio = _format_interval(np.exp(bootstrap_mean(differences)), ".2g")
        rows.append([a, b, counts, ratio, f"{p:.2g}", f"{holm:.2g}"])
    header = ["method", "against", "wins–ties–losses", "error ratio", "p", "Holm-corrected p"]
    return Table(header, rows, "Two-sided Wilcoxon signed-rank tests on the logarithmic errors.")


def _format_interval(values: np.ndarray, format_spec: str) -> str:
    return "{} ({} to {})".format(*(format(value, format_spec) for value in values))
