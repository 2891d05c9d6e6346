"""Models and checkpoints that release 0.1.0 wrote from ``data.csv`` open with all their parts."""

import json
import shutil
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import deap_kst as kst
from deap_kst.estimators.version_1 import rebuild_scaler
from deap_kst.primitives import sets

ISLAND_MODELS = [
    "regressor",
    "multi_output",
    "classifier",
    "metamodel",
    "custom_primitive",
    "command_line",
]
SMPF_SETTINGS = {"population_size": 4, "survivors": 2, "generations": 3, "steps": 5}


@pytest.fixture(scope="module")
def table(version_1_directory):
    return pd.get_dummies(pd.read_csv(version_1_directory / "data.csv"), columns=["site"])


@pytest.fixture(scope="module")
def expected(version_1_directory):
    return json.loads((version_1_directory / "expected.json").read_text())


@pytest.fixture
def copy_checkpoint(version_1_directory, tmp_path):
    return lambda name: shutil.copy(version_1_directory / f"checkpoint_{name}.json", tmp_path)


def count_stored_trees(path):
    """Count the trees of a file's search in its text, independently of the reader."""
    return json.dumps(json.loads(path.read_text())["search"]).count('"tree"')


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [*ISLAND_MODELS, "smpf"])
def test_a_model_opens_whole_and_survives_the_current_format(
    version_1_directory, table, expected, tmp_path, name
):
    path, expected = version_1_directory / f"{name}.json", expected[name]
    stored = json.loads(path.read_text())
    kst.load(path).save(tmp_path / "model.json")
    for model in kst.load(path), kst.load(tmp_path / "model.json"):
        predict = model.decision_function if name == "classifier" else model.predict
        assert_allclose(predict(table[model.names_][:8]), expected["outputs"], rtol=1e-12)
        assert [c.loss for front in model.fronts_ for c in front.candidates] == expected["losses"]
        assert getattr(model, "fidelity_", None) == stored["fidelity"]
        assert list(getattr(model, "classes_", [])) == (stored["classes"] or [])
        assert hasattr(model, "table_layout_") == (name == "command_line")
        scalars = {k: v for k, v in stored["parameters"].items() if not isinstance(v, list)}
        assert scalars.items() <= model.get_params().items()
        assert all(run.history for run in model.runs_)
        if name == "smpf":
            assert [len(tree) for tree in model.populations_[0]] == expected["population_sizes"]
            groups = [model.populations_[0], model.runs_[0].state.front]
        else:
            assert model.n_evaluations_ == expected["evaluation_count"]
            islands = [i for a in model.archipelagos_ for i in a.exploration_islands.values()]
            groups = [*(a.front for a in model.archipelagos_), *(i.population for i in islands)]
        assert sum(map(len, groups)) == count_stored_trees(path)


def test_a_search_with_the_earliest_fields_opens(version_1_path):
    (archipelago,) = kst.load(version_1_path).archipelagos_
    assert archipelago.evaluations == 102
    assert archipelago.exploration_islands[0].is_exploring


def test_a_model_continues_its_search(version_1_directory, table):
    model, X = kst.load(version_1_directory / "regressor.json"), table[["a", "b"]]
    score = model.score(X, table.y)
    model.set_params(warm_start=True).fit(X, table.y)
    assert model.archipelagos_[0].rounds == 2
    assert model.select(-1).score(X, table.y) >= score - 1e-9


@dataclass(kw_only=True, eq=False, repr=False)
class LaterRegressor(kst.KSTRegressor):
    """Stands for a later release, with other defaults and a new parameter."""

    loss: str = "huber"
    max_complexity: int = 30
    new_option: int | None = None


@pytest.mark.parametrize("cls", [kst.KSTRegressor, LaterRegressor])
def test_a_checkpoint_resumes_with_its_trees(copy_checkpoint, table, monkeypatch, cls):
    if cls is LaterRegressor:
        monkeypatch.setitem(sets.NAMED_SETS, "default", (*sets.NAMED_SETS["default"], "linear"))
    X, Y, reports = table[["a", "b"]], table[["y", "z"]], []
    settings = {"n_rounds": 2, "n_islands": 2, "random_state": 0, "callback": reports.append}
    model = cls(**settings, checkpoint=copy_checkpoint("regressor")).fit(X, Y)
    # The first output runs no further round, so its formula can only be the checkpoint's.
    assert len(reports) == 1
    assert [archipelago.rounds for archipelago in model.archipelagos_] == [2, 2]
    assert_allclose(model.predict(X)[:, 0], 300 * X.a**2 / X.b, rtol=0.02)


def test_a_classifiers_checkpoint_resumes(copy_checkpoint, table):
    settings = {"n_islands": 2, "max_complexity": 20, "primitives": ["power", "sin"]}
    path, reports = copy_checkpoint("classifier"), []
    model = kst.KSTClassifier(
        **settings, n_rounds=1, random_state=0, checkpoint=path, callback=reports.append
    ).fit(table[["a", "b"]], table.label == "low")
    assert not reports
    assert 0 in model.trees_[0].features


def test_the_units_of_a_stored_search_are_rebuilt(version_1_directory, table):
    model, X = kst.load(version_1_directory / "regressor.json"), table[["a", "b"]]
    scaler = rebuild_scaler(X.to_numpy(), table.y.to_numpy(), model.runs_[0].seed)
    tree = scaler.unscale_tree(model.archipelagos_[0].front[-1])
    assert np.std(tree.predict(X) - table.y) < 25  # the noise has a deviation of 20


def test_an_smpf_checkpoint_resumes_to_the_result_of_its_release(copy_checkpoint, table, expected):
    X, reports = table[["a", "b"]], []
    model = kst.SMPFRegressor(
        **SMPF_SETTINGS, random_state=0, checkpoint=copy_checkpoint("smpf"), callback=reports.append
    ).fit(X, table.z)
    assert len(reports) == 2
    assert_allclose(model.predict(X[:8]), expected["checkpoint_smpf"]["outputs"], rtol=1e-8)


@pytest.mark.parametrize(
    "change", [{"random_state": 1}, {"max_depth": 3}, {"new_option": 1}, {"primitives": "set1"}, {}]
)
def test_the_checkpoint_of_another_fit_is_rejected(copy_checkpoint, table, change):
    settings = {"n_rounds": 2, "n_islands": 2, "random_state": 0} | change
    weights = None if change else np.arange(1, len(table) + 1)
    model = LaterRegressor(**settings, checkpoint=copy_checkpoint("regressor"))
    with pytest.raises(kst.ModelFileError, match="other data or settings"):
        model.fit(table[["a", "b"]], table[["y", "z"]], weights)
