"""Fit the constants of a formula that the user writes."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin

from deap_kst.constraints.limits import Limits
from deap_kst.constraints.pi_groups import find_pi_groups
from deap_kst.estimators.dimensionless import build_prior
from deap_kst.estimators.fitting import fit_outputs, rollback_on_error
from deap_kst.estimators.initial_formulas import parse_user_formula
from deap_kst.estimators.intervals import IntervalMixin
from deap_kst.estimators.jobs import Job, Progress
from deap_kst.estimators.parameters import Constraint, allow_types
from deap_kst.estimators.prior_knowledge import EstimatorWithUnits
from deap_kst.estimators.regressor import LOSSES, validate_numeric_data
from deap_kst.gp.config import DEFAULT_CONFIG
from deap_kst.gp.islands.task import build_refit_task
from deap_kst.model_selection.front import Candidate, Front
from deap_kst.objectives.dataset import Dataset
from deap_kst.objectives.description_length import differentiate_tree
from deap_kst.objectives.likelihoods import (
    Automatic,
    Gaussian,
    HeavyTailed,
    Likelihood,
    Loss,
    Multiplicative,
    Relative,
)
from deap_kst.objectives.noise_estimation import calibrate_mean
from deap_kst.preprocessing.sampling import TrainingSample
from deap_kst.primitives import PrimitiveSet
from deap_kst.primitives.parsing import normalise_name
from deap_kst.text.messages import format_list
from deap_kst.training.multi_start import fit_constants
from deap_kst.training.scoring import ScoredTree
from deap_kst.training.tied_constants import TiedDescriptionLength
from deap_kst.trees.parsing import ParametricTree
from deap_kst.trees.ties import NamedConstants
from deap_kst.uncertainty.estimation import estimate_uncertainty

_TRAINING_STEPS, _TOLERANCE = 100, 1e-13
_INITIAL_VALUES = Constraint(
    "a dictionary from names to numbers",
    lambda value: (
        isinstance(value, Mapping)
        and all(isinstance(k, str) and isinstance(v, Real) for k, v in value.items())
    ),
)


@dataclass(kw_only=True, eq=False, repr=False)
class FormulaRegressor(MultiOutputMixin, RegressorMixin, IntervalMixin, EstimatorWithUnits):
    """Fits the constants of a given formula, and needs no starting values.

    It has the methods and attributes of ``KSTRegressor``, and a front of one formula. That
    formula's ``description_length`` compares with those of a search on the same rows.

    :param formula: arithmetic on the features. Every other name is a constant, with one value
        however often it occurs. Numbers are not fitted.
    :param initial: estimates of some constants. They decide between equally good optima.
    :param loss: the noise model, as for ``KSTRegressor``.
    :param primitives: more functions for the formula to call.
    :param units: as for ``KSTRegressor``, with ``target_unit`` and ``dimensional_constants``. An
        inconsistent formula is an error. Give those of a search to compare with its lengths.
    """

    formula: Annotated[str, allow_types("a string", str)] = "a*x0 + b"
    initial: Annotated[Mapping[str, float] | None, _INITIAL_VALUES] = None
    loss: Annotated[Loss, *LOSSES] = "auto"

    _state_type = type(None)

    @rollback_on_error
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        sigma: ArrayLike | None = None,
    ) -> Self:
        """Fit the constants to each column of ``y``. The data needs no scaling.

        :param sigma: the known standard deviation of ``y``, for each row or for all.
        """
        fit_outputs(self, *validate_numeric_data(self, X, y, sample_weight, sigma))
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the formula's value at each row; NaN where it is undefined."""
        return self._evaluate_formulas(self._validate_rows(X))

    def _parse_formula(self, pset: PrimitiveSet) -> ParametricTree:
        prefix = f"formula is {self.formula!r:.80}"
        parsed = parse_user_formula(self, self.formula, prefix, pset, self.initial, False)
        if unused := [name for name, indices in parsed.constant_indices.items() if not indices]:
            raise ValueError(f"{prefix}, in which the constants {unused} cancel")
        return parsed

    def _prepare_search(self, pset: PrimitiveSet) -> None:
        tree, constraint = self._parse_formula(pset).tree, self._build_dimension_constraint()
        if constraint and not constraint(tree):
            units = format_list(f"{name}: {unit}" for name, unit in (self.units or {}).items())
            advice = (
                ""
                if self.dimensional_constants
                else ". If a constant has a unit, set dimensional_constants=True"
            )
            raise ValueError(
                f"The units are inconsistent: formula={self.formula!r:.80}, with "
                f"{units or 'no units'}, does not give target_unit={self.target_unit!r}{advice}"
            )

    def _run_search(self, job: Job) -> None:
        """There is no search. The fit is short, and runs in ``_select_front``."""

    def _select_front(self, job: Job) -> Front:
        tree, indices = self._parse_formula(job.pset)
        sample, ties = job.get_sample(job.likelihood or self.loss), list(indices.values())
        criterion = _build_criterion(sample, job.pset, ties)
        constraint = self._build_dimension_constraint()
        if constraint and not constraint.dimensional_constants:
            groups = find_pi_groups(constraint.dimensions, job.X, job.y)
            criterion.prior = build_prior(DEFAULT_CONFIG, groups) if groups else criterion.prior
        given = [indices[normalise_name(name)][0] for name in self.initial or ()]
        fits = []
        for start_loss, likelihood in _list_start_losses(criterion):
            # A fixed seed makes the fit repeatable, as a deterministic optimiser's is.
            seed = 0 if self.random_state is None else job.run.seed
            trained, loss = fit_constants(
                tree, criterion.data.with_loss(start_loss), ties, given, seed
            )
            if loss < math.inf:
                fits.append(criterion.fit(trained, likelihood))
        if not fits:
            raise ValueError(
                f"formula is {self.formula!r:.80}, which is undefined on some row of X at all "
                "values tried for its constants. Check its domain, or give initial values"
            )
        best = min(fits, key=lambda each: each.description_length)
        named = NamedConstants(indices, self.formula)
        candidate, likelihood = _fit_all_rows(best, criterion, sample, named)
        if job.interruption is None:
            job.report_progress(Progress(1.0, candidate.loss / criterion.data.null_loss))
        return Front([candidate], 0, likelihood)


def fit_formula(
    formula: str,
    X: ArrayLike,
    y: ArrayLike,
    *,
    initial: Mapping[str, float] | None = None,
    sigma: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    **parameters: Any,
) -> FormulaRegressor:
    """Return a ``FormulaRegressor`` fitted to the rows. ``constants_`` has the formula's names.

    :param formula: such as ``"V*S/(K + S)"``. The names that are not features are constants.
    :param initial: estimates of some constants. None are needed.
    :param sigma: the known standard deviation of ``y``, for each row or for all.
    :param parameters: for the estimator, such as ``loss``.
    """
    model = FormulaRegressor(formula=formula, initial=initial, **parameters)
    return model.fit(X, y, sample_weight, sigma)


def _build_criterion(
    sample: TrainingSample, pset: PrimitiveSet, ties: list[list[int]]
) -> TiedDescriptionLength:
    """Return the criterion of a search's final choice, for a tree with tied constants."""
    untied = build_refit_task(sample, Limits(pset)).criterion
    settings = {each.name: getattr(untied, each.name) for each in fields(untied) if each.init}
    return replace(
        TiedDescriptionLength(**settings, ties=ties),
        systematic_error_floor=DEFAULT_CONFIG.systematic_error_floor,
        steps=_TRAINING_STEPS,
        tolerance=_TOLERANCE,
    )


def _list_start_losses(criterion: TiedDescriptionLength) -> list[tuple[Likelihood, Likelihood]]:
    """Return the loss of each multi-start, and the noise model under which its result is refitted.

    Logarithmic and outlier losses are flat far from the optimum, so starts use least squares.
    """
    family, likelihood, y = criterion.family, criterion.data.likelihood, criterion.data.y
    if isinstance(family, Automatic | Multiplicative):
        mixed = likelihood if isinstance(likelihood, Multiplicative) else Multiplicative().bind(y)
        additive = likelihood if isinstance(likelihood, Multiplicative) else Gaussian()
        return [(Gaussian(), additive), (Relative(mixed.offset), mixed)]
    if isinstance(family, HeavyTailed):
        return [(Gaussian(), likelihood), (likelihood, likelihood)]
    return [(likelihood, likelihood)]


def _fit_all_rows(
    scored: ScoredTree,
    criterion: TiedDescriptionLength,
    sample: TrainingSample,
    named: NamedConstants,
) -> tuple[Candidate, Likelihood]:
    """Train on the whole table, where a search would stop at its sample."""
    data = criterion.data.with_loss(scored.likelihood)
    data = calibrate_mean(data, differentiate_tree(scored.tree, data).predictions)
    table, size, loss = data, data.effective_sample_size, None
    if sample.is_partial:
        table = Dataset(sample.all_rows, sample.all_targets, sample.all_weights, data.likelihood)
        size *= sample.compute_size_ratio()
    tree = criterion.train(scored.tree, table)
    is_automatic = isinstance(criterion.family, Automatic)
    uncertainty = estimate_uncertainty(
        tree, data, size, criterion.ties, is_noise_selected=is_automatic
    )
    if sample.is_partial:
        data.effective_sample_size, loss = size, sample.compute_full_loss(tree, data.likelihood)
    scored = criterion.measure(tree, data, loss)
    candidate = Candidate(scored.tree, scored.loss, scored.description_length)
    return candidate._replace(named_constants=named, uncertainty=uncertainty), data.likelihood
