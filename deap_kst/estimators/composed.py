"""``template`` and ``group_by``: their checks, and the ordinary searches that they run."""

import copy
import math
import time
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from deap_kst.composition.group_search import GroupSearch
from deap_kst.composition.search import ComposedSearch
from deap_kst.composition.template import parse_template
from deap_kst.composition.template_search import TemplateSearch
from deap_kst.constraints.limits import Predicate
from deap_kst.estimators.fingerprints import find_default_parameters
from deap_kst.estimators.fitting import run_job
from deap_kst.estimators.initial_formulas import parse_in_features, parse_initial_formulas
from deap_kst.estimators.jobs import Job, Progress
from deap_kst.estimators.runs import Run
from deap_kst.model_selection.front import Front
from deap_kst.objectives.dataset import Dataset
from deap_kst.objectives.likelihoods import resolve_likelihood
from deap_kst.preprocessing.encoding.cells import factorize_labels
from deap_kst.preprocessing.encoding.inference import MAX_INDICATOR_COUNT
from deap_kst.preprocessing.frames import to_pandas
from deap_kst.primitives import PrimitiveSet
from deap_kst.text.messages import format_list, quote
from deap_kst.trees import KSTTree

# The search for each part takes these parameters. Any other is refused unless it is listed below.
_PART_PARAMETERS = {
    *("callback", "customize_toolbox", "max_time", "n_islands", "n_jobs", "n_rounds"),
    *("loss", "max_complexity", "max_depth", "parsimony", "primitives", "products", "random_state"),
    *("exponent_range", "max_constants", "max_nesting"),
}
# These describe the whole formula. The composed search derives a part's constraints from them.
_WHOLE_PARAMETERS = {"monotonic", "output_range", "units", "target_unit", "dimensional_constants"}
_OTHER_PARAMETERS = {"template": {"template"}, "group_by": {"group_by", "initial_formulas"}}
# Each search leaves this fraction of its time for refitting the composed formulas.
_REFIT_TIME_FRACTION = 0.15


def get_composition_parameter(model: Any) -> str | None:
    """Return ``"template"`` or ``"group_by"`` if that parameter is set."""
    return next(
        (name for name in _OTHER_PARAMETERS if getattr(model, name, None) is not None), None
    )


def check_combination(model: Any) -> None:
    """Raise ``ValueError`` if a parameter is set that the composed search would not honour."""
    if (name := get_composition_parameter(model)) is None:
        return
    changed = model.get_params(deep=False).keys() - find_default_parameters(model)
    known = {field.name for field in fields(model)}
    supported = _PART_PARAMETERS | _WHOLE_PARAMETERS | _OTHER_PARAMETERS[name]
    if refused := sorted((changed & known) - supported):
        raise ValueError(f"{name} cannot be combined with {', '.join(refused)}")


def declare_group_column(model: Any, X: Any, weights: np.ndarray) -> pd.DataFrame:
    """Return ``X`` with the column ``group_by`` as categories, even if it holds numbers."""
    names, name = model._get_column_names(), model.group_by
    if name not in names:
        raise ValueError(f"group_by is {quote(name)}, but the columns are {format_list(names)}")
    frame, index = to_pandas(X).copy(deep=False), names.index(name)
    cells = frame.iloc[:, index]
    labels = factorize_labels(cells[weights > 0])[1]
    if not 2 <= len(labels) <= MAX_INDICATOR_COUNT:
        raise ValueError(
            f"group_by needs 2 to {MAX_INDICATOR_COUNT} groups, "
            f"but column {quote(name)} has {len(labels):,}"
        )
    frame.isetitem(index, cells.astype("category"))
    return frame


def create_composed_search(model: Any, job: Job) -> ComposedSearch[Any]:
    """Return the search for the parameter of ``model`` that is set."""
    names, limits = model._get_feature_names(), model._build_limits(job.pset, job.X)
    arguments = (
        model._get_sample(job),
        limits,
        model._get_config(),
        model.parsimony,
        lambda: job.interruption is not None or job.remaining_seconds < 0,
    )
    if model.template is not None:
        prefix = f"template is {model.template!r:.80}"
        parse = partial(parse_template, primitives=job.pset)
        template = parse_in_features(model, model.template, prefix, parse)
        return TemplateSearch(template, job.run.seed, *arguments)
    index = model._get_column_names().index(model.group_by)
    column, indicators = model._encoder.columns[index], model._encoder.feature_groups[index]
    marked = [*column.indicators.values(), *["(missing)"] * bool(column.missing_indicator)]
    labels = [*marked, *(label for label in column.categories if label not in marked)]
    labels = [label if label.isprintable() else repr(label) for label in labels]
    if len(indicators) == len(names):
        raise ValueError(f"group_by is {quote(model.group_by)}, and X has no other usable column")
    if model._resolve_feature_keys("monotonic").keys() & set(indicators):
        raise ValueError("monotonic cannot apply to the group_by column")
    forms = parse_initial_formulas(model, replace(limits, constraints=()))
    for text, tree in forms.items():
        if set(tree.features) & set(indicators):
            raise ValueError(f"initial_formulas has {text!r:.80}, which reads the group_by column")
    return GroupSearch(names, indicators, labels, list(forms.values()), job.run.seed, *arguments)


def run_composed_search(model: Any, job: Job) -> None:
    """Run the search of ``template`` or ``group_by``, and keep it in ``job.composed_search``."""
    start_time = time.monotonic()
    search = job.composed_search = create_composed_search(model, job)
    job.deadline += time.monotonic() - start_time  # compiling a template's functions is not counted
    rng, done = np.random.default_rng(job.run.seed), 0.0
    part_model = copy.copy(model)
    for field in fields(model):
        if field.name not in _PART_PARAMETERS:
            setattr(part_model, field.name, field.default)

    round_count = model.n_rounds or model.search_config.round_count_range[1]

    def search_part(
        data: Dataset,
        initial_trees: Sequence[KSTTree],
        constraints: Sequence[Predicate],
        time_fraction: float,
        round_fraction: float,
    ) -> list[KSTTree]:
        nonlocal done
        start, span = done, (1 - done) * time_fraction

        def report_progress(progress: Progress) -> None:
            job.run.round_count += 1
            error = search.compute_relative_error()
            job.report_progress(Progress(start + span * progress.done, error))

        seconds = job.remaining_seconds * time_fraction * (1 - _REFIT_TIME_FRACTION)
        part_model.n_rounds = math.ceil(round_count * round_fraction)
        part_model._part_constraints = constraints
        part = Job(
            X=data.X,
            y=data.y,
            weights=data.weights,
            pset=PrimitiveSet(model.primitives, data.X.shape[1]),
            scoring_fingerprint=job.scoring_fingerprint,
            run=Run(int(rng.integers(2**31))),
            inherited_trees=list(initial_trees),
            deadline=time.monotonic() + seconds,
            report_progress=report_progress,
            interruption=job.interruption,
            likelihood=resolve_likelihood(data.loss),
        )
        trees = [candidate.tree for candidate in run_job(part_model, part).candidates]
        job.interruption, done = part.interruption, start + span
        job.run.statistics.update(part.run.statistics)
        # The front has one formula of each size, and a rival may fit the whole table better.
        if part.search_job is not None and part.search_job.pi_groups:
            trees += part.search_job.enumerated_trees
        elif part.run.scaler is not None and not part.is_stale:
            trees += [part.run.scaler.unscale_tree(each.tree) for each in part.run.state.archive]
        return trees

    search.run(search_part)
    if job.interruption is None:
        job.report_progress(Progress(1.0, search.compute_relative_error()))


def select_composed_front(model: Any, job: Job) -> Front:
    """Return the front of ``job.composed_search``, or raise if it has no formula."""
    if job.composed_search is not None and (front := job.composed_search.select_front()):
        return front
    raise job.interruption or ValueError(
        f"no formula was found for {get_composition_parameter(model)} that is defined on all rows "
        "of X, and within max_complexity and the other constraints"
    )
