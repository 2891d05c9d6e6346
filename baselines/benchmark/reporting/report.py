"""A study's report: Markdown, LaTeX tables, and each plot as PNG and PDF."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from baselines import markdown
from baselines.benchmark.reporting import plots, summary
from baselines.benchmark.reporting.significance import (
    Comparison,
    build_significance_tables,
    compare_methods,
)
from baselines.benchmark.reporting.tables import Table, format_latex_tables, format_markdown_tables
from deap_kst.atomic import write_atomically

_LEGEND = """\
Figures are means ± standard deviations over seeds; the last five columns count runs.
"Error" is the geometric mean of 1 − R² on test rows, each clipped between 1e-12 and 1.
An overrun exceeded its time limit by more than 10% plus 0.1 s, and keeps its scores.
After a judge error a run keeps its accuracy, but counts as no solution.
Where ridge ran, "R² < −1" counts only splits on which its R² was above 0."""


class Report:
    """``summaries`` has a table for each suite and noise level; ``tables`` has the others too."""

    def __init__(self, runs: pd.DataFrame) -> None:
        self._runs = runs
        self._comparisons = compare_methods(runs)
        self.summaries = summary.build_summary_tables(runs)
        self.tables = (
            self.summaries
            | build_significance_tables(self._comparisons)
            | summary.build_metamodel_tables(runs)
        )

    def format_tables(self) -> str:
        return _format_sections(self.tables | summary.build_error_tables(self._runs))

    def fill_page(self, path: Path) -> None:
        """Write every summary into a Markdown page, and each other table that has a marker."""
        page = path.read_text(encoding="utf-8")
        marked = {title: each for title, each in self.tables.items() if f"<!-- {title} -->" in page}
        markdown.fill_page(path, format_markdown_tables(self.summaries | marked))

    def write(self, directory: Path) -> None:
        runs = self._runs
        directory.mkdir(parents=True, exist_ok=True)
        write_atomically(directory / "tables.tex", format_latex_tables(self.tables) + "\n")
        versions = runs.loc[runs["version"] != "", ["method", "version"]].drop_duplicates()
        facts = [f"Cores per run: {runs['cores'].max()}."]
        facts += [f"{row.method} {row.version}." for row in versions.itertuples()]
        parts = ["# Benchmark results", markdown.escape_text(" ".join(facts)), _LEGEND]
        parts.append(self.format_tables())
        try:
            for name, description, figure in _draw_figures(runs, self._comparisons):
                for suffix in ("png", "pdf"):
                    figure.savefig(directory / f"{name}.{suffix}", dpi=130)
                parts.append(f"![{description}]({name}.png)")
        finally:  # the tables do not need matplotlib
            parts += ["## Test R² by problem", _format_sections(summary.build_problem_tables(runs))]
            write_atomically(directory / "report.md", "\n\n".join(parts) + "\n")


def _format_sections(tables: Mapping[str, Table]) -> str:
    return markdown.format_sections(format_markdown_tables(tables))


def _draw_figures(
    runs: pd.DataFrame, comparisons: Mapping[str, Comparison]
) -> Iterator[tuple[str, str, Any]]:
    if comparisons:
        yield "critical_difference", "Mean ranks", plots.plot_critical_differences(comparisons)
    yield "accuracy_time", "Test error against time", plots.plot_accuracy(runs, "max_time")
    yield "accuracy_size", "Test error against size", plots.plot_accuracy(runs, "size")
    if (runs["curve"] != "").any():
        yield "anytime", "Training loss against time", plots.plot_anytime_curves(runs)
