"""Validate the report's input, and render its template."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import jinja2
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils import check_consistent_length

from deap_kst.atomic import FilePath, write_atomically
from deap_kst.explain.arguments import list_outputs, validate_rows
from deap_kst.explain.metrics import compute_scores
from deap_kst.explain.plots.style import describe_output
from deap_kst.explain.report.sections import build_section
from deap_kst.exports.equations import format_percentage
from deap_kst.exports.html import escape_control_characters
from deap_kst.preprocessing.frames import is_frame, take_rows, to_pandas


def report(
    model: Any,
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    path: FilePath | None = None,
    title: str = "A formula and what it says",
    notes: Iterable[str] = (),
) -> str:
    """Return a self-contained HTML page: the findings, the formula's terms, its fit and plots.

    Rows at which a formula is undefined are counted on the page, and excluded from it.

    :param y: the targets for ``X``, as ``plot_fit`` takes them. A Series' name names the target.
    :param path: a file to write the page to.
    :param notes: sentences to put under the title.
    """
    rows, target_name = validate_rows(model, X), getattr(y, "name", None)
    check_consistent_length(rows, y)
    is_defined = np.all([np.isfinite(tree.predict(rows)) for tree in model.trees_], axis=0)
    if (defined_count := is_defined.sum()) < 2:
        raise ValueError(
            f"a report needs 2 rows at which the formula is defined, and there are {defined_count}"
        )
    defined_rows = take_rows(to_pandas(X) if is_frame(X) else rows, is_defined)
    targets = None if y is None else np.asarray(y)[is_defined]

    sections = [
        build_section(model, defined_rows, targets, output)
        | {"quantity": describe_output(model, output)}
        for output in list_outputs(model)
    ]
    if len(sections) == 1 and target_name is not None and not is_classifier(model):
        sections[0]["quantity"] = str(target_name)
    page = _load_template().render(
        title=title,
        notes=list(notes),
        row_count=len(rows),
        undefined_count=len(rows) - defined_count,
        classes=model.classes_.tolist() if is_classifier(model) else None,
        scores=None if targets is None else compute_scores(model, defined_rows, targets),
        fidelity=getattr(model, "fidelity_", None),
        sections=sections,
    )
    page = escape_control_characters(page)
    if path is not None:
        write_atomically(path, page)
    return page


@cache
def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": _format_number,
        "percentage": format_percentage,
        "thousands": "{:,}".format,
    }
    return environment.get_template("page.html")


def _format_number(value: float | None) -> str:
    """Format a score. ``None`` stands for one that is absent."""
    return f"{value:.4g}" if value is not None and np.isfinite(value) else "undefined"
