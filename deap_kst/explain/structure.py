"""Structural analysis of trees: the features that their additive terms use."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import pandas as pd

from deap_kst.estimators.base import FormulaModel
from deap_kst.explain.arguments import get_output_index
from deap_kst.preprocessing.encoding import TableEncoder
from deap_kst.trees import KSTTree
from deap_kst.trees.terms import split_terms


def usage(model: FormulaModel, output: Hashable = None) -> pd.DataFrame:
    """Return ``population_usage`` for the final trees of a search, per column.

    They are ``SMPFRegressor``'s last generation, and otherwise the front.
    """
    output_index = get_output_index(model, output)
    if populations := getattr(model, "populations_", None):
        return _compute_usage(populations[output_index], model.encoder_)
    front = [candidate.tree for candidate in model.fronts_[output_index].candidates]
    return _compute_usage(front, model.encoder_)


def population_usage(population: Iterable[KSTTree], names: Sequence[str]) -> pd.DataFrame:
    """Return the fraction of the trees that use each pair of features in one additive term.

    The diagonal holds the fraction that uses each feature. Constant trees are not counted.
    """
    return _compute_usage(population, TableEncoder.from_names(names))


def _compute_usage(population: Iterable[KSTTree], encoder: TableEncoder) -> pd.DataFrame:
    trees, names = [tree for tree in population if tree.features], encoder.column_names
    counts = np.zeros((len(names), len(names)))
    for tree in trees:
        is_paired = np.zeros(counts.shape, dtype=bool)
        for term in split_terms(tree):
            columns = encoder.get_column_indices(term.features)
            is_paired[np.ix_(columns, columns)] = True
        counts += is_paired
    return pd.DataFrame(counts / max(len(trees), 1), names, names)
