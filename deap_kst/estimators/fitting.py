"""The fit loop that all estimators share: outputs, the time limit, resuming and interrupts."""

import copy
import functools
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state
from threadpoolctl import threadpool_limits

from deap_kst.atomic import check_writable
from deap_kst.estimators.base import FormulaModel
from deap_kst.estimators.checkpoints import FitState, read_checkpoint, write_checkpoint
from deap_kst.estimators.fingerprints import (
    compute_digest,
    compute_scoring_fingerprint,
    identify_fit,
)
from deap_kst.estimators.inputs import encode_training_data
from deap_kst.estimators.jobs import Job, Progress
from deap_kst.estimators.runs import Run
from deap_kst.estimators.uncertainties import attach_uncertainties
from deap_kst.estimators.validation import check_sample_weight, check_targets, drop_zero_weight_rows
from deap_kst.files.schema import FitRecord
from deap_kst.gp.allocator import raise_collection_threshold
from deap_kst.model_selection.front import Front, mark_outliers
from deap_kst.objectives.likelihoods import Automatic, Likelihood, resolve_likelihood
from deap_kst.primitives import PrimitiveSet

# How many further KeyboardInterrupts are ignored during model selection.
_MAX_IGNORED_INTERRUPTS = 2

Method = TypeVar("Method", bound=Callable[..., Any])


def rollback_on_error(fit: Method) -> Method:
    """Make a ``fit`` that fails without formulas leave the estimator as it was."""

    @functools.wraps(fit)
    def fit_or_roll_back(self: FormulaModel, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(self))
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            if vars(self).get("fronts_") is before.get("fronts_"):
                self.__dict__ = before
            raise

    return cast(Method, fit_or_roll_back)


def fit_outputs(
    model: FormulaModel,
    table: np.ndarray | pd.DataFrame,
    y: np.ndarray,
    sample_weight: ArrayLike | None,
    likelihood: Likelihood | None = None,
) -> None:
    """Run the search of ``model`` for each column of ``y``, and set its fitted attributes."""
    weights = check_sample_weight(sample_weight, len(y))
    Y = y.reshape(len(y), -1).astype(np.float64, copy=False)
    row_indices = np.flatnonzero(weights) if not weights.all() else range(len(y))
    table, Y, weights = drop_zero_weight_rows(table, Y, weights)
    check_targets(Y)
    X = encode_training_data(model, table, Y, weights)
    pset, output_count = PrimitiveSet(model.primitives, X.shape[1]), Y.shape[1]
    data_digest = compute_digest(X, Y, weights, *[likelihood] * bool(likelihood))
    scoring_fingerprint = compute_scoring_fingerprint(model, data_digest, pset)
    fit = identify_fit(model, data_digest, model._is_warm)
    state = _create_or_resume_state(model, fit, (X, Y, weights), pset)
    earlier_fronts = list(model.fronts_) if model._is_warm else []
    if any(
        run.scoring_fingerprint != scoring_fingerprint for run in state.runs[: len(state.fronts)]
    ):
        # Another release finished these outputs, so their model selection is repeated.
        earlier_fronts[: len(state.fronts)], state.fronts = state.fronts, []
    model._prepare_search(pset)
    start, interruption = time.monotonic() - state.elapsed_seconds, None

    def report_progress(progress: Progress) -> None:
        output = len(state.fronts)
        state.runs[output].record_error(progress.error)
        if model.checkpoint is not None:
            state.elapsed_seconds = time.monotonic() - start
            write_checkpoint(model.checkpoint, state, fit, pset.n_features)
        if model.callback is not None:
            model.callback(progress._replace(done=(output + progress.done) / output_count))

    # The arrays are small, so BLAS threads would only add contention.
    with threadpool_limits(1), raise_collection_threshold():
        for output in range(len(state.fronts), output_count):
            now = time.monotonic()
            seconds = (start + (model.max_time or np.inf) - now) / (output_count - output)
            job = Job(
                X=X,
                y=Y[:, output],
                weights=weights,
                pset=pset,
                scoring_fingerprint=scoring_fingerprint,
                run=state.runs[output],
                inherited_trees=[],
                deadline=now + seconds,
                report_progress=report_progress,
                interruption=interruption,
                likelihood=likelihood,
            )
            if job.is_stale and output < len(earlier_fronts):
                job.inherited_trees = [each.tree for each in earlier_fronts[output].candidates]
            front = run_job(model, job)
            state.fronts.append(mark_outliers(front, X, job.y, row_indices))
            interruption = job.interruption
        _finish_fit(model, state, interruption, X, weights)


def _create_or_resume_state(
    model: FormulaModel, fit: FitRecord, data: tuple[np.ndarray, ...], pset: PrimitiveSet
) -> FitState:
    """Return the checkpoint's state if there is one, else the last fit's searches or new ones."""
    output_count = data[1].shape[1]
    if model._is_warm and output_count != len(model.fronts_):
        raise ValueError(f"warm_start needs {len(model.fronts_)} outputs, not {output_count}")
    if model.checkpoint is not None:
        check_writable(model.checkpoint)
        if Path(model.checkpoint).exists():
            return read_checkpoint(model, fit, data, pset)
    if model._is_warm and model.runs_:
        # Copy them: the results of ``select`` share them, and this fit may yet fail.
        return FitState([replace(run, round_count=0) for run in copy.deepcopy(model.runs_)])
    # A new generator for None leaves NumPy's global one unchanged.
    source = np.random.RandomState() if model.random_state is None else model.random_state
    seeds = check_random_state(source).randint(2**31, size=output_count).tolist()
    return FitState([Run(seed) for seed in seeds])


def run_job(model: FormulaModel, job: Job) -> Front:
    """Search and select. If an exception ends either, select from the trees found so far."""
    if job.interruption is None:
        try:
            model._run_search(job)
            return _finish_job(model, job)
        except BaseException as error:
            job.interruption = _unwrap_error(error)
    for _ in range(_MAX_IGNORED_INTERRUPTS):
        try:
            return _finish_job(model, job)
        except BaseException as error:
            if not isinstance(_unwrap_error(error), KeyboardInterrupt):
                raise
    return _finish_job(model, job)


def _finish_job(model: FormulaModel, job: Job) -> Front:
    front = model._select_front(job)
    is_automatic = isinstance(resolve_likelihood(getattr(model, "loss", "squared")), Automatic)
    return attach_uncertainties(front, job.get_sample(front.likelihood or "squared"), is_automatic)


def _finish_fit(
    model: FormulaModel,
    state: FitState,
    interruption: BaseException | None,
    X: np.ndarray,
    weights: np.ndarray,
) -> None:
    for name in ("fidelity_", "front_fidelity_", "tree_statistics_"):
        model.__dict__.pop(name, None)
    if not model._is_warm:
        model.__dict__.pop("table_layout_", None)
    model.runs_, model.interrupted_ = state.runs, interruption is not None
    model.fronts_ = state.fronts
    model._record_statistics(X, weights)
    if isinstance(interruption, KeyboardInterrupt):
        warnings.warn("The fit was interrupted, and keeps its best formulas so far.", stacklevel=5)
    elif interruption is not None:
        raise interruption
    elif model.checkpoint is not None:
        Path(model.checkpoint).unlink(missing_ok=True)


def _unwrap_error(error: BaseException) -> BaseException:
    """An interrupt that arrives while numba is returning an array is raised as a SystemError."""
    while isinstance(error, SystemError) and error.__cause__ is not None:
        error = error.__cause__
    return error
