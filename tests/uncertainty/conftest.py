import pytest

import deap_kst as kst
from deap_kst.model_selection.front import Candidate, Front
from deap_kst.objectives.dataset import Dataset
from deap_kst.training.tied_constants import TiedTrainer
from deap_kst.uncertainty.estimation import estimate_uncertainty


@pytest.fixture(scope="session")
def build_model():
    """A function that trains formulas into a front, with the first in use and equal support."""

    def build(formulas, X, y, loss="squared"):
        data, candidates = Dataset(X, y, None, loss), []
        for formula in formulas:
            trainer = TiedTrainer(kst.parse_tree(formula))
            points, losses = trainer.train_points(trainer.get_point()[None], data, 50, 1e-14)
            tree = trainer.build_tree(points[0])
            uncertainty = estimate_uncertainty(tree, data, len(y))
            candidates.append(Candidate(tree, losses[0], 0.0, uncertainty=uncertainty))
        model = kst.KSTRegressor()
        model.fronts_, model.runs_ = [Front(candidates, 0, data.likelihood)], []
        model.n_features_in_ = X.shape[1]
        model._record_statistics(X)
        return model

    return build
