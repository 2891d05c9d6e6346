"""The multi-start finds known constants at any scale, with repetitions tied."""

import numpy as np
import pytest

from deap_kst.objectives.dataset import Dataset
from deap_kst.training.multi_start import fit_constants
from deap_kst.trees.parsing import parse_parametric_tree


def fit_exact_rows(formula, truth, x, initial=None):
    y = parse_parametric_tree(formula, ["x"], truth).tree.predict(x[:, None])
    tree, indices = parse_parametric_tree(formula, ["x"], initial)
    given = [indices[name][0] for name in initial or ()]
    fitted, _ = fit_constants(
        tree, Dataset(x[:, None], y, None, "squared"), indices.values(), given
    )
    return {name: fitted.numbers[group].tolist() for name, group in indices.items()}


@pytest.mark.parametrize(
    ("formula", "truth", "bounds"),
    [
        ("a*exp(-b/x)", {"a": 4e12, "b": 12300}, (290, 420)),
        ("a*exp(-(x - m)**2/w**2)", {"a": -3e-20, "m": 4.5e-7, "w": 6e-9}, (4.3e-7, 4.8e-7)),
        ("a*x**n/(k**n + x**n)", {"a": 98, "k": 2.6e10, "n": 2.8}, (3e9, 1e11)),
        ("e*((s/x)**12 - (s/x)**6)", {"e": 7e-21, "s": 3.4e-10}, (3.3e-10, 8e-10)),
        ("a/(1 + exp(-k*(x - m)))", {"a": 5, "k": 0.4, "m": 2007}, (1990, 2025)),
        ("a*sin(w*x + p)", {"a": 2, "w": 3.1e4, "p": 0.5}, (0, 2e-3)),
    ],
)
def test_finds_the_constants_of_exact_rows(formula, truth, bounds):
    x = np.random.default_rng(0).uniform(*bounds, 32)
    for name, values in fit_exact_rows(formula, truth, x).items():
        assert len(set(values)) == 1
        assert values[0] == pytest.approx(truth[name], rel=1e-6, abs=0)


def test_a_given_value_decides_between_equivalent_optima():
    truth, x = {"a": 2, "w": 3}, np.linspace(0, 5, 20)
    assert fit_exact_rows("a*exp(-x/w**2)", truth, x, {"w": -1})["w"] == pytest.approx([-3])
