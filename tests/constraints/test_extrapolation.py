import numpy as np

import deap_kst as kst
from deap_kst.constraints.extrapolation import ExtrapolationPrior
from deap_kst.objectives.dataset import Dataset


def test_the_cost_rises_with_a_terms_growth_beyond_the_data():
    X = np.random.default_rng(0).normal(size=(100, 2))
    prior = ExtrapolationPrior(Dataset(X, X[:, 0], None, "squared"), kst.Domain(X, X[:, 0]))
    terms = "0.0*b", "0.1*tanh(b)", "0.1*b", "0.1*b**2", "0.1*exp(2.0*b)"
    absent, bounded, *growing = (
        prior.compute_code_length(kst.parse_tree(f"a + {term}", ["a", "b"])) for term in terms
    )
    assert abs(bounded - absent) < 0.05
    assert (np.diff([bounded, *growing]) > 0.5).all()
    assert prior.compute_code_length(kst.parse_tree("1.5", ["a", "b"])) == 0
