"""Exact derivatives of a tree with respect to its features, for all rows at once."""

from collections.abc import Callable
from typing import Any

import autograd
import autograd.numpy as anp
import numpy as np

from deap_kst.trees.tree import KSTTree, split_rows


@np.errstate(all="ignore")
def compute_gradient(tree: KSTTree, X: np.ndarray) -> np.ndarray:
    """Return the first derivatives, of shape (rows, features)."""
    gradient = np.zeros(X.shape)
    if features := tree.features:
        for rows in split_rows(len(X)):
            gradient[rows, features] = np.transpose(
                _build_gradient_function(tree)(list(X[rows].T[features]))
            )
    return gradient


@np.errstate(all="ignore")
def compute_hessian(tree: KSTTree, X: np.ndarray) -> np.ndarray:
    """Return the second derivatives, of shape (rows, features, features)."""
    hessian, features = np.zeros((*X.shape, X.shape[1])), tree.features
    for index, feature in enumerate(features):
        # Adding 0*x avoids autograd's warning about a constant derivative.
        def sum_outputs(columns: Any, k: int = index) -> Any:
            return anp.sum(_build_gradient_function(tree)(columns)[k] + 0 * columns[k])

        for rows in split_rows(len(X)):
            columns = list(X[rows].T[features])
            hessian[rows, feature, features] = np.transpose(autograd.grad(sum_outputs)(columns))
    return hessian


def _build_gradient_function(tree: KSTTree) -> Callable[[Any], Any]:
    """Rows are independent, so the gradient of their sum is every row's gradient."""
    features = tree.features

    def sum_outputs(columns: Any) -> Any:
        return anp.sum(tree.evaluate({feature: columns[k] for k, feature in enumerate(features)}))

    return autograd.grad(sum_outputs)
