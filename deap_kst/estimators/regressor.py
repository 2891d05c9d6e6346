"""The island search, for a numeric target."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import MultiOutputMixin, RegressorMixin

from deap_kst.estimators import composed
from deap_kst.estimators.fitting import fit_outputs, rollback_on_error
from deap_kst.estimators.intervals import IntervalMixin
from deap_kst.estimators.islands import IslandEstimator
from deap_kst.estimators.jobs import Job
from deap_kst.estimators.parameters import CALLABLE, allow_strings, allow_types
from deap_kst.estimators.validation import apply_known_errors, check_sample_weight
from deap_kst.model_selection.front import Front
from deap_kst.objectives.likelihoods import (
    REGRESSION_LOSSES,
    Automatic,
    Gaussian,
    Likelihood,
    Loss,
    resolve_likelihood,
)

_STRING = allow_types("a string", str)
LOSSES = allow_strings(*REGRESSION_LOSSES), CALLABLE, allow_types("a Likelihood", Likelihood)


@dataclass(kw_only=True, eq=False, repr=False)
class KSTRegressor(MultiOutputMixin, RegressorMixin, IntervalMixin, IslandEstimator):
    """Symbolic regression by an island model, guided mutation and Levenberg-Marquardt training.

    :param max_time: the seconds to search, unless an exact fit comes sooner. Compiling and
        starting workers are not counted.
    :param n_rounds: the number of rounds without ``max_time``. In a round each island evolves for
        a fixed evaluation budget, so such a fit repeats exactly from its seed. The default is
        4 rounds, and up to 7 while they still gain much.
    :param primitives: the functions that edges may apply; see ``PrimitiveSet``.
    :param max_complexity: the approximate maximum of a formula's SymPy nodes plus free constants.
    :param max_depth: the maximum number of layers. 2 without ``products`` gives the paper's trees.
    :param max_interaction_order: the maximum number of features in one term of the formula's sum.
        1 gives an additive model, and 2 adds pairs, so that each term can be plotted.
    :param products: whether nodes may multiply.
    :param loss: the noise model. ``"auto"`` selects one by its likelihood, and ``loss_`` reports
        it. Or ``"squared"``, ``"multiplicative"``, ``"mixed"``, ``"heavy_tailed"``, ``"poisson"``,
        ``"absolute"``, ``"huber"``, ``"relative"``, a ``Likelihood``, or an ``autograd.numpy``
        function ``loss(y, prediction)`` that returns each row's loss.
    :param parsimony: multiplies the code length of a formula in the choice from the front.
    :param require_readable: choose a readable formula unless another is exact. Otherwise a nested
        or very long one is chosen if it leaves a quarter less of the variance unexplained.
    :param n_islands: 4 by default; with ``max_time``, enough to keep every worker busy.
    :param n_jobs: the number of worker processes, as joblib counts them; -1 is all cores.
    :param warm_start: continue the last fit's search.
    :param checkpoint: a file to write after each round, from which a killed fit resumes when it
        is run again. A finished fit deletes it.
    :param callback: called with a ``Progress`` after each round.
    :param initial_formulas: formulas in the features' names and units, which are fitted and
        enter the first front. Other names, as in ``"a*exp(-b/T)"``, are constants.
    :param max_nesting: the maximum depth of function calls; 1 forbids a function of a function.
    :param max_constants: the maximum count of fitted constants.
    :param exponent_range: ``(low, high)`` for every exponent. A division has the exponent -1.
    :param monotonic: 1 (non-decreasing) or -1 (non-increasing), by column name or index. It is
        proven on the whole box of the training ranges, for every formula on the front.
    :param output_range: ``(low, high)`` for predictions on that box; ``None`` is an open end.
    :param units: each column's unit for Pint, by name or index; other columns are dimensionless.
        All formulas are then dimensionally consistent.
    :param target_unit: the unit of ``y``, which ``units`` requires.
    :param dimensional_constants: whether constants may have units; see ``constant_units_``.
    :param customize_toolbox: called with each island's ``GuidedToolbox`` in each round, to add or
        replace operators. It runs in the workers, and sees scaled data. Model files omit it.
    :param template: the formula's outer form, such as ``"m*g*f(h, v) + c"``. Each called letter is
        an unknown function, which is searched for, and each other new name is a fitted constant.
    :param group_by: the name of a column of 2 to 20 groups. The result is one form, whose
        constants differ by group where the data requires it; see ``group_constants_``.
    """

    loss: Annotated[Loss, *LOSSES] = "auto"
    template: Annotated[str | None, _STRING] = None
    group_by: Annotated[str | None, _STRING] = None

    @rollback_on_error
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        sigma: ArrayLike | None = None,
    ) -> Self:
        """Search for a formula for each column of ``y``. The data needs no scaling.

        :param sigma: the known standard deviation of ``y``, for each row or for all. The noise
            is then Gaussian, and ``chi_squared_`` is reported.
        """
        X, y, weights, likelihood = validate_numeric_data(self, X, y, sample_weight, sigma)
        composed.check_combination(self)
        if self.group_by is not None:
            X = composed.declare_group_column(self, X, weights)
        fit_outputs(self, X, y, weights, likelihood)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the formula's value at each row; NaN where it is undefined."""
        return self._evaluate_formulas(self._validate_rows(X))

    def _run_search(self, job: Job) -> None:
        if composed.get_composition_parameter(self):
            composed.run_composed_search(self, job)
        else:
            super()._run_search(job)

    def _select_front(self, job: Job) -> Front:
        if composed.get_composition_parameter(self):
            return composed.select_composed_front(self, job)
        return super()._select_front(job)

    def _get_loss(self) -> Loss:
        return self.loss


def validate_numeric_data(
    model: Any, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, sigma: ArrayLike | None
) -> tuple[Any, np.ndarray, np.ndarray, Likelihood | None]:
    """Return the checked rows, targets and weights, and the noise model of known errors."""
    X, y = model._validate_training_data(X, y, multi_output=True, y_numeric=True)
    weights, likelihood = check_sample_weight(sample_weight, len(y)), None
    if sigma is not None:
        if not isinstance(resolve_likelihood(model.loss), Automatic | Gaussian):
            raise ValueError(f"sigma needs loss='auto' or 'squared', not {model.loss!r:.40}")
        weights, likelihood = apply_known_errors(sigma, weights)
    return X, y, weights, likelihood
