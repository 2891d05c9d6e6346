"""Train a tree in which one constant may occupy several numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from deap_kst.kernel import compilation
from deap_kst.kernel.trace import trace
from deap_kst.objectives.dataset import Dataset
from deap_kst.primitives.library import CONSTANT, IDENTITY, POWER
from deap_kst.training.scoring import DescriptionLength, ScoredTree
from deap_kst.trees import KSTTree
from deap_kst.trees.algebra import normalise_terms
from deap_kst.trees.ties import Ties, build_tie_matrix, group_free_numbers

_INITIAL_DAMPING, _MIN_DAMPING, _MAX_DAMPING = 1e-3, 1e-15, 1e8
# The kernel traces this many blocks of rows in one call, which bounds its memory.
_BLOCKS_PER_CALL = 16
# A step in the logarithm of a coefficient is at most this long.
_MAX_LOG_STEP = 30.0


class TiedTrainer:
    """Levenberg-Marquardt on the compiled Jacobian, for many starting points at once.

    Its steps do not depend on the units of the constants, the features or the target.

    :param ties: lists of indices in ``tree.numbers``. The numbers of a list share one value.
    :ivar groups: those lists, then one for each other free number. A point has a value for each.
    """

    def __init__(self, tree: KSTTree, ties: Ties = ()) -> None:
        self.tree, self.groups = tree, group_free_numbers(tree, ties)
        self._tie_matrix = build_tie_matrix(tree, self.groups)
        self._is_coefficient = np.array([_is_coefficient(tree, g[0]) for g in self.groups], bool)

    def get_point(self) -> np.ndarray:
        """Return the tree's own value of each constant."""
        return self.tree.numbers[[group[0] for group in self.groups]]

    def build_tree(self, point: np.ndarray) -> KSTTree:
        """Return a copy of the tree with the constants of ``point``."""
        return KSTTree(self.tree.program.rebuild(self._expand_points(point[None])[0]).children)

    @np.errstate(all="ignore")
    def train_points(
        self, points: np.ndarray, data: Dataset, steps: int, tolerance: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each row of ``points`` after training, and its loss: infinite where undefined.

        A coefficient such as ``a`` in ``a*exp(-b/T)`` must cross orders of magnitude as ``b``
        moves. Each rejected step therefore switches between additive and multiplicative updates.

        :param tolerance: a point stops once a step promises less than this fraction of its loss.
        """
        points, count = points.copy(), points.shape[1]
        losses, grams, gradients = self._linearise(points, data)
        damping, is_multiplicative = np.full(len(points), _INITIAL_DAMPING), losses < 0
        active = np.flatnonzero((losses < np.inf) & (count > 0))
        for _ in range(steps):
            if not len(active):
                break
            step = _solve_damped(grams[active], gradients[active], damping[active])
            predicted_gain = np.vecdot(step, gradients[active])
            current = points[active]
            product = current * np.exp(np.clip(step / current, -_MAX_LOG_STEP, _MAX_LOG_STEP))
            use_product = is_multiplicative[active, None] & self._is_coefficient & (current != 0)
            trials = np.where(use_product, product, current + step)
            results = self._linearise(trials, data)
            is_better = results[0] < losses[active]
            accepted = active[is_better]
            points[accepted] = trials[is_better]
            losses[accepted], grams[accepted], gradients[accepted] = (r[is_better] for r in results)
            is_multiplicative[active[~is_better]] ^= True
            is_converged = (predicted_gain <= tolerance * losses[active]) & (damping[active] < 1e-9)
            damping[active] = np.maximum(
                damping[active] * np.where(is_better, 0.1, 5), _MIN_DAMPING
            )
            is_exact = losses[active] <= data.blocks[4]
            active = active[~is_converged & ~is_exact & (damping[active] < _MAX_DAMPING)]
        return points, losses

    def _expand_points(self, points: np.ndarray) -> np.ndarray:
        numbers = np.tile(self.tree.numbers, (len(points), 1))
        for column, group in zip(points.T, self.groups, strict=True):
            numbers[:, group] = column[:, None]
        return numbers

    def _linearise(self, points: np.ndarray, data: Dataset) -> tuple[np.ndarray, ...]:
        """Return each point's loss, ``JᵀJ`` and ``Jᵀr``."""
        program, (X, y, weights, loss, goal) = self.tree.program, data.blocks
        compilation.compile_kernel()
        layout = compilation.get_routine_addresses(program), program.links, program.free
        size, numbers = len(program.free) + 1, self._expand_points(points)
        losses, grams = np.zeros(len(points)), np.zeros((len(points), size, size))
        for start in range(0, len(X), _BLOCKS_PER_CALL):
            blocks = slice(start, start + _BLOCKS_PER_CALL)
            chunk = X[blocks], y[blocks], weights[blocks], loss, goal
            predictions = np.empty((len(points), chunk[1].size))
            for index, row in enumerate(numbers):
                values, _, jacobian = trace(*layout, row, chunk)
                predictions[index] = values[0, 0]
                grams[index] += jacobian @ jacobian.T
            targets = np.tile(chunk[1].ravel(), len(points))
            row_losses = compilation.compute_row_losses(loss, targets, predictions.ravel())
            losses += row_losses.reshape(predictions.shape) @ chunk[2].ravel()
        grams[~np.isfinite(grams)] = 0.0
        is_defined = (losses < np.inf) & np.isfinite(points).all(axis=1)
        tied = self._tie_matrix.T @ grams[:, :-1]
        return (
            np.where(is_defined, losses, np.inf),
            tied[..., :-1] @ self._tie_matrix,
            tied[..., -1],
        )


@dataclass
class TiedDescriptionLength(DescriptionLength):
    """The description length of trees of one layout, whose tied numbers are one constant."""

    ties: Iterable[Sequence[int]] = field(default=(), kw_only=True)

    def train(self, tree: KSTTree, data: Dataset) -> KSTTree:
        trainer = TiedTrainer(tree, self.ties)
        points, _ = trainer.train_points(
            trainer.get_point()[None], data, self.steps, self.tolerance
        )
        return trainer.build_tree(points[0])

    def measure(self, tree: KSTTree, data: Dataset, loss: float | None = None) -> ScoredTree:
        """Score the tree's normal form, as a search does. A repetition costs as an exact number."""
        repetitions = {index for group in self.ties for index in group[1:]}
        normal_form = KSTTree(normalise_terms(tree.program.rebuild(tree.numbers, repetitions)))
        return super().measure(normal_form, data, loss)._replace(tree=tree)


def _solve_damped(grams: np.ndarray, gradients: np.ndarray, damping: np.ndarray) -> np.ndarray:
    """Return each Marquardt step. A constant without a derivative gets a step of 0."""
    diagonals = np.diagonal(grams, axis1=1, axis2=2)
    scales = np.where(diagonals > 0, diagonals**-0.5, 0.0)
    matrices = np.nan_to_num(grams * scales[:, :, None] * scales[:, None, :])
    eigenvalues, vectors = np.linalg.eigh(matrices)
    projections = np.einsum("sij,si->sj", vectors, gradients * scales)
    projections /= np.maximum(eigenvalues, 0) + damping[:, None]
    return np.einsum("sij,sj->si", vectors, projections) * scales


def _is_coefficient(tree: KSTTree, number_index: int) -> bool:
    """Whether a number is a weight outside all functions but powers."""
    program = tree.program
    edge_index, position = program.locate_numbers()[number_index]
    while (edge_index := program.parents[edge_index]) > 0:
        if program.edges[edge_index].primitive not in (CONSTANT, IDENTITY, POWER):
            return False
    return position == 0
