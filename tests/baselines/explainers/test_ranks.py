"""The measuring tools of ``baselines.explainers``."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import expit

import deap_kst as kst
from baselines.explainers import methods
from baselines.explainers.__main__ import main
from baselines.explainers.tasks import TASKS, Case
from baselines.speed.inputs import build_model_with_edges, generate_noisy_rows


@pytest.fixture(scope="module")
def case():
    """Only the first two features matter. The network trains on few rows, to be quick."""
    rows = np.random.default_rng(0).normal(size=(208, 10))
    relevant = np.tile(np.arange(10) < 2, (8, 1))
    return Case(0, rows[8:], rows[8:, 0] > rows[8:, 1], rows[:8], relevant)


@pytest.mark.parametrize("task", TASKS)
def test_exactly_the_relevant_features_change_the_log_odds(task):
    X = np.random.default_rng(0).normal(size=(50, 10))
    _, log_odds, relevant = TASKS[task](X)
    changes = np.transpose([TASKS[task](X + step)[1] != log_odds for step in 0.1 * np.eye(10)])
    changes[:, 9] |= task == "switch"  # it marks the regime
    assert (changes == relevant).all()
    assert 0.3 < Case.draw(task, 0, 1).labels.mean() < 0.7


def test_median_ranks_of_perfect_worst_and_tied_scores():
    case = Case.draw("switch", 0, 2000)
    assert (case.compute_median_ranks(1.0 * case.relevant) == 3).all()
    assert (case.compute_median_ranks(-1.0 * case.relevant) == 8).all()
    assert case.compute_median_ranks(np.zeros((2000, 10))).mean() == pytest.approx(5.5, abs=0.1)


def test_log_odds_are_the_networks(case):
    np.testing.assert_allclose(
        expit(case.predict_log_odds(case.X_test)), case.predict_probability(case.X_test)
    )


@pytest.mark.parametrize(
    ("method", "package"),
    [("shap", "shap"), ("lime", "lime"), ("deeplift", "captum"), ("l2x", "torch")],
)
def test_each_peer_finds_two_linear_features(case, method, package):
    pytest.importorskip(package)
    assert np.median(case.compute_median_ranks(methods.EXPLAINERS[method](case))) <= 2


def test_attributions_equal_kernel_shap():
    pytest.importorskip("shap")
    model, rows = build_model_with_edges(10), generate_noisy_rows(12)[0]
    expected = methods.compute_kernel_shap(model.trees_[0].predict, rows[:7], rows[7:12])
    np.testing.assert_allclose(kst.attributions(model, rows[7:12], rows[:7]), expected, atol=1e-8)


def test_ranks_resume_redo_and_report(tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    seeds = []

    def oracle(case):
        seeds.append(case.seed)
        return 1.0 * case.relevant

    def run(*options):
        command = ["ranks", str(tmp_path), "-t", "xor", "-m", "kst", "--test-rows", "5", *options]
        return CliRunner().invoke(main, command, catch_exceptions=False)

    monkeypatch.setitem(methods.EXPLAINERS, "kst", oracle)
    monkeypatch.setattr(Case, "network", None)
    run("--seeds", "1")
    assert "| kst | 1.5 (1.50) |" in run("--seeds", "2").stdout
    assert len(pd.read_csv(tmp_path / "ranks.csv")) == 10
    assert "runs of 5 test rows" in run("--test-rows", "6").stderr
    run("--seeds", "1", "--redo")
    assert seeds == [0, 1, 0]
    assert (tmp_path / "ranks.png").read_bytes().startswith(b"\x89PNG")
