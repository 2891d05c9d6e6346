import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import deap_kst as kst
from baselines.prior_knowledge import violations
from baselines.prior_knowledge.units import read_feynman_units
from deap_kst.cli import main

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.uniform(1, 5, (40, 3)), columns=["g", "t", "v"])
UNITS = {"units": {"g": "m/s**2", "t": "s", "v": "m/s"}, "target_unit": "m"}
QUICK = {"n_rounds": 1, "n_islands": 2, "random_state": 0}


def add_noise(y):
    return y * np.random.default_rng(1).normal(1, 0.01, len(y))


def test_constraints_hold_on_the_whole_front_and_survive_saving(tmp_path):
    y = add_noise(X.g**5 / 300 + np.sin(2 * X.t) + X.t)
    constraints = {"max_nesting": 1, "max_constants": 4, "exponent_range": (-3, 3)}
    constraints |= {"monotonic": {"t": 1}, "output_range": (2, None)}
    model = kst.KSTRegressor(**constraints, **QUICK).fit(X, y)
    points = np.random.default_rng(0).uniform(X.min(), X.max(), (5000, 3))
    for tree, *_ in model.fronts_[0].candidates:
        assert not violations.violates_structure(tree.sympy(), constraints)
        assert not violations.violates_shape(tree, points, model.names_, constraints)
    assert model.score(X, y) > 0.6
    truth = kst.parse_tree("g**5/300 + sin(2*t) + t", model.names_)
    assert violations.violates_structure(truth.sympy(), constraints)
    assert violations.violates_shape(truth, points, model.names_, constraints)
    model.save(tmp_path / "model.json")
    assert kst.load(tmp_path / "model.json").get_params() == model.get_params()


def test_a_range_that_excludes_the_data_gives_its_nearest_end():
    model = kst.KSTRegressor(output_range=(0, None), max_constants=1, **QUICK).fit(X, -X.g)
    assert model.predict(X) == pytest.approx(0, abs=0.01) and model.predict(X).min() >= 0


def test_units_recover_a_law_with_a_singular_row_and_resume(tmp_path):
    table = X.assign(t=[0, *X.t[1:]])
    y = add_noise(table.v * table.t + table.g * table.t**2 / 2)
    model = kst.KSTRegressor(**UNITS, **QUICK).fit(table, y)
    assert model.score(table, y) > 0.999
    for tree, *_ in model.fronts_[0].candidates:
        assert not violations.violates_units(tree, X.to_numpy(), model.names_, UNITS)
    assert violations.violates_units(kst.parse_tree("x0"), X.to_numpy(), model.names_, UNITS)
    model.save(tmp_path / "model.json")
    loaded = kst.load(tmp_path / "model.json")
    assert set(loaded.constant_units_["unit"]) <= {"1"}
    assert loaded.set_params(warm_start=True).fit(table, y).score(table, y) > 0.999


def test_the_command_line_reports_the_units_of_constants(tmp_path):
    X[["t"]].assign(s=add_noise(4.9 * X.t**2)).to_csv(tmp_path / "fall.csv", index=False)
    arguments = ["fit", str(tmp_path / "fall.csv"), "--rounds=1", "--unit=t=s", "--target-unit=m"]
    assert "no product of powers" in CliRunner().invoke(main, arguments).output
    arguments += ["--dimensional-constants", "--monotonic=t=1", "--output-range=0:", "--json"]
    summary = json.loads(CliRunner().invoke(main, arguments).stdout)
    assert summary["constant_units"] == [{"value": pytest.approx(4.9, 0.01), "unit": "m/s**2"}]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"monotonic": {"dose": 1}}, "monotonic has the key 'dose', which is not a column"),
        ({"monotonic": {"g": 2}}, "'monotonic' parameter"),
        ({"monotonic": {"g": 1, 0: -1}}, "two keys for the column 'g'"),
        ({"output_range": (1, 0)}, "'output_range' parameter"),
        ({"exponent_range": (float("nan"), 1)}, "'exponent_range' parameter"),
        ({"units": {"g": "m"}}, "units needs target_unit"),
        (UNITS | {"target_unit": "J"}, r"'t: s'.*target_unit='J'.*\[mass\]"),
        (UNITS | {"initial_formulas": ["a*g + t"]}, "a constraint does not allow"),
        ({"units": {"g": "m"}, "target_unit": "m", "output_range": (1, 2)}, "found no formula"),
    ],
)
def test_invalid_prior_knowledge_is_named(parameters, message):
    with pytest.raises(ValueError, match=message):
        kst.KSTRegressor(**parameters, **QUICK).fit(X[["g", "t", "v"]].assign(t=1, v=1), X.g)


def test_the_benchmarks_units_can_express_each_target():
    for parameters in read_feynman_units().values():
        units = list(parameters["units"].values())
        dimensions = kst.DimensionConstraint(units, parameters["target_unit"]).dimensions
        if dimensions.size:
            assert np.linalg.matrix_rank(dimensions) == np.linalg.matrix_rank(dimensions[:-1])
