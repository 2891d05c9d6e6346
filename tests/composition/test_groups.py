import numpy as np
import pandas as pd
import pytest
import sympy
from scipy.optimize import curve_fit

import deap_kst as kst
from deap_kst.composition.grouped_form import GroupedForm
from deap_kst.trees.edges import plain

AMPLITUDES = {"A": 10.0, "B": 5.0, "C": 7.0, "D": 2.0}


@pytest.fixture(scope="module")
def decays():
    """Four amplitudes, and one rate."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"t": rng.uniform(0, 5, 48), "s": np.repeat(list(AMPLITUDES), 12)})
    return X, X.s.map(AMPLITUDES) * np.exp(-0.6 * X.t) + rng.normal(0, 0.05, 48)


@pytest.fixture(scope="module")
def model(decays, create_regressor):
    return create_regressor(group_by="s", primitives=["exp"], loss="squared").fit(*decays)


def test_constants_are_shared_where_the_data_allows(model, decays):
    X, y = decays
    codes = pd.factorize(X.s)[0]
    expected, covariance = curve_fit(
        lambda t, k, *a: np.take(a, codes) * np.exp(-k * t), X.t, y, [0.6, *AMPLITUDES.values()]
    )
    assert model.form_ == "a*exp(-b*t)"
    table = model.group_constants_
    assert table.index.tolist() == list(AMPLITUDES)
    np.testing.assert_allclose(table.a, expected[1:], rtol=1e-5)
    np.testing.assert_allclose(table.b, expected[0], rtol=1e-5)
    names = ["a[A]", "a[B]", "a[C]", "a[D]", "b"]
    constants = model.constants_.loc[names, ["value", "standard_error"]].T
    errors = np.sqrt(covariance.diagonal())
    np.testing.assert_allclose(constants, np.roll([expected, errors], -1, axis=1), rtol=1e-2)
    equation, shared, header, *rows = str(model).splitlines()
    assert (equation, header.split()) == ("prediction = a*exp(-b*t)", ["s", "a"])
    assert float(shared.removeprefix("  b = ")) == pytest.approx(expected[0], rel=1e-3)
    assert [float(row.split()[1]) for row in rows] == pytest.approx(expected[1:], rel=1e-3)


def test_each_row_of_the_front_predicts_as_its_form_and_table(model, decays):
    X, _ = decays
    for row in map(model.select, range(len(model.front_))):
        table = row.group_constants_
        values = table.loc[X.s if len(table) > 1 else ["all"] * len(X)].assign(t=X.t.to_numpy())
        function = sympy.lambdify(list(values), sympy.sympify(row.form_))
        np.testing.assert_allclose(row.predict(X), function(*values.to_numpy().T), rtol=1e-9)


def test_a_saved_model_keeps_its_form_and_rejects_an_unseen_group(model, tmp_path):
    model.save(tmp_path / "model.json")
    loaded = kst.load(tmp_path / "model.json")
    assert (str(loaded), loaded.group_by) == (str(model), "s")
    pd.testing.assert_frame_equal(loaded.group_constants_, model.group_constants_)
    with pytest.warns(UserWarning, match="'s' has a category"):
        predictions = loaded.predict(pd.DataFrame({"t": [0.0, 0.0], "s": ["B", "E"]}))
    np.testing.assert_allclose(predictions, [model.group_constants_.a["B"], np.nan])


def test_two_numbered_groups_get_their_own_exponents(create_regressor):
    t, codes = np.tile(np.linspace(0, 3, 10), 2), np.repeat([7, 9], 10)
    X, y = np.column_stack([t, codes]), 2.5 * t ** np.where(codes == 7, 2, 3)
    model = create_regressor(group_by="x1", initial_formulas=["a*x0**p"]).fit(X, y)
    assert model.form_ == "a*x0**b"
    np.testing.assert_allclose(model.group_constants_.loc[["7", "9"]], [[2.5, 2], [2.5, 3]])
    np.testing.assert_allclose(model.predict(X), y, atol=1e-9)


def test_constraints_hold_in_each_group_on_every_row_of_the_front(create_regressor):
    t, codes = np.tile(np.linspace(1, 3, 8), 3), np.repeat([0, 1, 2], 8)
    X, y = np.column_stack([t, codes]), t * np.take([2.5, 1.5, -0.5], codes)
    model = create_regressor(
        group_by="x1", monotonic={"x0": 1}, max_constants=4, primitives=["exp"]
    )
    model.fit(X, y)
    assert model.score(X, y) > 0.8
    for row in map(model.select, range(len(model.front_))):
        assert (np.diff(row.predict(X).reshape(3, 8)) >= 0).all()
        assert len(row.trees_[0].program.free) <= 4


def test_an_exponent_of_a_base_with_constants_may_differ():
    form = kst.parse_tree("(x0 + 0.5)**1.5")
    index = form.numbers.tolist().index(1.5)
    tree = GroupedForm(form, [plain(1), plain(2)], {index: np.array([2.0, -1.0])}).build_tree()
    np.testing.assert_allclose(tree.predict([[1.5, 1, 0], [1.5, 0, 1]]), [4, 0.5])
    assert len(tree.program.free) == 3


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"group_by": "batch"}, "group_by is 'batch', but the columns are 't', 's'"),
        ({"group_by": "t"}, "2 to 20 groups, but column 't' has 48"),
        ({"group_by": "s", "warm_start": True}, "group_by cannot be combined with warm_start"),
        ({"group_by": "s", "monotonic": {"s_A": 1}}, "cannot apply to the group_by column"),
        ({"group_by": "s", "units": {"t": "s"}, "target_unit": "m"}, "units are inconsistent"),
        ({"group_by": "s", "initial_formulas": ["a*s_A"]}, "reads the group_by column"),
    ],
)
def test_invalid_parameters_are_refused(decays, parameters, message):
    model = kst.KSTRegressor(**parameters)
    with pytest.raises(ValueError, match=message):
        model.fit(*decays)
    assert not hasattr(model, "fronts_")


def test_units_hold_in_each_group_and_are_reported(decays, create_regressor):
    units = {"units": {"t": "s"}, "target_unit": "mol/l", "dimensional_constants": True}
    model = create_regressor(group_by="s", primitives=["exp"], **units).fit(*decays)
    assert model.form_ == "a*exp(-b*t)"
    assert sorted(model.constant_units_.unit) == ["1/s", *["mol/l"] * 4]


def test_a_range_that_one_group_exceeds_binds_that_group_alone(decays, create_regressor):
    model = create_regressor(group_by="s", primitives=["exp"], output_range=(0, 7.5)).fit(*decays)
    X, y = decays
    predictions = model.predict(pd.DataFrame({"t": X.t.min(), "s": list(AMPLITUDES)}))
    assert 7 < predictions[0] <= 7.5 < y.max()
    assert model.score(X[X.s != "A"], y[X.s != "A"]) > 0.98
