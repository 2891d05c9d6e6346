import numpy as np
import pandas as pd
import pytest
from scipy import stats

from baselines.benchmark.reporting.plots import average_curves
from baselines.benchmark.reporting.report import Report
from baselines.benchmark.reporting.scores import aggregate_by_seed
from baselines.benchmark.reporting.significance import (
    adjust_by_holm,
    bootstrap_mean,
    compare_columns,
    compare_methods,
)
from baselines.benchmark.reporting.summary import build_problem_tables
from baselines.benchmark.results import Results


@pytest.fixture
def build_runs(tmp_path):
    def build_runs(rows):
        key = {"method": "m", "max_time": 1, "suite": "s", "problem": "p", "noise": 0, "seed": 0}
        for row in rows:
            Results(tmp_path).append(key | {"cores": 1, "rows": 9, "status": "ok"} | row)
        return Results(tmp_path).read()

    return build_runs


def get_summary(runs):
    table = Report(runs).summaries["s"]
    return pd.DataFrame(table.rows, columns=table.header).set_index("method")


def test_summary_clips_errors_and_counts_divergence_where_ridge_is_adequate(build_runs):
    scores = {"ridge": [0.5, -0.2, 0.5, 0.5], "m": [-5.0, -5.0, 0.9999, None]}
    runs = build_runs(
        {"method": method, "problem": problem, "status": "ok" if r2 else "crash", "r2": r2}
        for method, values in scores.items()
        for problem, r2 in zip("abcd", values, strict=True)
    )
    row = aggregate_by_seed(runs).set_index("method").loc["m"]
    assert row["error"] == pytest.approx(0.1)  # the fourth root of 1 * 1 * 0.0001 * 1
    assert (row["failed"], row["diverged"]) == (1, 1)
    assert "symbolic" not in get_summary(runs)


def test_overrun_is_marked(build_runs):
    durations = {"slow": 3.0, "timely": 0.55}
    runs = build_runs(
        {"problem": name, "max_time": 0.5, "seconds": seconds, "r2": 0.9}
        for name, seconds in durations.items()
    )
    assert get_summary(runs)["overruns"]["m, 0.5 s"] == "1"
    assert build_problem_tables(runs)["s"].rows == [["slow", "0.9, overrun 1/1"], ["timely", "0.9"]]


def test_table_suite_reports_readable_formulas_and_the_compact_error(build_runs):
    measured = {"problem": "a", "r2": 0.999, "compact_r2": 0.99, "readable": True}
    runs = build_runs([measured, {"problem": "b", "status": "crash"}, {"method": "ridge", "r2": 0}])
    summary = get_summary(runs)
    assert list(summary["readable"]) == ["1", "–"]
    assert list(summary["error within 25 nodes"]) == ["0.1", "–"]


def test_metamodel_table(build_runs):
    scores = {"r2": 0.9, "label_r2": 0.7, "black_box_r2": 0.8, "parameters": 12, "seconds": 1}
    runs = build_runs([scores | {"readable": True}, scores | {"method": "ebm"}])
    assert Report(runs).tables["s: metamodels"].rows == [
        ["p", "m, 1 s", "0.9000", "0.7000", "0.8000", "12", "1.0", "1/1"],
        ["p", "ebm, 1 s", "0.9000", "0.7000", "0.8000", "12", "1.0", "–"],
    ]


def test_holm_adjustment_is_monotone_and_at_most_one():
    actual = adjust_by_holm([0.04, 0.01, 0.6, 0.011, 0.7])
    np.testing.assert_allclose(actual, [0.12, 0.05, 1, 0.05, 1])


def test_bootstrap_interval_is_close_to_the_normal_one():
    sample = np.random.default_rng(0).normal(size=400)
    expected = stats.norm.interval(0.95, sample.mean(), stats.sem(sample))
    np.testing.assert_allclose(bootstrap_mean(sample)[1:], expected, atol=0.005)


def test_tests_match_their_closed_forms():
    steps = np.arange(1.0, 9)
    comparison = compare_columns(pd.DataFrame({"c": 2 * steps, "a": 0 * steps, "b": steps}))
    assert comparison.ranks.mean().to_dict() == {"a": 1, "b": 2, "c": 3}
    assert comparison.friedman_p == pytest.approx(np.exp(-8))  # χ² = 16 with 2 degrees of freedom
    np.testing.assert_allclose(comparison.pairs, [[2 / 2**8, 6 / 2**8]] * 3)
    assert comparison.find_cliques() == []


def test_cliques_join_the_methods_that_do_not_differ():
    steps = np.arange(1.0, 21)
    alternating = steps * (-1) ** steps
    columns = {"a": 0 * steps, "b": alternating, "c": 100 + steps, "d": 100 + steps + alternating}
    assert [set(each) for each in compare_columns(pd.DataFrame(columns)).find_cliques()] == [
        {"a", "b"},
        {"c", "d"},
    ]
    tied = compare_columns(pd.DataFrame(0.0, index=range(5), columns=list("abc")))
    assert (tied.friedman_p, tied.find_cliques()) == (1, [["a", "b", "c"]])


def test_comparison_uses_only_the_splits_that_all_methods_ran(build_runs):
    shared = [{"method": m, "problem": p, "r2": 0.9} for m in "xy" for p in "ab"]
    extra = [{"method": "x", "problem": "a", "seed": 1, "r2": 1}, {"method": "x", "r2": 1}]
    log_errors = compare_methods(build_runs(shared + extra))["s"].log_errors
    np.testing.assert_allclose(log_errors, np.full((2, 2), np.log(0.1)))


def test_curves_average_geometrically_and_start_at_one():
    curves = pd.Series(["1:0.01 2:0.0001", ""])
    np.testing.assert_allclose(average_curves(curves, np.array([0.5, 1, 3])), [1, 0.1, 0.01])


def test_report_writes_tests_vector_plots_and_escaped_latex(build_runs, tmp_path):
    runs = build_runs(
        {"method": method, "problem": str(i), "r2": 1 - error / i, "curve": "0.1:0.5", "size": 5}
        for method, error in {r"[a]_\input{x}$": 0.1, "b": 0.2, "c": 0.3}.items()
        for i in range(1, 9)
    )
    Report(runs).write(tmp_path)
    assert "Friedman test: p = 0.00034" in (tmp_path / "report.md").read_text(encoding="utf-8")
    latex = (tmp_path / "tables.tex").read_text(encoding="ascii")
    assert r"{[}a]\_\textbackslash{}input\{x\}\$, 1 s & b, 1 s & 8--0--0 & 0.5 (" in latex
    for name in ("critical_difference", "accuracy_time", "accuracy_size", "anytime"):
        assert (tmp_path / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
