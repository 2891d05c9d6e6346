"""The search for one form with constants per group.

Forms come from searches on single groups, and on all rows with the groups' differences removed.
Each form is fitted to all groups, and then shares the constants that shorten its description.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from deap_kst.composition.grouped_form import GroupedForm
from deap_kst.composition.search import (
    ComposedSearch,
    PartSearch,
    Scored,
    get_length,
    locate_parameters,
)
from deap_kst.constraints.domain import Domain
from deap_kst.constraints.limits import Predicate
from deap_kst.constraints.shape import ShapeConstraint
from deap_kst.constraints.structure import StructureConstraint
from deap_kst.exports.text import readable
from deap_kst.kernel import compilation
from deap_kst.model_selection.front import Candidate, Decomposition
from deap_kst.objectives.dataset import Dataset
from deap_kst.objectives.likelihoods import KnownErrors, Multiplicative
from deap_kst.preprocessing.sampling import FINAL_ROWS, SEARCH_ROWS
from deap_kst.primitives.library import CONSTANT, EXP, IDENTITY, POWER
from deap_kst.training.feasibility import backtrack
from deap_kst.trees import Edge, KSTTree
from deap_kst.trees.algebra import normalise_terms
from deap_kst.trees.edges import WEIGHT, apply, constant, plain, sum_of, transform
from deap_kst.trees.rewrites import fix_scales
from deap_kst.trees.substitution import substitute_features
from deap_kst.trees.ties import NamedConstants

# The searches in order: on the group of this rank by size, or for None on all groups.
_SCHEDULE = (0, 1, None, 2, None)
_MIN_SEARCH_ROW_COUNT = 3
# Sharing starts from separate constants in a form with at most this many, and else from shared.
_MAX_SHORT_PARAMETER_COUNT = 6
_MAX_ELEMENTARY_FEATURES = 2
_FINALIST_COUNT, _RESTART_COUNT, _GROUP_TRAINING_STEPS = 5, 8, 30


class GroupSearch(ComposedSearch[GroupedForm]):
    """Searches for a form in all features other than ``indicator_features``.

    :param indicator_features: one-hot features. Rows on which all are 0 are one more group.
    :param labels: the name of each group, in that order.
    :param initial_forms: forms to fit before the first search.
    """

    def __init__(
        self,
        names: Sequence[str],
        indicator_features: Sequence[int],
        labels: Sequence[str],
        initial_forms: Sequence[KSTTree],
        seed: int,
        *arguments: Any,
    ) -> None:
        self.names, self.labels, self.initial_forms = names, labels, initial_forms
        self.rng, self.indicator_features = np.random.default_rng(seed), list(indicator_features)
        self.features = [j for j in range(len(names)) if j not in indicator_features]
        super().__init__(*arguments)
        X, y, weights = self.data.X, self.data.y, self.data.weights
        codes, self.indicators = self._find_groups(X), list(map(plain, indicator_features))
        if codes.max() == len(self.indicators):
            negations = (edge.scaled(-1.0, exactly=True) for edge in self.indicators)
            self.indicators.append(sum_of(constant(1.0, pinned=True), *negations))
        masks = [codes == group for group in range(len(self.indicators))]
        self.groups = [Dataset(X[rows], y[rows], weights[rows], self.data.loss) for rows in masks]
        self.domains = [Domain(group.X, y) for group in self.groups]
        self._tried_structures: set[object] = set()

    def select_rows(self, is_final: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Sample by group, since a small group's constants depend on its own rows alone."""
        sample, row_limit = self.sample, FINAL_ROWS if is_final else SEARCH_ROWS
        X, y, weights = sample.all_rows, sample.all_targets, sample.all_weights
        if len(y) <= row_limit:
            return X, y, weights
        codes = self._find_groups(X)
        counts = np.bincount(codes)
        probabilities = np.minimum(row_limit / len(counts) / counts[codes], 1.0)
        rows = self.rng.random(len(y)) < probabilities
        return X[rows], y[rows], weights[rows] / probabilities[rows]

    def run(self, search: PartSearch) -> None:
        mean = self.data.likelihood.estimate_constant(self.data.y, self.data.weights)
        shared_mean = GroupedForm(KSTTree([constant(mean)]), self.indicators, {})
        self._best = self.fit(shared_mean, self.data.likelihood)
        self.keep([self._best])
        self._try_forms([shared_mean.form])
        self._try_forms(self.initial_forms)
        by_size = sorted(self.groups, key=len, reverse=True)
        by_size = [group for group in by_size if len(group) >= _MIN_SEARCH_ROW_COUNT]
        schedule = [rank for rank in _SCHEDULE if rank is None or rank < len(by_size)]
        to_inner = {j: plain(k) for k, j in enumerate(self.features)}
        to_outer = list(map(plain, self.features))
        for step, rank in enumerate(schedule):
            if self.stop() or self.is_exact(self._best):
                break
            rows, trees = self._pool_groups() if rank is None else (by_size[rank], [])
            data = Dataset(rows.X[:, self.features], rows.y, rows.weights, rows.loss)
            trees = [substitute_features(tree, to_inner) for tree in trees]
            trees = search(data, trees, self._list_constraints(), 1 / (len(schedule) - step), 1 / 3)
            self._try_forms(substitute_features(tree, to_outer) for tree in trees)
            if rank is None:
                self._try_forms(self._generate_elementary_forms())

    def compute_structure_length(
        self, composition: GroupedForm, relative_loss: float | None
    ) -> float:
        extra_count = len(composition.values) * (len(self.groups) - 1)
        length = self.config.prior.free_number * extra_count
        length += math.log(2) * len(composition.form.program.free)  # shared or not
        trees = map(composition.build_group_tree, range(len(self.groups)))
        length *= self.parsimony
        length += self.compute_part_length(composition.form, len(self.features), relative_loss)
        return length + max(
            self.compute_domain_penalty(tree, domain, relative_loss)
            for tree, domain in zip(trees, self.domains, strict=True)
        )

    def is_feasible(self, scored: Scored[GroupedForm]) -> bool:
        """Check each group's formula, since no row lies between two groups. Sizes are totals."""
        tree, limits = scored.score.tree, self.limits
        totals = [
            StructureConstraint(max_constants=each.max_constants)
            for each in limits.constraints
            if isinstance(each, StructureConstraint)
        ]
        if tree.complexity > limits.max_complexity or not all(check(tree) for check in totals):
            return False
        trees = map(scored.composition.build_group_tree, range(len(self.groups)))
        return all(limits(KSTTree(tree)) for tree in trees)

    def has_shape(self, composition: GroupedForm) -> bool:
        trees = map(composition.build_group_tree, range(len(self.groups)))
        return self.shape is None or all(map(self.shape, trees))

    def name_parts(self, composition: GroupedForm, candidate: Candidate) -> Candidate:
        composition = composition.extract_signs()
        form, names, parts = composition.name_constants(self.names)
        keys = [names[index] for index in composition.shared_indices]
        keys += [
            f"{names[index]}[{label}]" for index in composition.values for label in self.labels
        ]
        indices = dict(sorted(zip(keys, locate_parameters(composition), strict=True)))
        return candidate._replace(
            tree=composition.build_tree(),
            decomposition=Decomposition(readable(form), parts, is_grouped=True),
            named_constants=NamedConstants(indices),
        )

    def _list_constraints(self) -> list[Predicate]:
        """Return the predicates on one group's formula, in ``features`` alone."""
        constraints: list[Predicate] = []
        if self.units:
            constraints.append(
                self.units.with_dimensions(self.units.dimensions[[*self.features, -1]])
            )
        if self.shape:
            signs = {k: self.shape.monotonic.get(j, 0) for k, j in enumerate(self.features)}
            corners = self.shape.box[self.features].T
            constraints.append(ShapeConstraint(corners, signs, self.shape.output_range))
        return constraints

    def _find_groups(self, X: np.ndarray) -> np.ndarray:
        is_member = X[:, self.indicator_features] > 0
        return np.where(is_member.any(axis=1), is_member.argmax(axis=1), is_member.shape[1])

    def _generate_elementary_forms(self) -> Iterator[KSTTree]:
        """Yield each primitive of each feature in use. Small groups alone cannot reveal a form."""
        scale = float(np.median(self.data.y))
        for j in self._best.composition.form.features[:_MAX_ELEMENTARY_FEATURES]:
            rate = 1 / (float(np.abs(self.data.X[:, j]).mean()) or 1.0)
            for primitive in (each for each in self.limits.pset if not each.parameters):
                for sign in (-1, 1) if primitive is EXP else (1,):
                    yield KSTTree([apply(primitive, plain(j).scaled(sign * rate)).scaled(scale)])

    def _try_forms(self, trees: Iterable[KSTTree]) -> None:
        """Screen the new variants of some trees, and find what the best of them share."""
        likelihood = self._best.score.likelihood
        data = self.data.get_variant(likelihood)
        screened: list[Scored[GroupedForm]] = []
        for form in (form for tree in trees for form in _generate_variants(tree)):
            if screened and self.stop():
                break
            structure = _get_structure(form)
            if structure not in self._tried_structures and self.limits.allows(form.root):
                screened.append(self.train(self._separate_groups(form, 0), data))
                self._tried_structures.add(structure)
        screened.sort(key=self.compute_rank)
        for rank, scored in enumerate(screened[:_FINALIST_COUNT]):
            if rank and self.stop():
                break
            restarted = self._separate_groups(scored.composition.form, _RESTART_COUNT)
            fits = [self.fit(each, likelihood) for each in (scored.composition, restarted)]
            screened[rank] = self._optimise_sharing(min(fits, key=self.compute_rank))
        self.keep(screened)
        self._best = min([self._best, *self.pool], key=get_length)

    def _separate_groups(self, form: KSTTree, restart_count: int) -> GroupedForm:
        """Fit a short form to each group alone, from its own constants and from random ones."""
        shared, free = GroupedForm(form, self.indicators, {}), form.program.free
        if len(free) > _MAX_SHORT_PARAMETER_COUNT:
            return shared
        factors = np.ones((1 + restart_count, len(form.numbers)))
        factors[1:, free] = np.exp(self.rng.normal(size=(restart_count, len(free))))
        factors[1:, free] *= self.rng.choice([-1, 1, 1, 1], (restart_count, len(free)))

        def train(group: Dataset, numbers: np.ndarray) -> tuple[float, np.ndarray]:
            tree.numbers = numbers
            steps = _GROUP_TRAINING_STEPS
            loss, _ = compilation.train_tree(tree, group.blocks, steps, 1e-4, group.null_loss)
            if has_shape and self.shape and not self.shape(tree):
                backtrack(tree, form.numbers, self.shape)
                loss = group.compute_loss(tree.predict(group.X))
            return loss if loss < math.inf else math.inf, tree.numbers

        tree, starts = KSTTree(form), factors * form.numbers
        has_shape = self.has_shape(shared)
        fits = [min(map(partial(train, g), starts), key=itemgetter(0)) for g in self.groups]
        table = np.array([numbers for _, numbers in fits])
        values = {index: table[:, index] for index in shared.list_separable_indices()}
        return GroupedForm(form, self.indicators, values)

    def _optimise_sharing(self, best: Scored[GroupedForm]) -> Scored[GroupedForm]:
        """Share or separate one constant at a time, while that shortens the description."""
        data = self.data.get_variant(best.score.likelihood)
        while not self.stop() and (indices := best.composition.list_separable_indices()):
            neighbours = (self.train(best.composition.toggle_sharing(i), data) for i in indices)
            other = min(neighbours, key=self.compute_rank)
            if not self.compute_rank(other) < self.compute_rank(best):
                break
            self.keep([best])
            best = other
        return self.fit(best.composition, best.score.likelihood)

    @np.errstate(all="ignore")
    def _pool_groups(self) -> tuple[Dataset, list[KSTTree]]:
        """Return all rows as if they were in the largest group, and that group's formula."""
        composition, (tree, likelihood, *_) = self._best
        largest = int(np.argmax([len(group) for group in self.groups]))
        reference, data = composition.build_group_tree(largest), self.data
        fitted, common = tree.predict(data.X), reference.predict(data.X)
        is_relative = isinstance(likelihood, Multiplicative)
        y = data.y * (common / fitted) if is_relative else data.y + (common - fitted)
        loss = likelihood if isinstance(likelihood, KnownErrors) else "auto"
        rows = np.isfinite(y)
        if rows.sum() < _MIN_SEARCH_ROW_COUNT:
            return data, []
        return Dataset(data.X[rows], y[rows], data.weights[rows], loss), [reference]


def _generate_variants(tree: KSTTree) -> Iterator[KSTTree]:
    """Yield a form, and forms that free what may be exact in one group only.

    Which constants can be shared depends on the term that carries a sum's scale, so the first and
    the last are both tried.
    """

    def free_weight(edge: Edge) -> Edge:
        return edge if abs(edge.weight) == 1 else edge.scaled(1.0)

    def free_terms(edge: Edge) -> Edge:
        if not edge.children and edge.primitive not in (CONSTANT, IDENTITY, POWER):
            edge = edge._replace(source=sum_of(plain(edge.source).scaled(1.0)).source)
        return edge.scaled(1.0)

    def free_exponent(edge: Edge) -> Edge:
        return edge._replace(pinned=edge.pinned & WEIGHT) if edge.primitive is POWER else edge

    yield KSTTree([transform(edge, free_weight) for edge in tree.edges])
    if len(tree.program.free) > _MAX_SHORT_PARAMETER_COUNT:
        yield KSTTree(normalise_terms(sum_of(*tree.edges, constant(0.0))))
        return
    root = sum_of(*normalise_terms(transform(tree.root, free_terms)))
    for variant, position in (root, 0), (root, -1), (transform(root, free_exponent), 0):
        yield KSTTree(normalise_terms(fix_scales(variant, itemgetter(position))))
    yield KSTTree(normalise_terms(sum_of(fix_scales(root, itemgetter(0)), constant(0.0))))


def _get_structure(tree: KSTTree) -> object:
    """Return a key that is equal for trees differing only in the magnitudes of free numbers."""
    program, numbers = tree.program, tree.numbers.copy()
    numbers[program.free] = np.sign(numbers[program.free])
    return program.rebuild(numbers)
