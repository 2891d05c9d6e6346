"""Shapley values of a formula, for all rows at once."""

from collections.abc import Callable, Hashable
from functools import partial
from math import comb

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from deap_kst.estimators.base import FormulaModel
from deap_kst.explain.arguments import get_tree, label_rows, validate_rows
from deap_kst.preprocessing.frames import compute_typical_row, to_pandas
from deap_kst.trees import KSTTree
from deap_kst.trees.terms import split_terms

# At about this many features in a term, enumerating coalitions costs as much as sampling orders.
_MAX_EXACT_FEATURES = 14
_PERMUTATION_COUNT = 64
_BLOCK_VALUE_COUNT = 2**17

# The features of each column, which join a coalition together.
Groups = list[list[int]]
Algorithm = Callable[[KSTTree, Groups, np.ndarray, np.ndarray], np.ndarray]


def attributions(
    model: FormulaModel, X: ArrayLike, baseline: ArrayLike | None = None, output: Hashable = None
) -> pd.DataFrame:
    """Return each column's Shapley value at each row, in the formula's unit.

    A row sums to the formula's value there, minus its mean over ``baseline``. The values are
    exact unless one term reads more than 14 columns; that term's are then a mean over 128
    permutations of its columns, with the same sum. They are NaN where a row and a baseline row
    combine to a point outside the formula's domain.

    :param baseline: one row or several; time grows with their number. The default is the median
        of each numeric column of ``X``, and the mode of the others.
    """
    tree, rows, encoder = get_tree(model, output), validate_rows(model, X), model.encoder_
    if baseline is None:
        if len(rows) < 2:
            raise ValueError("X has one row, so a baseline is required")
        baseline = compute_typical_row(to_pandas(X))
    references = validate_rows(model, baseline)
    if np.isnan(references[:, tree.features]).any():
        raise ValueError("baseline holds NaN or a category that the model was not trained on")
    values = np.zeros((len(rows), len(encoder.columns)))
    # Shapley values are linear, so each term is a small game among its own columns.
    for term in split_terms(tree):
        if players := encoder.group_features(term.features):
            groups = list(players.values())
            algorithm, values_per_row = _select_algorithm(len(groups))
            block_size = max(1, _BLOCK_VALUE_COUNT // values_per_row)
            for start in range(0, len(rows), block_size):
                block = rows[start : start + block_size]
                # Mask the rounding error on columns that equal the baseline.
                total = sum(
                    algorithm(term, groups, block, reference)
                    * np.column_stack([(block[:, g] != reference[g]).any(axis=1) for g in groups])
                    for reference in references
                )
                values[start : start + block_size, list(players)] += total / len(references)
    return label_rows(X, values, encoder.column_names)


def _select_algorithm(feature_count: int) -> tuple[Algorithm, int]:
    """Return the Shapley algorithm for a term, and the number of values it stores per row."""
    if feature_count <= _MAX_EXACT_FEATURES:
        return partial(
            _enumerate_coalitions, _compute_coalition_weights(feature_count)
        ), 2**feature_count
    permutations = (
        np.random.default_rng(0).random((_PERMUTATION_COUNT, feature_count)).argsort(axis=1)
    )
    # A permutation and its reverse together are exact for interactions of two features.
    ranks = np.vstack([permutations, feature_count - 1 - permutations])
    return partial(_average_permutations, ranks), len(ranks) * (feature_count + 1)


def _compute_coalition_weights(n: int) -> np.ndarray:
    """Return the matrix that maps the 2ⁿ coalitions' values to n Shapley values."""
    is_member = np.indices((2,) * n).reshape(n, -1)
    coalition_sizes = is_member.sum(axis=0) - is_member
    size_weights = np.array([1 / (n * comb(n - 1, size)) for size in range(n)])
    return (2 * is_member - 1) * size_weights[coalition_sizes]


@np.errstate(all="ignore")
def _enumerate_coalitions(
    weights: np.ndarray, term: KSTTree, groups: Groups, rows: np.ndarray, reference: np.ndarray
) -> np.ndarray:
    # Each group is absent or present along an axis of its own. Broadcasting then computes a
    # branch only for the coalitions of the groups below it.
    columns = {}
    for axis, group in enumerate(groups):
        for j in group:
            absent_and_present = np.stack([np.full(len(rows), reference[j]), rows[:, j]])
            columns[j] = absent_and_present.reshape(2, *[1] * (len(groups) - 1 - axis), -1)
    coalition_values = term.on_grid(columns)
    return (weights @ coalition_values.reshape(-1, len(rows))).T


@np.errstate(all="ignore")
def _average_permutations(
    ranks: np.ndarray, term: KSTTree, groups: Groups, rows: np.ndarray, reference: np.ndarray
) -> np.ndarray:
    """Average marginal contributions. ``ranks[i, k]`` is group k's index in permutation i."""
    prefix_lengths = np.arange(ranks.shape[1] + 1)[:, None]
    columns = {
        j: np.where(ranks[:, k, None, None] < prefix_lengths, rows[:, j], reference[j])
        for k, group in enumerate(groups)
        for j in group
    }
    contributions = np.diff(term.on_grid(columns), axis=1)
    return np.take_along_axis(contributions, ranks[:, :, None], axis=1).mean(axis=0).T
