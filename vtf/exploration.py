"""Sample masks from the Rashomon set, a round at a time, until their ranking is stable."""

import warnings

import numpy as np
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from sklearn.exceptions import ConvergenceWarning

from vtf.scores import compute_ranking_stability
from vtf.training import MaskTrainer, Runs

_MASKS_PER_ROUND = 32
MIN_STABILITY = 0.98
"""The `compute_ranking_stability` at which no more masks are trained."""


class NoMaskArrivedError(RuntimeError):
    """Too few masks reached the Rashomon set to score the features."""


class MasksLostWarning(ConvergenceWarning):
    """Some masks never reached the Rashomon set, and were left out of the scores."""


def sample_masks(
    trainer: MaskTrainer,
    n_masks: int | None,
    max_masks: int,
    rng: np.random.Generator,
    show_progress: bool,
) -> Runs:
    """Train `n_masks` masks, or if that is None, as many as a stable ranking needs."""
    limit, round_size = (n_masks, n_masks) if n_masks else (max_masks, _MASKS_PER_ROUND)
    rounds = []
    with _create_progress_bar(show_progress) as bar:
        task = bar.add_task("")

        def report(step: int, arrivals: int) -> None:
            bar.update(task, advance=arrivals, description=f"step {step}")

        for trained in range(0, limit, round_size):
            size = min(round_size, limit - trained)
            bar.update(task, total=trained + size)
            rounds.append(trainer.train(size, rng, report))
            runs = Runs(*map(np.concatenate, zip(*rounds, strict=True)))
            if (
                not runs.arrived.any()
                or compute_ranking_stability(runs.masks[runs.arrived]) >= MIN_STABILITY
            ):
                break
    _report_failed_runs(runs, trainer)
    return runs


def _create_progress_bar(show: bool) -> Progress:
    console = Console(stderr=True)
    return Progress(
        "Masks in the Rashomon set",
        BarColumn(),
        MofNCompleteColumn(),
        "{task.description}",
        TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not (show and (console.is_terminal or console.is_jupyter)),
    )


def _report_failed_runs(runs: Runs, trainer: MaskTrainer) -> None:
    n_arrived = runs.arrived.sum()
    if runs.arrived.all():
        return
    message = (
        f"{n_arrived} of {len(runs.arrived)} masks reached the Rashomon set in "
        f"{runs.steps.max()} steps. {_diagnose_failure(runs.excess[~runs.arrived], trainer)}"
    )
    if n_arrived < 2:  # One mask has no spread.
        raise NoMaskArrivedError(message)
    warnings.warn(message, MasksLostWarning, stacklevel=4)


def _diagnose_failure(excess: np.ndarray, trainer: MaskTrainer) -> str:
    if not np.isfinite(excess).any():
        return "The model is not finite on the masked inputs; choose an origin where it is."
    closest = np.nanmin(excess)
    if trainer.l2 >= 1:
        advice = "An l2 of 1 or more can move the optimum out of the set; lower l2."
    elif closest > 0.5 * trainer.objective.zero_mask_excess:
        advice = (
            "They are above half of the zero mask's excess loss: raise max_steps or "
            "learning_rate, or choose another origin if the model is flat around this one."
        )
    else:
        advice = "Raise max_steps or the tolerance."
    return (
        f"The closest of the others ended {closest:.3g} above the base loss, against a tolerance "
        f"of {trainer.tolerance:.3g}. {advice}"
    )
