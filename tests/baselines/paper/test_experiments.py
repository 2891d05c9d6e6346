import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVR

from baselines.benchmark.problems import TableProblem
from baselines.benchmark.results import Results
from baselines.cli import main
from baselines.paper.black_boxes import load_black_box_problem
from baselines.paper.experiments import PaperStudy
from baselines.paper.tables import format_paper_tables, read_published_figures


@pytest.fixture
def data(tmp_path):
    """Small substitutes for the two UCI tables."""
    (tmp_path / "regression").mkdir()
    table = pd.DataFrame(np.random.default_rng(0).uniform(5, 9, (50, 2)), columns=["a", "b"])
    for name in ("yacht", "energy"):
        table.assign(y=table.a * table.b).to_csv(tmp_path / f"regression/{name}.csv", index=False)
    return tmp_path


def test_every_published_figure_has_a_run(data):
    runs = PaperStudy(seeds=1).list_runs(data)
    figures = read_published_figures().query("method != 'black box'")
    planned = {(run.method.name, run.problem.name) for run in runs}
    assert planned >= set(zip(figures["method"], figures["problem"], strict=True))
    assert set(figures["table"]) == set("1245678")


def test_smpf_takes_appendix_es_settings_and_no_time_limit(data):
    study = PaperStudy(methods=["smpf-set2"], problems=["exp", "yacht-svm"], seeds=1)
    first, third = (run.method.build(max_time=10) for run in study.list_runs(data))
    assert (first.generations, first.learning_rate, first.max_nodes) == (30, 0.1, 1)
    assert (third.generations, third.learning_rate, third.max_nodes) == (20, 0.05, 2)
    assert (first.primitives, first.max_time, third.max_time) == ("set2", None, None)


def test_the_black_box_learns_from_the_training_rows_alone(data):
    problem = load_black_box_problem("yacht-svm", data)
    split, raw = problem.split(3), TableProblem("", "yacht-svm", problem.table, 0.8).split(3)
    scaler, unit = MinMaxScaler().fit(raw.X_train), raw.y_train.mean()
    svm = SVR().fit(scaler.transform(raw.X_train), raw.y_train / unit)
    assert len(split.y_train) == 40
    np.testing.assert_allclose(split.y_test, svm.predict(scaler.transform(raw.X_test)))
    np.testing.assert_allclose(split.labels, raw.y_test / unit)


def test_cells_hold_the_deviation_and_count_failures(tmp_path):
    results = Results(tmp_path)
    key = {"method": "sp", "max_time": 10, "suite": "black-box", "problem": "yacht-svm", "noise": 0}
    key |= {"cores": 1, "rows": 9, "status": "ok", "nonfinite": 0, "seconds": 1, "size": 9}
    labels = {"label_r2": 0.7, "label_mse": 0.3, "black_box_r2": 0.6, "black_box_mse": 0.4}
    for seed, r2 in enumerate([0.8, 0.9, 1.0]):
        results.append({**key, **labels, "seed": seed, "r2": r2, "mse": 1 - r2})
    results.append({**key, "seed": 3, "status": "crash"})
    table = format_paper_tables(results.read())["Table 2"]
    assert "| SP |  | 0.900 ± 0.100<br>0.1 ± 0.1<br>1 failed |  | 0.700 ± 0.000<br>" in table
    assert "| Black box |  |  |  | 0.600 ± 0.000<br>" in table
    assert "| SP, published | 0.978 ± 0.016<br>0.008 ± 0.011 |" in table


def test_the_command_fills_the_documented_page_and_needs_no_data_for_functions(tmp_path):
    page = Path(shutil.copy(Path(__file__).parents[3] / "docs/paper.md", tmp_path))
    arguments = ["paper", str(tmp_path), "-m", "sm", "-p", "exp", "--seeds", "1", "--page", page]
    outcome = CliRunner().invoke(main, list(map(str, arguments)), env={"DEAP_KST_DATA": None})
    assert outcome.exit_code == 0, outcome.output
    (run,) = Results(tmp_path).read().itertuples()
    assert run.rows == 100
    assert run.r2 >= 0.9
    assert f"| SM | {run.r2:.3f}<br>{run.mse:.2g} |  |  |  |" in page.read_text(encoding="utf-8")
