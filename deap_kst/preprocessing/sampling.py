"""The rows and the units in which a search works."""

import time
from collections.abc import Iterable

import numpy as np

from deap_kst.constraints.domain import compute_tails
from deap_kst.objectives.dataset import Dataset
from deap_kst.objectives.likelihoods import Bernoulli, KnownErrors, Likelihood, Loss
from deap_kst.objectives.sample_size import compute_kish_size
from deap_kst.preprocessing.row_sampler import RowSampler
from deap_kst.preprocessing.scaling import AffineScaler
from deap_kst.trees import KSTTree
from deap_kst.trees.tree import split_rows

# A formula has at most a few hundred constants, which more rows than these hardly change.
SEARCH_ROWS = 4_096
FINAL_ROWS = 20_000
# Computing the row losses takes about as long as evaluating this many edges.
_LOSS_COST_IN_EDGES = 2


class TrainingSample:
    """The rows on which a fit trains, drawn from a table of any length, and their scaler.

    Rows with a large weight, a rare class or an extreme target are more likely to be drawn, and so
    are those that ``include_missed_rows`` finds. The sample's weights compensate for that: a
    weighted loss on it is an unbiased estimate of the loss on the whole table.

    :param weights: each row's positive sample weight.
    :ivar X: the features of up to 20,000 rows, for the final refit; ``y`` and ``weights`` match.
    :ivar scaler: the units of the search. It does not change when rows are replaced.
    :ivar all_rows: the features of the whole table, which is not copied.
    """

    def __init__(
        self, X: np.ndarray, y: np.ndarray, weights: np.ndarray, loss: Loss, seed: int
    ) -> None:
        self.all_rows, self.all_targets, self.all_weights, self.loss = X, y, weights, loss
        self.X_tails, self.y_range = compute_tails(X), np.array([y.min(), y.max()])
        # The loss's parameters come from all the targets, and need no features.
        self._objective = Dataset(X[:, :0], y, weights, loss)
        self._seconds_per_edge = 0.0
        self._sampler = RowSampler(weights, seed)
        self._draw_rows()
        if len(y) > SEARCH_ROWS:
            # The residuals of a constant are large for rare classes and extreme targets.
            self._include_rows((y - self._objective.weights @ y) ** 2)
        is_logistic = isinstance(self._objective.likelihood, Bernoulli)
        self.scaler = AffineScaler.from_magnitudes(self.X, None if is_logistic else self.y)

    @property
    def is_partial(self) -> bool:
        """Whether the table has rows beyond those of the final refit."""
        return len(self.y) < len(self.all_targets)

    def get_search_rows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the features, targets and weights of up to 4,096 rows, for the search."""
        indices, weights = self._search_sample
        return self.all_rows[indices], self.all_targets[indices], weights

    def include_missed_rows(self, tree: KSTTree) -> bool:
        """Evaluate a tree in the user's units on the whole table, and sample rows that it misses.

        :returns: whether the sample changed, so that scores on the old one are stale.
        """
        if len(self.all_targets) <= SEARCH_ROWS:
            return False
        return self._include_rows(self._compute_row_losses(tree, self._objective.likelihood))

    def compute_full_loss(self, tree: KSTTree, likelihood: Likelihood | None = None) -> float:
        """Return the weighted mean loss of a tree in the user's units, on the whole table."""
        row_losses = self._compute_row_losses(tree, likelihood or self._objective.likelihood)
        with np.errstate(all="ignore"):
            return float(np.fmin(row_losses @ self._objective.weights, np.inf))

    def compute_size_ratio(self) -> float:
        """Return the effective size of the whole table over that of the final refit's rows."""
        if isinstance(self._objective.likelihood, KnownErrors):
            return len(self.all_targets) / len(self.y)
        return compute_kish_size(self.all_weights) / compute_kish_size(self.weights)

    def estimate_full_loss_seconds(self, trees: Iterable[KSTTree]) -> float:
        """Return about how long ``compute_full_loss`` takes for all of ``trees``."""
        return self._seconds_per_edge * sum(len(tree) + _LOSS_COST_IN_EDGES for tree in trees)

    def _compute_row_losses(self, tree: KSTTree, likelihood: Likelihood) -> np.ndarray:
        start, row_losses = time.monotonic(), tree.predict(self.all_rows)
        for rows in split_rows(len(row_losses)):
            row_losses[rows] = likelihood.compute_row_losses(
                self.all_targets[rows], row_losses[rows]
            )
        self._seconds_per_edge = (time.monotonic() - start) / (len(tree) + _LOSS_COST_IN_EDGES)
        return row_losses

    def _include_rows(self, row_losses: np.ndarray) -> bool:
        if has_changed := self._sampler.include_missed_rows(row_losses, self._search_sample):
            self._draw_rows()
        return has_changed

    def _draw_rows(self) -> None:
        self._search_sample = self._sampler.draw_sample(SEARCH_ROWS)
        indices, weights = self._sampler.draw_sample(FINAL_ROWS)
        self.X, self.y, self.weights = self.all_rows[indices], self.all_targets[indices], weights
