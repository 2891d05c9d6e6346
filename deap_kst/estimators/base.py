"""The base class of the estimators."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from deap_kst.atomic import FilePath
from deap_kst.estimators.formulas import FittedFormulas, stack_outputs
from deap_kst.estimators.inputs import validate_rows, validate_training_data
from deap_kst.estimators.jobs import Job, Progress
from deap_kst.estimators.parameters import (
    BOOLEAN,
    CALLABLE,
    POSITIVE,
    allow_integers,
    allow_types,
    check_parameters,
)
from deap_kst.estimators.saving import save_estimator
from deap_kst.exports.equations import format_latex_equations
from deap_kst.model_selection.front import Front
from deap_kst.primitives import PrimitiveSet
from deap_kst.primitives.sets import PrimitiveChoice
from deap_kst.trees.derivatives import compute_gradient, compute_hessian

PRIMITIVES = allow_types("a set's name or a list of primitives", str, list, tuple, PrimitiveSet)
_PATH = allow_types("a path", str, os.PathLike)
_SEED = allow_integers(0, 2**32 - 1)
_GENERATOR = allow_types("a RandomState", np.random.RandomState)


@dataclass(kw_only=True, eq=False, repr=False)
class FormulaModel(FittedFormulas, BaseEstimator):
    """An estimator that searches for formulas. ``fit_outputs`` runs a subclass's search.

    :ivar runs_: each output's search, from which ``warm_start`` continues.
    :ivar interrupted_: whether an exception, such as Ctrl-C, ended the fit early.
    """

    primitives: Annotated[PrimitiveChoice, PRIMITIVES] = "default"
    max_time: Annotated[float | None, POSITIVE] = None
    warm_start: Annotated[bool, BOOLEAN] = False
    checkpoint: Annotated[FilePath | None, _PATH] = None
    callback: Annotated[Callable[[Progress], None] | None, CALLABLE] = None
    random_state: Annotated[int | np.random.RandomState | None, _SEED, _GENERATOR] = None

    # The class of ``Run.state``.
    _state_type: ClassVar[type]

    def save(self, path: FilePath) -> None:
        """Write the model, its front and its search as JSON, for ``deap_kst.load``."""
        self._check_fitted()
        save_estimator(self, path)

    def encode(self, X: ArrayLike) -> pd.DataFrame:
        """Return the features ``names_`` of each row, which are the inputs of every export."""
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(self._validate_rows(X), index, self.names_)

    def gradient(self, X: ArrayLike) -> np.ndarray:
        """Return the formula's exact first derivatives by ``names_``, of shape (n, d)."""
        X = self._validate_rows(X)
        return stack_outputs([compute_gradient(tree, X) for tree in self.trees_])

    def hessian(self, X: ArrayLike) -> np.ndarray:
        """Return the formula's exact second derivatives by ``names_``, of shape (n, d, d)."""
        X = self._validate_rows(X)
        return stack_outputs([compute_hessian(tree, X) for tree in self.trees_])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _prepare_search(self, pset: PrimitiveSet) -> None:
        """Do the one-off work that does not count towards ``max_time``."""

    def _run_search(self, job: Job) -> None:
        """Search until done or interrupted, keeping the best trees so far in ``job.run``."""
        raise NotImplementedError

    def _select_front(self, job: Job) -> Front:
        """Return the front in the user's units; quickly, if the job was interrupted."""
        raise NotImplementedError

    @property
    def _is_warm(self) -> bool:
        return bool(self.warm_start) and hasattr(self, "fronts_")

    def _check_fitted(self) -> None:
        if not hasattr(self, "fronts_"):  # check_is_fitted takes as long as predicting a row
            check_is_fitted(self, "fronts_")

    def _validate_training_data(
        self, X: ArrayLike, y: ArrayLike, **options: Any
    ) -> tuple[np.ndarray | pd.DataFrame, np.ndarray]:
        check_parameters(self)
        return validate_training_data(self, X, y, **options)

    def _validate_rows(self, X: ArrayLike) -> np.ndarray:
        self._check_fitted()
        return validate_rows(self, X)

    def _repr_latex_(self) -> str | None:
        # A form and its parts are shown as text.
        if not hasattr(self, "fronts_") or self._list_decompositions():
            return None
        outputs, displays = self._describe_outputs(), self._build_displays()
        return f"$${format_latex_equations(outputs, displays, self._summarize_inputs())}$$"

    # Notebooks prefer HTML to LaTeX, so a fitted model hides scikit-learn's diagram.
    @property
    def _repr_html_(self) -> Any:
        if hasattr(self, "fronts_"):
            raise AttributeError("a fitted model is shown as LaTeX")
        return super()._repr_html_

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if latex := self._repr_latex_():
            return {"text/plain": str(self), "text/latex": latex}
        if hasattr(self, "fronts_"):
            return {"text/plain": str(self)}
        return super()._repr_mimebundle_(**options)
