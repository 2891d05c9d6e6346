"""Enumerate short formulas: one shape of one monomial, as a term or as a factor of a power law.

Every shape is tried on every argument over a grid of scales. The remaining constants are linear,
in the target for a term and in the target's logarithm for a factor, so one projection screens a
whole grid.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import numpy as np

from deap_kst.gp.candidates.guide import Guide
from deap_kst.gp.candidates.power_laws import (
    Edges,
    Operand,
    Regression,
    compute_log_magnitude,
    fit_power_law,
    normalise_finite,
    stack_logarithms,
)
from deap_kst.gp.candidates.shapes import Shape
from deap_kst.objectives.prior import StructurePrior
from deap_kst.primitives.library import LOG
from deap_kst.trees import Edge
from deap_kst.trees.algebra import normalise
from deap_kst.trees.edges import apply, constant, plain, power, product_of, sum_of

# The exponents in a monomial of one, two and three features.
_EXPONENTS = (1, -1, 2, -2, 3, -3, 0.5, -0.5), (1, -1, 2, -2), (1, -1)
# The best arguments of the coarse grid get finer ones, of these half-widths in log(scale).
_REFINED_COUNT, _REFINEMENT_WIDTHS = 6, (0.5, 0.08)


class ShortFormScreener:
    """Screens shapes on a sample of a guide's rows, weighted by its noise model."""

    def __init__(self, guide: Guide) -> None:
        data, config, self._guide = guide.data, guide.config, guide
        count = min(len(data), config.enumeration_row_count)
        self.rows = np.array(guide.rng.sample(range(len(data)), count))
        self._y = data.y[self.rows]
        profile = data.likelihood.compute_noise_profile(self._y)
        self._scales = np.sqrt(data.weights[self.rows]) * (profile.min() / profile)
        features = guide.rng.sample(guide.features, len(guide.features))
        self._features = [Operand(plain(j), data.X[self.rows, j]) for j in features]
        self._monomials = list(self._generate_monomials(features[: config.max_term_features]))
        self._monomials += self._list_variable_exponents(features[: config.max_term_features])

    @np.errstate(all="ignore")
    def screen_terms(self, shape: Shape) -> list[Edges]:
        """Return the best ``a*shape(z)``, and the best ``a*shape(z) + b``."""
        forms = []
        for basis in np.empty((0, len(self._y))), np.ones((1, len(self._y))):
            regression = Regression(basis, self._y, self._scales)
            for term in self._find_best(shape, regression.compute_lengths)[:1]:
                *offset, weight = regression.solve(term.values)
                forms.append(sum_of(term.edge.weighted(weight), *map(constant, offset)))
        return normalise_finite(forms)

    @np.errstate(all="ignore")
    def screen_factors(self, shape: Shape | None, factors: Sequence[Operand] = ()) -> list[Edges]:
        """Return the best product of powers of the features, of ``factors`` and of ``shape(z)``."""
        max_count = min(len(self._y) - 3, 2 * self._guide.config.max_term_features)
        bases = [
            b
            for b in (*factors, *self._features)
            if np.isfinite(compute_log_magnitude(b.values)).all()
        ]
        bases, scales = bases[: max(max_count, 0)], self._scales * np.abs(self._y)
        if not scales.any() or not (bases or shape):
            return []
        target, scales = compute_log_magnitude(self._y + (scales == 0)), scales / scales.max()
        choices = [bases]
        if shape is not None:
            regression = Regression(stack_logarithms(bases, len(target)), target, scales)
            best = self._find_best(
                shape, lambda values: regression.compute_lengths(compute_log_magnitude(values))
            )
            # With few features the power law can imitate any of the arguments, so all are close.
            choices = [[*bases, factor] for factor in best[: max(_REFINED_COUNT - len(bases), 2)]]
        fits = [fit_power_law(each, self._y, target, scales, self._guide) for each in choices]
        return normalise_finite([edge for _, edge in sorted(fits, key=lambda fit: fit[0])[:1]])

    def _find_best(
        self, shape: Shape, compute_lengths: Callable[[np.ndarray], np.ndarray]
    ) -> list[Operand]:
        """Return the shape at the best grid point of each of its best arguments, best first."""
        config = self._guide.config
        is_centred = shape.grid == "centred"
        arguments = self._features[: config.max_term_features] if is_centred else self._monomials
        u, costs = np.array([a.values for a in arguments]), np.array([a.cost for a in arguments])
        scales, shifts = shape.build_grid(u, config.enumeration_grid_size)
        indices = np.arange(len(arguments))
        for width in (*_REFINEMENT_WIDTHS * (shape.grid in ("scaled", "signed")), None):
            values = shape.evaluate(u[indices], scales, shifts)
            lengths = compute_lengths(values) + costs[indices, None]
            kept = np.argsort(lengths.min(axis=1))[:_REFINED_COUNT]
            best = kept, lengths[kept].argmin(axis=1)
            indices, scales, shifts = indices[kept], scales[best][:, None], shifts[best][:, None]
            if width:
                scales = scales * np.exp(np.linspace(-width, width, 13))
                shifts = np.zeros_like(scales)
        return [
            Operand(shape.build_edge(arguments[index].edge, scale, shift), row, costs[index])
            for index, (scale,), (shift,), row, length in zip(
                indices, scales, shifts, values[best], lengths[best], strict=True
            )
            if length < math.inf
        ]

    def _generate_monomials(self, features: list[int]) -> Iterator[Operand]:
        """Yield monomials of up to three features: all of the shortest, and a sample of others."""
        guide = self._guide
        remaining, X = guide.config.enumeration_argument_count, guide.data.X[self.rows]
        for size, choices in enumerate(_EXPONENTS[: 3 if guide.limits.products else 1], 1):
            monomials = [
                tuple(zip(subset, exponents, strict=True))
                for subset in itertools.combinations(features, size)
                for exponents in itertools.product(
                    choices if guide.limits.powers else (1,), repeat=size
                )
            ]
            for factors in guide.rng.sample(monomials, min(len(monomials), remaining)):
                remaining -= 1
                edge, cost = _build_monomial(factors, X.shape[1], guide.config.prior)
                with np.errstate(all="ignore"):
                    values = np.asarray(math.prod(X[:, j] ** float(p) for j, p in factors))
                if np.isfinite(values).all():
                    yield Operand(edge, values, cost)

    def _list_variable_exponents(self, features: list[int]) -> list[Operand]:
        """Return some arguments ``y*log(x)``, whose exponential is ``x**y``."""
        guide, X = self._guide, self._guide.data.X[self.rows]
        if not (guide.limits.products and LOG in guide.limits.pset):
            return []
        pairs = [(i, j) for i in features if i in guide.positive_features for j in features]
        operands = []
        for i, j in pairs[: guide.config.max_term_features]:
            # The unit of x matters inside a logarithm that is multiplied by y.
            unit = guide.limits.units[i] if guide.limits.units else 1.0
            edge = product_of(plain(j), apply(LOG, plain(i).scaled(unit)))
            cost = guide.config.prior.compute_code_length(edge, X.shape[1])
            operands.append(Operand(edge, X[:, j] * np.log(unit * X[:, i]), cost))
        return operands


@lru_cache(4096)
def _build_monomial(
    factors: tuple[tuple[int, float], ...], n_features: int, prior: StructurePrior
) -> tuple[Edge, float]:
    edge = normalise(product_of(*(power(plain(j), float(p)) for j, p in factors)))
    return edge, prior.compute_code_length(edge, n_features)
