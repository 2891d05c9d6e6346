"""`VarianceTolerance`, the scikit-learn selector that joins the package's parts."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from vtf import scores
from vtf.base_model import align_columns, fit_clone, needs_fitting
from vtf.columns import has_only_numbers
from vtf.contributions import compute_contributions
from vtf.effects import RemovalEffects, compute_removal_effects
from vtf.exploration import sample_masks
from vtf.inputs import validate_inputs
from vtf.layout import Layout, build_token_layout, build_value_layout
from vtf.loss_curves import LossCurves
from vtf.objective import Objective
from vtf.parameters import check_parameters
from vtf.ranking import rank_features
from vtf.selection import select_within_budget
from vtf.surrogate import build_surrogate
from vtf.training import MaskTrainer, Runs


class VarianceTolerance(SelectorMixin, BaseEstimator):
    """Rank and select features by the input masks under which a frozen model stays good.

    Masks start near 0 and train until the loss is within a tolerance of the unmasked model's.
    A feature that the model needs ends near 1 in every run; an irrelevant one stays near 0.

    :param model: scikit-learn estimator, PyTorch module, LightGBM or XGBoost booster, function,
        or any object with `predict` and optionally `gradient`. It is never changed. An unfitted
        estimator is cloned and fitted.
    :param tolerance: the Rashomon set's extra loss, as a fraction of the loss that the features
        explain.
    :param absolute_tolerance: the same in units of the loss; it overrides `tolerance`.
    :param n_masks: masks to train as one batch. None trains rounds of 32 until the ranking is
        stable.
    :param max_masks: the most masks to train when `n_masks` is None.
    :param groups: a label for each value in a row, broadcast to its shape; a group shares a
        multiplier.
    :param embedding: the name of a PyTorch embedding layer, whose vocabulary entries are then
        masked.
    :param feature_names: names for the columns, pixels, groups or vocabulary entries.
    :param origin: what a multiplier of 0 turns a value into: "mean", a number or a row. In a
        column that has no mean, "mean" is a typical observed value.
    :param loss: "squared_error", "cross_entropy" (logits), "log_loss" or "brier" (probabilities).
        None infers it from the model.
    :param signed: whether masks may be negative. None allows it only with a `threshold`.
    :param threshold: drop the features whose VTF exceeds this; the paper uses 1. None drops
        features in VTF order while the loss allows.
    :param selection_budget: the loss that all drops together may add, in tolerances.
    :param contribution_knots: points measured on each feature's loss curve; None skips
        contributions.
    :param contribution_shrinkage: shrinkage of the contributions towards each feature's fraction of
        the removal loss; 0 gives plain least squares.
    :param l2: the penalty on a mask of ones, in tolerances; below 1 the optimum is in the set.
    :param learning_rate: Adam's step size.
    :param batch_size: the rows in a mask's minibatch.
    :param max_steps: the most steps that a mask takes.
    :param validation_fraction: rows held out for the masks when `model` has to be fitted.
    :param working_memory: MiB for the model's passes; masks and the data come on top. None is 64
        on a CPU, and a quarter of a GPU's free memory up to 8 GiB.
    :param subsample: whether sums over rows are estimated from samples where evaluating every row
        would be expensive, as for a large network.
    :param progress: whether to show a progress bar in a terminal or notebook.
    :param random_state: seed of the masks, their minibatches and the bootstrap.

    :ivar ranking_: each feature's rank in the order of `names_`; 1 is the most important. A feature
        that is redundant with a better one ranks below those that add information.
    :ivar table_: a DataFrame of every score and its standard error, sorted by `ranking_`.
    :ivar scores_: the same table in the order of `names_`.
    :ivar masks_: the masks that reached the set, shaped (runs, features).
    :ivar vtf_: each feature's VTF, in the order of `names_`; likewise `rvtw_` and `contributions_`.
    :ivar contribution_system_: the matrix μ, its rank and the residual of `contributions_`.
    :ivar selected_: which features were kept; `get_support` gives the same by column.
    :ivar selection_excess_: the loss that masking the other features adds.
    :ivar runs_: a DataFrame of every mask's steps and final loss, and whether it arrived.
    :ivar stability_: agreement between the rankings of two halves of the runs; 1 is perfect.
    :ivar model_: the explained model. `loss_` names its loss, and `base_loss_` is the value.
    :ivar tolerance_: the absolute tolerance.
    :ivar feature_of_: the feature of each value in a row; None with an embedding.
    """

    def __init__(
        self,
        model: Any,
        *,
        tolerance: float = 0.01,
        absolute_tolerance: float | None = None,
        n_masks: int | None = None,
        max_masks: int = 256,
        groups: Any = None,
        embedding: str | None = None,
        feature_names: Any = None,
        origin: Any = "mean",
        loss: str | None = None,
        signed: bool | None = None,
        threshold: float | None = None,
        selection_budget: float = 10.0,
        contribution_knots: int | None = 4,
        contribution_shrinkage: float = 0.2,
        l2: float = 0.5,
        learning_rate: float = 0.03,
        batch_size: int = 32,
        max_steps: int = 2000,
        validation_fraction: float = 0.25,
        working_memory: float | None = None,
        subsample: bool = True,
        progress: bool = True,
        random_state: Any = None,
    ) -> None:
        self.model = model
        self.tolerance = tolerance
        self.absolute_tolerance = absolute_tolerance
        self.n_masks = n_masks
        self.max_masks = max_masks
        self.groups = groups
        self.embedding = embedding
        self.feature_names = feature_names
        self.origin = origin
        self.loss = loss
        self.signed = signed
        self.threshold = threshold
        self.selection_budget = selection_budget
        self.contribution_knots = contribution_knots
        self.contribution_shrinkage = contribution_shrinkage
        self.l2 = l2
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_steps = max_steps
        self.validation_fraction = validation_fraction
        self.working_memory = working_memory
        self.subsample = subsample
        self.progress = progress
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Explain the model on these rows, preferably ones that it was not trained on."""
        check_parameters(self.get_params(deep=False))
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        rng = np.random.default_rng(seed)
        X, y = validate_inputs(self, X, y)
        self.model_ = self.model
        if needs_fitting(self.model):
            self.model_, X, y = fit_clone(self.model, X, y, self.validation_fraction, seed)

        layout = self._build_layout(align_columns(self.model_, X))
        self.names_, self.feature_of_ = pd.Index(layout.names, name="feature"), layout.feature_of
        classes = getattr(self.model_, "classes_", None)
        objective = Objective(
            layout.network,
            layout.masking,
            y,
            loss=self.loss,
            classes=classes,
            max_bytes=self.working_memory and self.working_memory * 2**20,
            subsample=self.subsample,
        )
        self.loss_, self.base_loss_ = objective.loss_name, objective.base_loss
        explained_loss = self._check_explained_loss(objective)
        self.tolerance_ = self.absolute_tolerance or self.tolerance * explained_loss

        has_gradient = layout.network.has_gradient
        trainer = self._build_trainer(
            objective if has_gradient else build_surrogate(objective, y, classes, rng)
        )
        self._store_runs(sample_masks(trainer, self.n_masks, self.max_masks, rng, self.progress))

        effects = compute_removal_effects(objective)
        self.ranking_, gains = rank_features(
            layout.masking, effects, self.tolerance_ / explained_loss
        )
        table = {"rank": self.ranking_, "gain": gains}
        table |= self._score_masks(objective, rng)
        table |= self._score_contributions(objective, effects, rng)
        table["selected"] = self._select_features(objective, effects)
        self.scores_ = pd.DataFrame(table, index=self.names_)
        self.table_ = self.scores_.iloc[np.argsort(self.ranking_)]
        return self

    def transform(self, X: Any) -> Any:
        """Return the selected columns; images come back as rows of their selected pixels.

        A DataFrame with text, categorical or date columns comes back as one, with its dtypes.
        """
        support = self.get_support()
        if isinstance(X, pd.DataFrame) and not has_only_numbers(X):
            return validate_data(self, X, skip_check_array=True, reset=False).iloc[:, support]
        if self.feature_of_ is not None and self.feature_of_.ndim > 1:
            images = validate_data(self, X, allow_nd=True, reset=False)
            if images.shape[1:] != self.feature_of_.shape:
                raise ValueError(
                    f"Rows must have shape {self.feature_of_.shape}, not {images.shape[1:]}."
                )
            return images.reshape(len(images), -1)[:, support]
        return super().transform(X)

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "selected_")
        if self.feature_of_ is None:
            raise ValueError("Vocabulary entries are not columns of X; read selected_ instead.")
        return self.selected_[self.feature_of_.ravel()]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        # A pipeline's or other wrapper's tags do not tell whether it imputes.
        is_plain = isinstance(self.model, BaseEstimator) and not any(
            isinstance(value, BaseEstimator) for value in self.model.get_params().values()
        )
        tags.input_tags.allow_nan = not is_plain or get_tags(self.model).input_tags.allow_nan
        return tags

    def _build_layout(self, X: np.ndarray | pd.DataFrame) -> Layout:
        if self.embedding is None:
            layout = build_value_layout(self.model_, X, self.groups, self.origin)
        elif self.groups is None:
            layout = build_token_layout(self.model_, X, self.embedding)
        else:
            raise ValueError("groups and embedding cannot be combined.")
        if self.feature_names is None:
            return layout
        if len(self.feature_names) != len(layout.names):
            raise ValueError(
                f"feature_names has {len(self.feature_names)} names for {len(layout.names)} "
                "features."
            )
        return layout._replace(names=list(self.feature_names))

    def _check_explained_loss(self, objective: Objective) -> float:
        explained = objective.compute_explained_loss()
        if not explained > 0:
            raise ValueError(
                f"The model does no better with its features than without them ({self.loss_} "
                f"{self.base_loss_:.4g} against {self.base_loss_ + explained:.4g}), so there is "
                "nothing to explain. Check the model, y and the loss."
            )
        return explained

    def _build_trainer(self, objective: Objective) -> MaskTrainer:
        return MaskTrainer(
            objective,
            tolerance=self.tolerance_,
            l2=self.l2,
            learning_rate=self.learning_rate,
            batch_size=self.batch_size,
            max_steps=self.max_steps,
            signed=self.threshold is not None if self.signed is None else self.signed,
        )

    def _store_runs(self, runs: Runs) -> None:
        self.masks_ = runs.masks[runs.arrived]
        self.stability_ = scores.compute_ranking_stability(self.masks_)
        self.runs_ = pd.DataFrame(
            {
                "steps": runs.steps,
                "loss": self.base_loss_ + runs.excess,
                "arrived": runs.arrived,
            }
        )

    def _score_masks(self, objective: Objective, rng: np.random.Generator) -> dict[str, np.ndarray]:
        masks = self.masks_
        # The mask of a constant column or an absent word moves under the penalty alone.
        varies = np.diff(objective.masking.affected_rows.indptr) > 0
        self.vtf_, self.rvtw_ = scores.compute_vtf(masks), scores.compute_rvtw(masks) * varies
        return {
            "rvtw": self.rvtw_,
            "rvtw_se": scores.bootstrap_standard_error(scores.compute_rvtw, masks, rng) * varies,
            "vtf": self.vtf_,
            "vtf_se": scores.bootstrap_standard_error(scores.compute_vtf, masks, rng),
        }

    def _score_contributions(
        self, objective: Objective, effects: RemovalEffects, rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        if self.contribution_knots is None:
            for stale in vars(self).keys() & {"contributions_", "contribution_system_"}:
                delattr(self, stale)  # Those of an earlier fit would mislead.
            return {}
        result = compute_contributions(
            LossCurves(objective, effects, rng.spawn(1)[0]),
            self.masks_,
            self.contribution_knots,
            self.tolerance_ / objective.n_features,
            self.contribution_shrinkage,
            rng,
        )
        self.contributions_, self.contribution_system_ = result.fractions, result.system
        return {
            "contribution": result.fractions,
            "contribution_se": result.standard_error,
            "removal_loss": result.removal_losses,
            "removal_loss_se": result.removal_errors,
        }

    def _select_features(self, objective: Objective, effects: RemovalEffects) -> np.ndarray:
        if self.threshold is None:
            order = np.argsort(-self.vtf_, kind="stable")
            budget = self.selection_budget * self.tolerance_
            self.selected_ = select_within_budget(
                objective, effects, order, self.tolerance_, budget
            )
        else:
            self.selected_ = self.vtf_ <= self.threshold
        self.selection_excess_ = float(objective.compute_excess(self.selected_[None])[0])
        return self.selected_
