"""Global explanations: Sobol indices of columns and of pairs of columns."""

from collections.abc import Callable, Hashable
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from deap_kst.estimators.base import FormulaModel
from deap_kst.explain.arguments import get_tree, validate_rows
from deap_kst.trees import KSTTree
from deap_kst.trees.statistics import sample_with_tails
from deap_kst.trees.terms import split_terms

# The indices then have a standard error of about 1% of their size.
_ROW_PAIR_COUNT = 2**15


def importances(model: FormulaModel, X: ArrayLike, output: Hashable = None) -> pd.Series:
    """Return each column's total Sobol index, largest first.

    That is half the mean squared change in the formula when the column takes another row's
    value, as a fraction of the formula's variance over ``X``. It has no unit.
    """
    tree = get_tree(model, output)
    evaluate_swapped, compute_variance_fraction = _prepare_pick_freeze(
        tree, validate_rows(model, X)
    )
    encoder = model.encoder_
    indices, original = np.zeros(len(encoder.columns)), evaluate_swapped(tree)
    for j, features in encoder.group_features(tree.features).items():
        indices[j] = compute_variance_fraction(evaluate_swapped(tree, *features) - original) / 2
    series = pd.Series(indices, encoder.column_names, name="importance")
    return series.sort_values(ascending=False, kind="stable")


def interactions(model: FormulaModel, X: ArrayLike, output: Hashable = None) -> pd.DataFrame:
    """Return the fraction of the variance that is due to the interaction of each column pair.

    This is the total interaction index. It is 0 where the two columns' effects are additive,
    and on the diagonal.
    """
    tree = get_tree(model, output)
    evaluate_swapped, compute_variance_fraction = _prepare_pick_freeze(
        tree, validate_rows(model, X)
    )
    encoder = model.encoder_
    terms = [(term, set(encoder.get_column_indices(term.features))) for term in split_terms(tree)]
    groups = encoder.group_features(tree.features)
    indices = np.zeros((len(encoder.columns), len(encoder.columns)))
    for i, j in combinations(groups, 2):
        if joint_edges := [term.root for term, columns in terms if {i, j} <= columns]:
            joint_tree = KSTTree(joint_edges)
            difference = (
                evaluate_swapped(joint_tree, *groups[i], *groups[j])
                - evaluate_swapped(joint_tree, *groups[i])
                - evaluate_swapped(joint_tree, *groups[j])
                + evaluate_swapped(joint_tree)
            )
            indices[i, j] = indices[j, i] = compute_variance_fraction(difference) / 4
    return pd.DataFrame(indices, encoder.column_names, encoder.column_names)


def _prepare_pick_freeze(
    tree: KSTTree, X: np.ndarray
) -> tuple[Callable[..., np.ndarray], Callable[[np.ndarray], float]]:
    """Return two functions for pick-freeze estimates on ``X``.

    The first evaluates a tree with the given features taken from other rows. The second returns
    a difference's mean square as a fraction of the variance of ``tree``.
    """
    if len(X) < 2:
        raise ValueError("X must have at least 2 rows to estimate a variance")
    X, weights = sample_with_tails(X, np.ones(len(X)), tree.features, _ROW_PAIR_COUNT)
    rng, pair_count = np.random.default_rng(0), max(_ROW_PAIR_COUNT, len(X))
    # Cycle through the rows, since sampling with replacement would omit some.
    base_rows, donor_rows = (
        rng.permutation(np.resize(rng.permutation(len(X)), pair_count)) for _ in range(2)
    )
    columns, donors = ({j: X[rows, j] for j in tree.features} for rows in (base_rows, donor_rows))

    @np.errstate(all="ignore")
    def evaluate_swapped(term: KSTTree, *features: int) -> np.ndarray:
        values = term.evaluate(columns | {j: donors[j] for j in features})
        return np.where(np.isfinite(values), values, np.nan)

    values, pair_weights = evaluate_swapped(tree), weights[base_rows] * weights[donor_rows]
    if np.isnan(values).all():
        raise ValueError("the formula is undefined on every row of X")
    values = np.broadcast_to(values, pair_count)
    deviations = values - values[~np.isnan(values)][0]  # exactly 0 for a constant
    deviations -= _average_defined(deviations, weights[base_rows])
    variance = _average_defined(deviations**2, weights[base_rows])

    def compute_variance_fraction(difference: np.ndarray) -> float:
        # Recombined rows outside the formula's domain are ignored.
        return _average_defined(difference**2, pair_weights) / variance if variance else 0.0

    return evaluate_swapped, compute_variance_fraction


def _average_defined(values: np.ndarray, weights: np.ndarray) -> float:
    return float(np.nansum(values * weights) / weights[~np.isnan(values)].sum())
