"""Attach to each formula of a front what its standard errors and intervals need."""

from deap_kst.model_selection.front import Front
from deap_kst.objectives.dataset import Dataset
from deap_kst.objectives.likelihoods import Gaussian
from deap_kst.preprocessing.sampling import TrainingSample
from deap_kst.uncertainty.estimation import estimate_uncertainty


def attach_uncertainties(front: Front, sample: TrainingSample, is_noise_selected: bool) -> Front:
    """Return the front with an uncertainty for each formula that lacks one.

    The search's rows estimate the information of a row, so the cost does not grow with the table.
    """
    likelihood = front.likelihood or Gaussian()
    data = Dataset(*sample.get_search_rows(), likelihood)
    training_data = data
    if len(data) < len(sample.y):
        training_data = Dataset(sample.X, sample.y, sample.weights, likelihood)
    candidates = []
    for candidate in front.candidates:
        if candidate.uncertainty is None:
            named = candidate.named_constants
            uncertainty = estimate_uncertainty(
                candidate.tree,
                data,
                training_data.effective_sample_size,
                named.indices.values() if named else (),
                is_searched=named is None,
                is_noise_selected=is_noise_selected,
            )
            candidate = candidate._replace(uncertainty=uncertainty)
        candidates.append(candidate)
    return front._replace(candidates=candidates)
