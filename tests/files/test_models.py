import pickle
from functools import reduce
from random import Random

import autograd.numpy as anp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import deap_kst as kst
from deap_kst.files import documents

X = pd.DataFrame(
    np.random.default_rng(0).uniform(1, 2, (30, 3)), columns=["site_south", "length", "mass (kg)"]
)
SOUTH, LENGTH, MASS = X.to_numpy().T
Y = 2.5 * LENGTH**2 * np.exp(-0.25 * MASS) + 3 / (1 + (LENGTH - 1.5) ** 2) - 0.75 * SOUTH
TINY = {"population_size": 4, "survivors": 2, "generations": 1, "steps": 2, "random_state": 0}


def test_a_version_1_file_still_loads(version_1_path):
    model = kst.load(version_1_path)
    assert_allclose(model.predict(X), Y, rtol=1e-14)
    assert_array_equal(model.select(0).predict(X), np.full(len(X), 4.5))
    assert model.front_.chosen.tolist() == [False, True]
    assert model.table_layout_["target"] == "energy"
    assert [primitive.name for primitive in model.primitives] == ["power", "exp", "bump"]


def test_a_version_1_file_can_be_warm_started(version_1_path):
    model = kst.load(version_1_path).set_params(warm_start=True, n_rounds=1)
    assert model.fit(X, Y).score(X, Y) > 0.9999


def test_a_damaged_search_is_reported_and_not_dropped(document, write_file):
    document["runs"][0]["state"]["exploration_islands"][0][1]["row_count"] = "many"
    with pytest.raises(kst.ModelFileError, match=r"damaged.*runs\[0\].*row_count"):
        kst.load(write_file(document))


@pytest.mark.parametrize(
    "value",
    [(0, None), [1.5, "a"], {"dose": 1, 2: (-np.inf, np.inf)}, True, 2.0],
    ids=str,
)
def test_a_parameter_keeps_its_value_and_type(version_1_path, tmp_path, value):
    kst.load(version_1_path).set_params(parsimony=value).save(tmp_path / "model.json")
    assert repr(kst.load(tmp_path / "model.json").parsimony) == repr(value)


def test_a_parameter_that_cannot_be_stored_is_reported(version_1_path, tmp_path):
    kst.load(version_1_path).set_params(parsimony=len, callback=print).save(tmp_path / "model.json")
    with pytest.warns(UserWarning, match=r"parameters \['parsimony'\] of"):
        assert kst.load(tmp_path / "model.json").callback is None


def test_a_formula_primitive_survives_with_its_cost_and_initial_values(tmp_path):
    wave = kst.Primitive("wave", "a*cos(x)/(2 + x**2)", 7, lambda rng: [rng.uniform(1, 2)])
    model = kst.SMPFRegressor(primitives=[wave], **TINY).fit(X, Y - Y.mean())
    model.save(tmp_path / "model.json")
    loaded = kst.load(tmp_path / "model.json")
    (loaded_wave,) = loaded.primitives
    assert (loaded_wave.name, loaded_wave.formula, loaded_wave.cost) == (wave.name, wave.formula, 7)
    assert 1 <= loaded_wave.draw(Random(5))[0] <= 2
    assert_array_equal(loaded.predict(X), model.predict(X))


def test_a_function_primitive_must_be_passed_in(tmp_path):
    soft = kst.Primitive("soft", lambda x, a, b: a * anp.log1p(anp.exp(b * x)))
    model = kst.SMPFRegressor(primitives=[soft], **TINY).fit(X, Y)
    model.save(path := tmp_path / "model.json")
    with pytest.raises(kst.ModelFileError, match=r"'soft' is a Python function.*primitives=\["):
        kst.load(path)
    assert_array_equal(kst.load(path, primitives=[soft]).predict(X), model.predict(X))
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "format version 3, and this release reads up to 2. Upgrade"),
        ({"version": "1"}, "damaged: Expected `int`.*version"),
        ({"format": "deap-kst checkpoint"}, "is not a deap-kst model"),
        ({"estimator": "os.system"}, "unknown kind of model"),
        ({"classes": [0, 1]}, "unknown kind of model"),
        ({"fronts": []}, "length >= 1.*fronts"),
        ({"feature_count": 2}, "'feature' is 2, outside 0 to 1"),
        ({"feature_names": ["a", "a", "b"]}, "3 distinct strings"),
        ({"primitives": []}, "'primitive' is"),
        (
            {"primitives": [{"name": "a", "formula": "x", "cost": 0}] * 201},
            "may have 200 primitives",
        ),
        ({"table_layout": {"target": "y", "positions": []}}, "damaged"),
        ({"columns": [{"type": "numeric", "name": "a"}]}, "do not give the model's features"),
        ({"unknown": 1}, "unknown field `unknown`"),
        ({"estimator": "SMPFRegressor"}, "another kind of estimator"),
    ],
)
def test_a_damaged_or_newer_file_is_rejected(document, write_file, change, message):
    with pytest.raises(kst.ModelFileError, match=message):
        kst.load(write_file(document | change))


@pytest.mark.parametrize(
    "content", [b"", b"a,b\n1,2\n", b"[]", b"\xff\xfe\x00", pickle.dumps(X), b"[" * 10**5], ids=len
)
def test_another_kind_of_file_is_rejected(write_file, content):
    with pytest.raises(kst.ModelFileError, match="is not a deap-kst model"):
        kst.load(write_file(content))


def test_a_truncated_file_is_rejected(version_1_path, write_file):
    data = version_1_path.read_bytes().rstrip()
    for end in range(0, len(data), 97):
        with pytest.raises(kst.ModelFileError, match="damaged"):
            kst.load(write_file(data[:end]))


def test_the_height_and_size_limits_hold(document, version_1_path, write_file, monkeypatch):
    formula = document["fronts"][0]["formulas"][0]
    (leaf,) = formula["tree"]
    formula["tree"] = [
        reduce(lambda edge, _: leaf | {"feature": None, "sum": [edge]}, range(64), leaf)
    ]
    with pytest.raises(kst.ModelFileError, match="limit of 64 layers"):
        kst.load(write_file(document))
    monkeypatch.setattr(documents, "MAX_BYTES", 1000)
    with pytest.raises(kst.ModelFileError, match="over the limit"):
        kst.load(version_1_path)


@pytest.mark.parametrize("exponents", [[999_999_999], [999, 999, 999]])
def test_an_enormous_exact_power_is_not_evaluated(document, write_file, exponents):
    names = [primitive["name"] for primitive in document["primitives"]]
    edge = {"primitive": names.index("identity"), "numbers": [3], "pinned": 1, "feature": 1}
    for p in exponents:
        edge = {"primitive": names.index("power"), "numbers": [1, p], "pinned": 3, "sum": [edge]}
    document["fronts"][0]["formulas"][1]["tree"] = [edge]
    assert "length" in kst.load(write_file(document)).text()


def test_a_file_cannot_choose_where_a_later_fit_writes(document, write_file):
    document["parameters"] |= {"checkpoint": "elsewhere.json", "predict": 1}
    with pytest.warns(UserWarning, match=r"\['predict'\]"):
        model = kst.load(write_file(document))
    assert model.checkpoint is None
    assert_allclose(model.predict(X), Y)
