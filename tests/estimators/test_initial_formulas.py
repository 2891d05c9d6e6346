import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import deap_kst as kst
from deap_kst.cli import main

RNG = np.random.default_rng(0)
X = pd.DataFrame({"T": RNG.uniform(280, 900, 60), "pressure": RNG.uniform(1e4, 3e5, 60)})
Y = 3e7 * np.exp(-4100 / X["T"]) * np.tanh(2e-5 * X.pressure)
FORMULA = "a*exp(-b/T)*tanh(c*pressure)"


def disable_search(toolbox):
    toolbox.register("enumerate", list)
    toolbox.register("scan", list)
    toolbox.register("mutate", lambda tree: (tree,))
    toolbox.register("mate", lambda *trees: trees)


def create_regressor(formulas, **parameters):
    return kst.KSTRegressor(
        initial_formulas=formulas,
        customize_toolbox=disable_search,
        n_rounds=1,
        random_state=0,
        **parameters,
    )


def test_constants_far_from_one_are_fitted_and_the_parameter_is_saved(tmp_path):
    model = create_regressor(["a*T + b", FORMULA]).fit(X, Y)
    np.testing.assert_allclose(model.predict(X), Y, rtol=1e-6)
    model.save(tmp_path / "model.json")
    assert list(kst.load(tmp_path / "model.json").initial_formulas) == ["a*T + b", FORMULA]


def test_warm_start_uses_new_formulas():
    model = create_regressor(None, warm_start=True).fit(X, Y)
    assert model.score(X, Y) < 0.01
    assert model.set_params(initial_formulas=[FORMULA]).fit(X, Y).score(X, Y) > 1 - 1e-9


def test_smpf_starts_from_the_formula():
    sizes = {"generations": 1, "population_size": 4, "survivors": 2, "steps": 1}
    model = kst.SMPFRegressor(initial_formulas=[FORMULA], random_state=0, **sizes)
    assert model.fit(X, Y).score(X, Y) > 0.9999


def test_classifier_takes_a_formula_for_the_log_odds():
    labels = X["T"] + RNG.logistic(0, 40, len(X)) > 600
    model = kst.KSTClassifier(
        initial_formulas=["a*T + b"], customize_toolbox=disable_search, n_rounds=1, random_state=0
    )
    assert model.fit(X, labels).score(X, labels) > 0.8


def test_command_line_passes_each_formula(tmp_path):
    X.assign(rate=Y).to_csv(table := tmp_path / "rates.csv", index=False)
    options = ["--initial-formula", "a*T", "--initial-formula", FORMULA, "--rounds", "1"]
    result = CliRunner().invoke(main, ["fit", str(table), *options, "-o", str(tmp_path / "m.json")])
    assert result.exit_code == 0, result.output
    np.testing.assert_allclose(kst.load(tmp_path / "m.json").predict(X), Y, rtol=1e-6)


@pytest.mark.parametrize(
    ("formulas", "parameters", "message"),
    [
        (FORMULA, {}, "must be a list of strings"),
        (["a*T +"], {}, "initial_formulas has 'a\\*T \\+'"),
        (["a*t"], {}, "uses none of the features"),
        (["a*T*presure"], {}, "'presure' would be a constant.* 'pressure'"),
        ([FORMULA], {"max_complexity": 5}, "max_complexity"),
    ],
)
def test_unusable_formula_is_an_error_before_the_search(formulas, parameters, message):
    model = create_regressor(formulas, **parameters)
    with pytest.raises(ValueError, match=message):
        model.fit(X, Y)
    assert not hasattr(model, "fronts_")


def test_formula_that_is_undefined_on_the_data_gives_a_warning():
    with pytest.warns(UserWarning, match="undefined on some rows"):
        create_regressor(["sqrt(x0)"]).fit(np.linspace(-1, 1, 20)[:, None], np.arange(20))
