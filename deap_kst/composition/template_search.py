"""The search for a template's unknown functions.

Each function in turn gets the ordinary search, on the values that would make the template match
the target. All constants are then refitted together. The other functions start as polynomials,
so that the first search already sees a target without their effect.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from deap_kst.composition.inversion import invert_tree
from deap_kst.composition.search import (
    ComposedSearch,
    PartSearch,
    Scored,
    get_length,
    locate_parameters,
)
from deap_kst.composition.template import Template, TemplateFormula
from deap_kst.composition.template_units import infer_function_constraints
from deap_kst.constraints.domain import Domain
from deap_kst.constraints.limits import Predicate
from deap_kst.constraints.shape import ShapeConstraint
from deap_kst.kernel import compilation
from deap_kst.model_selection.front import Candidate, Decomposition
from deap_kst.objectives.dataset import Dataset
from deap_kst.primitives import Primitive
from deap_kst.primitives.library import ABS, POWER
from deap_kst.simplification.pruning import propose_removal_or_rounding
from deap_kst.simplification.simplifier import FreeNumber
from deap_kst.training.multi_start import fit_constants
from deap_kst.trees import SUM, Edge, KSTTree, Node
from deap_kst.trees.algebra import normalise_terms
from deap_kst.trees.edges import WEIGHT, constant, plain, sum_of, transform
from deap_kst.trees.ties import NamedConstants

# How often each function is searched for, unless its target cannot change.
_CYCLE_COUNT = 2
# A polynomial has at most this many terms, and all have at least this many rows for each term.
_MAX_POLYNOMIAL_TERMS, _ROWS_PER_TERM = 56, 4
_POLYNOMIAL_START_COUNT = 3
# A positive argument that spans more than this ratio enters its polynomial as a logarithm.
_MAX_LINEAR_RATIO = 1e3
# Row weights are capped at this quantile, so that a few sensitive rows do not decide a search.
_MAX_WEIGHT_QUANTILE = 0.5
# Between searches, only functions with at most this many constants are simplified.
_MAX_SHORT_PARAMETER_COUNT = 10

# A formula that is undefined on more than this fraction of the rows is not repaired.
_MAX_REPAIRED_FRACTION, _REPAIR_PASS_COUNT = 0.1, 8

ODD_POWER = Primitive("odd power", "sign(x)*abs(x)**p")

Trial = Scored[TemplateFormula]


class TemplateSearch(ComposedSearch[TemplateFormula]):
    """Searches for the functions of ``template``, and fits its constants."""

    def __init__(self, template: Template, seed: int, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.template, self.seed, X = template, seed, self.data.X
        self._extended = replace(template, outer=_replace_roots(template.outer, _extend_oddly))
        for edge in self._extended.outer.root.walk():
            compilation.get_routine_address(edge.primitive)
        self.arguments = [
            np.column_stack([KSTTree([edge]).predict(X) for edge in function.arguments])
            for function in template.functions
        ]
        for function, values in zip(template.functions, self.arguments, strict=True):
            if not np.isfinite(values).all():
                raise ValueError(
                    f"template has {function.text}, whose arguments are undefined on X"
                )
        self._function_units = (
            infer_function_constraints(template, self.units) if self.units else []
        )
        self._domains = [Domain(values, self.data.y) for values in self.arguments]
        for domain in self._domains:
            # A function has other units than the target, so only poles and undefined values count.
            domain.limits = -1e100, 1e100

    def run(self, search: PartSearch) -> None:
        best = self._fit_constant_functions()
        count, trees = len(self.arguments), list(best.composition.trees)
        is_coupled = count > 1 or bool(self.template.constant_indices)
        formula = replace(best.composition, template=self._extended)
        guide = self.fit(formula, self.data.likelihood)
        if is_coupled:
            guide = self._fit_polynomials(guide)
        step_count = count * _CYCLE_COUNT if is_coupled else 1
        fronts: dict[int, list[KSTTree]] = {}
        exact_step_count, index = 0, -1
        for step in range(step_count):
            # After an exact fit, one more search of each function shortens it.
            if self.stop() or exact_step_count > count:
                break
            # A function that is still best described by its polynomial needs the search most.
            order = [(index + k) % count for k in range(1, count + 1)]
            index = max(order, key=lambda k: self._is_polynomial(k, guide.composition.trees[k]))
            if (data := self._build_target(guide, index)) is None:
                continue
            starts = [trees[index], best.composition.trees[index]]
            constraints = self._list_constraints(guide.composition, index)
            fronts[index] = search(
                data, starts, constraints, 1 / (step_count - step), 1 / (1 + is_coupled)
            )
            trial = self._select_tree(guide, index, fronts[index])
            if self.template.constant_indices and not (self.stop() or self.is_exact(trial)):
                trial = min(trial, self._restart_constants(trial), key=get_length)
            trees = [
                old if self._is_polynomial(k, new) else new
                for k, (old, new) in enumerate(zip(trees, trial.composition.trees, strict=True))
            ]
            formula = replace(trial.composition, template=self.template, trees=tuple(trees))
            complete = self._simplify(self._fit_defined(formula, trial), is_final=False)
            self.keep([complete])
            best = min(best, complete, key=self.compute_rank)
            formula = replace(complete.composition, template=guide.composition.template)
            guide = min(self.fit(formula, complete.score.likelihood), trial, guide, key=get_length)
            exact_step_count += self.is_exact(best)
        self.keep([best := self._simplify(best, is_final=True)])
        data = self.data.get_variant(best.score.likelihood)
        for index, front in fronts.items():
            self.keep(self.train(best.composition.with_tree(index, tree), data) for tree in front)

    def compute_structure_length(
        self, composition: TemplateFormula, relative_loss: float | None
    ) -> float:
        length = self.parsimony * self.config.prior.free_number * len(composition.constants)
        for index, (tree, domain) in enumerate(zip(composition.trees, self._domains, strict=True)):
            if not self._is_polynomial(index, tree):
                argument_count = self.arguments[index].shape[1]
                length += self.compute_part_length(tree, argument_count, relative_loss)
                length += self.compute_domain_penalty(tree, domain, relative_loss)
        return length

    def name_parts(self, composition: TemplateFormula, candidate: Candidate) -> Candidate:
        functions = enumerate(self.template.functions)
        parts = {function.text: composition.build_function(k) for k, function in functions}
        constants = zip(self.template.constant_indices, composition.constants.tolist(), strict=True)
        parts |= {name: KSTTree([constant(value)]) for name, value in constants}
        names, groups = self.template.constant_indices, locate_parameters(composition)
        indices = dict(zip(names, groups, strict=False))
        # The constants of a function that is called twice are tied, and only a name records that.
        tied = (group for group in groups[len(names) :] if len(group) > 1)
        indices |= {f"repeated[{number}]": group for number, group in enumerate(tied, 1)}
        return candidate._replace(
            decomposition=Decomposition(self.template.text, parts),
            named_constants=NamedConstants(indices) if indices else None,
        )

    def has_shape(self, composition: TemplateFormula) -> bool:
        # An approximation that only guides a search is free to take any shape.
        return composition.template is not self.template or super().has_shape(composition)

    def _list_constraints(self, guide: TemplateFormula, index: int) -> list[Predicate]:
        """Return the predicates on one function, with the rest of the formula as in ``guide``."""
        constraints: list[Predicate] = [*self._function_units[index : index + 1]]
        others = (k for k in range(len(guide.trees)) if k != index)
        if self.shape and not any(self._is_polynomial(k, guide.trees[k]) for k in others):
            shape = self.shape
            if self.template.constant_indices:
                # The constants are refitted afterwards, and can move the formula into the range.
                shape = ShapeConstraint(shape.box.T, shape.monotonic)
            compose = partial(_compose_tree, replace(guide, template=self.template), index)
            limits = replace(self.limits, constraints=[shape])
            constraints += limits.transform_constraints(compose).constraints
        return constraints

    def _is_polynomial(self, index: int, tree: KSTTree) -> bool:
        return tree.program.n_features > self.arguments[index].shape[1]

    def _fit_constant_functions(self) -> Trial:
        trees = (KSTTree([constant(1.0)]),) * len(self.arguments)
        formula = TemplateFormula(
            self.template, np.ones(len(self.template.constant_indices)), trees
        )
        ties = locate_parameters(formula)
        tree, loss = fit_constants(formula.build_tree(), self.data, ties, seed=self.seed)
        if loss < math.inf:
            formula = formula.with_parameters(tree.numbers[[indices[0] for indices in ties]])
        self.keep([trial := self.fit(formula, self.data.likelihood)])
        return trial

    def _fit_polynomials(self, start: Trial) -> Trial:
        """Fit a polynomial for each function. Its terms become more columns of ``data``."""
        data, rng = self.data, np.random.default_rng(self.seed)
        max_count = min(_MAX_POLYNOMIAL_TERMS, len(data) // (_ROWS_PER_TERM * len(self.arguments)))
        bases = [_compute_polynomial_basis(values, max_count) for values in self.arguments]
        columns = itertools.count(data.X.shape[1])
        functions = [
            each._replace(arguments=(*each.arguments, *(plain(next(columns)) for _ in basis.T)))
            for each, basis in zip(self.template.functions, bases, strict=True)
        ]
        self.data = Dataset(np.hstack([data.X, *bases]), data.y, data.weights, data.loss)
        formula = replace(
            start.composition, template=replace(start.composition.template, functions=functions)
        )
        trials = []
        for attempt in range(_POLYNOMIAL_START_COUNT):
            if attempt and self.stop():
                break
            trees = []
            for tree, values, basis in zip(formula.trees, self.arguments, bases, strict=True):
                # A product of constant functions can be a saddle point, which random terms leave.
                weights = rng.normal(0, 0.1 * attempt * abs(tree.edges[0].weight), basis.shape[1:])
                terms = (plain(j).weighted(w) for j, w in enumerate(weights, values.shape[1]))
                trees.append(KSTTree([*tree.edges, *terms]))
            trials.append(self.train(replace(formula, trees=tuple(trees)), self.data))
        best = self.fit(min(trials, key=get_length).composition, self.data.likelihood)
        return min(best, start._replace(composition=formula), key=get_length)

    @np.errstate(all="ignore")
    def _build_target(self, guide: Trial, index: int) -> Dataset | None:
        """Return the rows for one function's search, weighted by the precision of its values."""
        formula, data, feature = guide.composition, self.data, self.template.feature_count + index
        X = formula.compute_outer_inputs(data.X)
        target, derivatives = invert_tree(formula.build_outer(), X, data.y, feature)
        precisions = np.abs(derivatives) / guide.score.likelihood.compute_noise_profile(data.y)
        rows = np.isfinite(target) & np.isfinite(precisions) & (precisions > 0)
        if rows.sum() < 2:
            return None
        cap = np.quantile(precisions[rows], _MAX_WEIGHT_QUANTILE)
        weights = data.weights[rows] * np.clip(precisions[rows] / cap, 1e-8, 1) ** 2
        return Dataset(self.arguments[index][rows], target[rows], weights, "auto")

    def _select_tree(self, guide: Trial, index: int, trees: list[KSTTree]) -> Trial:
        """Return the guide with the best of ``trees`` for one function."""
        data = self.data.get_variant(guide.score.likelihood)
        trials = [self.train(guide.composition.with_tree(index, tree), data) for tree in trees]
        return self.fit(min(trials, key=get_length).composition, data.likelihood)

    def _restart_constants(self, trial: Trial) -> Trial:
        """Fit the named constants from many starts. A frequency needs the functions for that."""
        formula, data = trial.composition, self.data
        if not np.isfinite(X := formula.compute_outer_inputs(data.X)).all():
            return trial
        ties = list(self.template.constant_indices.values())
        rows = Dataset(X, data.y, data.weights, "squared")
        tree, _ = fit_constants(formula.build_outer(), rows, ties, seed=self.seed)
        constants = tree.numbers[[indices[0] for indices in ties]]
        return self.fit(replace(formula, constants=constants), trial.score.likelihood)

    def _fit_defined(self, formula: TemplateFormula, guide: Trial) -> Trial:
        """Fit a formula, after moving it off the rows on which a root's base is negative.

        Those rows get the value at the opposite base as their target, with a growing weight.
        """
        data, likelihood = self.data, guide.score.likelihood
        y, weights = data.y.copy(), data.weights.copy()
        for _ in range(_REPAIR_PASS_COUNT):
            rows = np.isnan(formula.build_tree().predict(data.X))
            if not rows.any() or rows.mean() > _MAX_REPAIRED_FRACTION:
                break
            mirrored = _replace_roots(formula.build_tree(), _extend_evenly)
            values = mirrored.predict(data.X[rows])
            if not np.isfinite(values).all():
                break
            y[rows], weights[rows] = values, weights[rows] * 10
            repair_data = Dataset(data.X, y, weights, "squared")
            formula = self.train(replace(formula, template=self._extended), repair_data).composition
            formula = replace(formula, template=self.template)
        return self.fit(formula, likelihood)

    def _simplify(self, best: Trial, is_final: bool) -> Trial:
        """Remove or pin the functions' numbers that the rest of the template makes redundant."""
        data = self.data.get_variant(best.score.likelihood)
        for index in range(len(self.arguments)):
            position = 0
            while position < len((tree := best.composition.trees[index]).program.free):
                is_long = len(tree.program.free) > _MAX_SHORT_PARAMETER_COUNT
                if self.stop() or (is_long and not (is_final or self.is_exact(best))):
                    break
                for simpler in _generate_simpler_trees(tree, position):
                    trial = self.train(best.composition.with_tree(index, simpler), data)
                    if get_length(trial) < get_length(best) and self.compute_rank(
                        trial
                    ) < self.compute_rank(best):
                        best = trial
                        break
                else:
                    position += 1
        return best


def _compose_tree(formula: TemplateFormula, index: int, tree: KSTTree) -> KSTTree:
    return formula.with_tree(index, tree).build_tree()


def _extend_oddly(root: Edge) -> Edge:
    """An approximation that crosses zero on a few rows can then be trained, and guide a search."""
    return root._replace(primitive=ODD_POWER)


def _extend_evenly(root: Edge) -> Edge:
    return root._replace(source=Node(SUM, (Edge(ABS, root.source, pinned=WEIGHT),)))


def _replace_roots(tree: KSTTree, change: Callable[[Edge], Edge]) -> KSTTree:
    """Return the tree with ``change`` applied to each fractional power."""

    def visit(edge: Edge) -> Edge:
        is_fractional = edge.primitive is POWER and not float(edge.params[0]).is_integer()
        return change(edge) if is_fractional else edge

    return KSTTree(transform(tree.root, visit).children)


def _generate_simpler_trees(tree: KSTTree, position: int) -> Iterator[KSTTree]:
    """Yield the tree with its free number at ``position`` removed, rounded, or pinned at ±1."""
    program, numbers = tree.index(), tree.numbers.copy()
    number_index = int(program.free[position])
    edge_index, offset = program.locate_numbers()[number_index]
    value = float(numbers[number_index])
    proposal = propose_removal_or_rounding(program, FreeNumber(edge_index, offset, value, 0.0))
    if proposal is not None:
        numbers[number_index] = proposal[0]
        yield KSTTree(normalise_terms(program.rebuild(numbers, [number_index])))
    if offset == 0 and value:
        numbers[number_index] = math.copysign(1.0, value)
        yield KSTTree(normalise_terms(program.rebuild(numbers, [number_index])))
        if program.parents[edge_index] == 0 and len(tree.edges) > 1:
            # Another part of the template may absorb the scale of the whole function.
            unit_term = program.edges[edge_index]
            terms = (
                term.weighted(term.weight / abs(value), term is unit_term) for term in tree.edges
            )
            if not any(term.pinned & 1 for term in tree.edges):
                yield KSTTree(normalise_terms(sum_of(*terms)))


def _compute_polynomial_basis(arguments: np.ndarray, max_count: int) -> np.ndarray:
    """Return the Chebyshev products up to the highest total degree with at most ``max_count``."""
    columns = [
        np.log(x) if x.min() > 0 and x.max() > _MAX_LINEAR_RATIO * x.min() else x
        for x in arguments.T
        if np.ptp(x) > 0
    ]
    angles = [np.arccos(2 * (x - x.min()) / np.ptp(x) - 1) for x in columns]
    basis = [np.empty((len(arguments), 0))]
    for degree in range(1, max_count):
        if math.comb(len(angles) + degree, degree) > max_count:
            break
        for factors in itertools.combinations_with_replacement(range(len(angles)), degree):
            basis.append(np.prod([np.cos(factors.count(j) * a) for j, a in enumerate(angles)], 0))
    return np.column_stack(basis)
