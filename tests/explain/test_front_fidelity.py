"""Every formula on a metamodel's front has its held-out fidelity."""

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.special import softmax
from sklearn.metrics import r2_score

import deap_kst as kst
from deap_kst.cli import main
from deap_kst.explain.metrics import compute_scores, measure_fidelity
from deap_kst.primitives.library import LOG
from deap_kst.trees.edges import apply, plain


@pytest.fixture
def reload(tmp_path):
    def reload(model):
        model.save(tmp_path / "model.json")
        return kst.load(tmp_path / "model.json")

    return reload


def test_select_updates_the_fidelity_also_after_loading(X, reload, tmp_path):
    batches = []

    def predict(rows):
        batches.append(rows)
        return rows["a"] * rows["b"] + rows["c"].abs() ** 0.7

    parameters = {"n_rounds": 1, "n_islands": 1, "max_complexity": 15, "random_state": 0}
    fitted = kst.metamodel(predict, X, nearby=False, **parameters)
    held_out = batches[0][: fitted.fidelity_["rows"]]
    for model in fitted, reload(fitted.select(0)):
        assert len(model.front_) > 2
        for row, fidelity in enumerate(model.front_["fidelity"]):
            member = model.select(row)
            assert fidelity == pytest.approx(r2_score(predict(held_out), member.predict(held_out)))
            assert member.fidelity_ == pytest.approx(kst.fidelity(member, predict, held_out))
    shown = CliRunner().invoke(main, ["show", str(tmp_path / "model.json")]).stdout
    assert f" {fitted.fidelity_['r2']:.4g}  " in shown

    fitted.fit(X, X["a"])
    assert "fidelity" not in fitted.front_
    assert not hasattr(fitted.select(0), "fidelity_")


def test_selections_for_several_outputs_combine(make_model, X, reload):
    model, targets = make_model([plain(0)], [plain(1)], [plain(2)]), X.to_numpy() * [1, 2, 3]
    measure_fidelity(model, X, targets)
    member = reload(model).select(0).select(4)
    assert member.fidelity_ == pytest.approx(compute_scores(member, X, targets))


def test_a_multiclass_fidelity_is_never_stale(make_model, X):
    model = make_model([plain(0)], [plain(1)], [plain(2)], classes=["ant", "bee", "cat"])
    targets = softmax(X.to_numpy(), axis=1)
    measure_fidelity(model, X, targets)
    assert model.select(2).fidelity_ == compute_scores(model.select(2), X, targets)
    assert not hasattr(model.select(2).select(0), "fidelity_")
    assert model.select(2).select(0).select(3).fidelity_ == model.select(0).fidelity_


def test_the_fidelity_of_an_undefined_formula_survives_saving(make_model, X, reload):
    model = make_model([apply(LOG, plain(0))]).select(0)
    measure_fidelity(model, X, X[["a"]].to_numpy())
    assert reload(model).select(1).fidelity_ == {"r2": -np.inf, "rmse": np.inf, "rows": 80}
