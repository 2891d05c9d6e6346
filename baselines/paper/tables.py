"""The published figures and the measured ones, side by side in Markdown."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from baselines import markdown

_TITLES = {
    "black box": "Black box",
    "kst": "KST",
    "smpf": "SMPF",
    "smpf-set1": "SMPF, set 1",
    "smpf-set2": "SMPF, set 2",
    "sm": "SM",
    "sp": "SP",
    "sp-poly": "SPᵖ",
    "gplearn": "gplearn (SR)",
    "operon": "Operon",
    "pysr": "PySR",
}
_SET_VARIANTS = {"smpf-set1", "smpf-set2"}
_FUNCTION_TITLES = {
    "exp": "exp(−3x₀+x₁)",
    "sin": "sin(x₀x₁)",
    "ratio": "x₀x₁/(x₀²+x₁)",
    "sinc": "sinc(x₀²+x₁)",
}
_CELL = ["method", "problem", "against"]


def read_published_figures() -> pd.DataFrame:
    """Return the figures as text, which keeps the digits that the paper prints."""
    return pd.read_csv(Path(__file__).with_name("published.csv"), dtype=str)


def format_paper_tables(runs: pd.DataFrame) -> dict[str, str]:
    """Return Markdown by title: "Runs", then "Table 1" and so on. Cells hold R² above MSE."""
    measured = _expand_comparisons(runs)
    tables = {"Runs": _format_runs_table(runs)}
    for number, figures in read_published_figures().groupby("table"):
        tables[f"Table {number}"] = _format_table(figures, measured)
    return tables


def _expand_comparisons(runs: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each run and each reference: the fitted target, or the true labels."""
    if runs.groupby("method")["max_time"].nunique().max() > 1:
        raise ValueError("The paper's tables need one time limit for each method: use --redo.")
    black_box_runs = runs.dropna(subset="black_box_r2")
    views = [
        runs.assign(against="target"),
        black_box_runs.assign(
            against="labels", r2=black_box_runs["label_r2"], mse=black_box_runs["label_mse"]
        ),
        black_box_runs.drop_duplicates(["problem", "seed"]).assign(
            method="black box",
            against="labels",
            r2=lambda rows: rows["black_box_r2"],
            mse=lambda rows: rows["black_box_mse"],
        ),
    ]
    return pd.concat(views, ignore_index=True)


def _format_table(figures: pd.DataFrame, measured: pd.DataFrame) -> str:
    columns = list(dict.fromkeys(zip(figures["problem"], figures["against"], strict=True)))
    columns.sort(key=lambda column: column[1] == "labels")
    published_cells = {
        (f.method, f.problem, f.against): f"{f.r2} ± {f.r2_sd}<br>{f.mse} ± {f.mse_sd}"
        for f in figures.itertuples()
    }
    measured_cells = {cell: _format_cell(runs) for cell, runs in measured.groupby(_CELL)}

    def generate_rows() -> Iterator[list[str]]:
        for method in _list_methods(figures, measured):
            for source, cells in [(", published", published_cells), ("", measured_cells)]:
                row = [cells.get((method, *column), "") for column in columns]
                if any(row):
                    yield [_format_method_title(method) + source, *row]

    return markdown.format_table(
        ["R²<br>MSE", *(_format_column_title(*column) for column in columns)], generate_rows()
    )


def _list_methods(figures: pd.DataFrame, measured: pd.DataFrame) -> list[str]:
    """The tables on primitive sets show the trees only; the others show all but those sets."""
    if _SET_VARIANTS & set(figures["method"]):
        return ["black box", "kst", "smpf", *sorted(_SET_VARIANTS)]
    methods = dict.fromkeys([*_TITLES, *measured["method"]])
    return [method for method in methods if method not in _SET_VARIANTS]


def _format_cell(runs: pd.DataFrame) -> str:
    """Failures are counted beside the mean of the other runs."""
    succeeded = runs[(runs["status"] == "ok") & (runs["nonfinite"] == 0)]
    failures = [f"{len(runs) - len(succeeded)} failed"] * (len(succeeded) < len(runs))
    figures = [
        markdown.format_mean_and_deviation(succeeded["r2"], ".3f"),
        markdown.format_mean_and_deviation(succeeded["mse"], ".2g"),
    ]
    return "<br>".join(figures + failures)


def _format_method_title(method: str) -> str:
    return _TITLES.get(method, markdown.escape_text(method))


def _format_column_title(problem: str, against: str) -> str:
    if "-" not in problem:
        return _FUNCTION_TITLES.get(problem, problem)
    black_box = problem.partition("-")[2].upper()
    return f"{black_box}, against {'labels' if against == 'labels' else 'black box'}"


def _format_runs_table(runs: pd.DataFrame) -> str:
    header = ["method", "version", "runs", "seeds", "median seconds", "longest", "median size"]
    rows = (
        [
            _format_method_title(method),
            markdown.escape_text(method_runs["version"].max()),
            str(len(method_runs)),
            str(method_runs["seed"].nunique()),
            f"{method_runs['seconds'].median():.1f}",
            f"{method_runs['seconds'].max():.1f}",
            f"{method_runs['size'].median():.0f}",
        ]
        for method, method_runs in runs.groupby("method", sort=False)
    )
    return markdown.format_table(header, rows)
