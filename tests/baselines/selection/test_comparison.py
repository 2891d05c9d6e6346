"""The studies in `baselines.selection`."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.preprocessing import scale

from baselines.selection.__main__ import main
from baselines.selection.curves import remove_and_retrain
from baselines.selection.planted import measure_recovery
from baselines.selection.rankers import RANKERS, score_by_fisher_score
from baselines.selection.tasks import Task

PACKAGES = {"KernelSHAP": "shap", "ReliefF": "skrebate", "AFS": "torch"}


@pytest.fixture
def planted():
    """Eight columns, of which the first three carry the signal."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 8))
    return X, X[:, :3] @ [3, -2, 1.5] + 0.3 * rng.normal(size=400)


def test_planted_features_are_recovered():
    runs = measure_recovery([0], sizes=[10], models=["linear", "MLP"], copy_options=[True])
    assert runs[["ranking right", "RVTW right"]].all(axis=None)
    assert (runs["true kept"] == 1).all()
    assert runs["noise dropped"].mean() >= 0.9


@pytest.mark.parametrize("method", RANKERS)
def test_every_ranker_finds_a_linear_signal(method, planted):
    pytest.importorskip(PACKAGES.get(method, "sklearn"))
    X, y = planted[0][:200, :5], scale(planted[1][:200])
    scores = RANKERS[method](LinearRegression().fit(X, y), X, y, 0)
    assert scores[:3].min() > scores[3:].max()


def test_fisher_score_is_the_ratio_of_scatters(planted):
    X, y = planted[0], planted[1] > 0
    within = sum(X[y == label].var(axis=0) * np.mean(y == label) for label in (True, False))
    np.testing.assert_allclose(
        score_by_fisher_score(LogisticRegression(), X, y, 0), X.var(axis=0) / within - 1
    )


def test_curves_remove_from_the_stated_end(planted):
    truth = {"truth": lambda *_: -np.arange(8)}
    curves = pd.DataFrame(remove_and_retrain(Task(LinearRegression(), *planted), truth, 0))
    half = curves[curves["percent"] == 50].set_index("removed")["score"]
    assert half["least important"] > 0.98
    assert half["most important"] < 0.05


def test_compare_command(tmp_path):
    pytest.importorskip("matplotlib")
    arguments = ["compare", str(tmp_path), "-t", "breast_cancer", "-m", "RVTW", "--seeds", "1"]
    assert "| RVTW | 0.9" in CliRunner().invoke(main, arguments).output
    assert len(pd.read_csv(tmp_path / "curves.csv")) == 18
    assert (tmp_path / "curves.png").stat().st_size
