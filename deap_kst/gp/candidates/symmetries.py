"""Find the symmetries of a problem from the gradient of a formula that approximates it.

A law often depends on two features only through their product, ratio or difference, or is
proportional to a power of one. A long approximation does not show that in its structure, but its
derivatives do. Each symmetry removes one variable from the search.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from deap_kst.trees import Edge, KSTTree
from deap_kst.trees.algebra import normalise_terms
from deap_kst.trees.derivatives import compute_gradient
from deap_kst.trees.edges import constant, plain, power, product_of, sum_of
from deap_kst.trees.substitution import substitute_features

_EXPONENTS = 0.0, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5, 3.0, -3.0
# Multiplies the error of a symmetry once for each exponent or slope other than 0 and ±1.
_COMPLEXITY_FACTOR = 1.5
# A fitted slope within this fraction of ±1 in the user's units is taken to be that.
_UNIT_SLOPE_TOLERANCE = 0.15
_ONE = constant(1.0, pinned=True)


class Variable(NamedTuple):
    """A function of the features, with its values and the target's derivative by it on each row.

    :ivar unit: the factor that restores its scale in the user's units.
    """

    edge: Edge
    values: np.ndarray
    derivatives: np.ndarray
    unit: float


@dataclass(frozen=True)
class Reduction:
    """The target as ``factor`` times an unknown function of ``variables``.

    Each variable replaces the feature that is its key.
    """

    factor: Variable
    variables: dict[int, Variable]

    def expand_tree(self, tree: KSTTree) -> tuple[Edge, ...]:
        """Return the root edges in the features for a tree in the variables."""
        edges = {j: variable.edge for j, variable in self.variables.items()}
        inner = substitute_features(tree, dict.fromkeys(tree.features, _ONE) | edges)
        return normalise_terms(product_of(self.factor.edge, inner.root))


# The relative error of a symmetry, and a function that applies it.
_Symmetry = tuple[float, Callable[[], Reduction]]


@np.errstate(all="ignore")
def find_reduction(
    pilot: KSTTree, X: np.ndarray, units: Sequence[float], tolerance: float
) -> Reduction:
    """Apply the symmetries of ``pilot``, most accurate first.

    :param tolerance: the maximum relative error of a symmetry's relation between derivatives.
    """
    predictions, gradient = pilot.predict(X), compute_gradient(pilot, X)
    scales = 1 / np.hypot(predictions, np.median(np.abs(predictions)))
    outputs = predictions * scales
    variables = {
        j: Variable(plain(j), X[:, j], gradient[:, j] * scales, units[j] if units else 1.0)
        for j in pilot.features
    }
    reduction = Reduction(Variable(_ONE, np.ones(len(X)), outputs, 1.0), variables)
    while len(reduction.variables) > 1:
        symmetries = (
            fit_symmetry(reduction, *pair)
            for pair in itertools.permutations(reduction.variables, 2)
            for fit_symmetry in (_fit_scaling, _fit_translation)
        )
        error, apply_symmetry = min(symmetries, key=itemgetter(0))
        if error > tolerance:
            break
        reduction = apply_symmetry()
    return reduction


def _fit_scaling(reduction: Reduction, kept: int, removed: int) -> _Symmetry:
    """Fit ``y = v**m * g(u * v**k)``, which holds if ``v*dy/dv = k*u*dy/du + m*y``."""
    u, v = reduction.variables[kept], reduction.variables[removed]
    exponents = np.array([p for p in _EXPONENTS if np.isfinite(v.values ** -abs(p)).all()])
    k, m = exponents[:, None], exponents[None, :]
    elasticities = v.values * v.derivatives
    explained = (
        k[..., None] * u.values * u.derivatives + m[..., None] * reduction.factor.derivatives
    )
    errors = _compute_relative_errors(elasticities, explained)
    errors *= _COMPLEXITY_FACTOR ** (1.0 * ~np.isin(k, (0, 1, -1)) + ~np.isin(m, (0, 1, -1)))
    row, column = np.unravel_index(errors.argmin(), errors.shape)
    best = exponents[[row, column]].tolist()
    return errors[row, column], partial(_apply_scaling, reduction, kept, removed, *best)


def _apply_scaling(reduction: Reduction, kept: int, removed: int, k: float, m: float) -> Reduction:
    variables = dict(reduction.variables)
    u, v, factor = variables[kept], variables.pop(removed), reduction.factor
    variables[kept] = _multiply_power(u, v, k)._replace(derivatives=u.derivatives / v.values**k)
    return Reduction(_multiply_power(factor, v, m), variables)


def _multiply_power(variable: Variable, base: Variable, exponent: float) -> Variable:
    edge = product_of(variable.edge, power(base.edge, exponent))
    values, unit = variable.values * base.values**exponent, variable.unit * base.unit**exponent
    return variable._replace(edge=edge, values=values, unit=unit)


def _fit_translation(reduction: Reduction, kept: int, removed: int) -> _Symmetry:
    """Fit ``y = g(u + slope*v)``, which holds if ``dy/dv = slope*dy/du``."""
    u, v = reduction.variables[kept], reduction.variables[removed]
    slope = float(u.derivatives @ v.derivatives / (u.derivatives @ u.derivatives))
    error = float(_compute_relative_errors(v.derivatives, slope * u.derivatives))
    # Like quantities add without a coefficient in the user's units.
    if math.isclose(abs(slope), v.unit / u.unit, rel_tol=_UNIT_SLOPE_TOLERANCE):
        slope = math.copysign(v.unit / u.unit, slope)
    else:
        error *= _COMPLEXITY_FACTOR
    return error, partial(_apply_translation, reduction, kept, removed, slope)


def _apply_translation(reduction: Reduction, kept: int, removed: int, slope: float) -> Reduction:
    variables = dict(reduction.variables)
    u, v = variables[kept], variables.pop(removed)
    edge = sum_of(u.edge, v.edge.scaled(slope))
    variables[kept] = u._replace(edge=edge, values=u.values + slope * v.values)
    return Reduction(reduction.factor, variables)


def _compute_relative_errors(actual: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return np.fmin(np.abs(actual - expected).sum(axis=-1) / np.abs(actual).sum(), math.inf)
