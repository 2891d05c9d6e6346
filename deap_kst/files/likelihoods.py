"""Noise models as records."""

from deap_kst.files.schema import LikelihoodRecord
from deap_kst.objectives import likelihoods
from deap_kst.objectives.likelihoods import Likelihood

# Each stored name, with its class and the attributes that its parameters are stored from.
_FORMATS: dict[str, tuple[type[Likelihood], tuple[str, ...]]] = {
    "auto": (likelihoods.Automatic, ()),
    "squared": (likelihoods.Gaussian, ()),
    "known_errors": (likelihoods.KnownErrors, ("variance", "row_count")),
    "relative": (likelihoods.Relative, ("offset",)),
    "multiplicative": (likelihoods.Multiplicative, ("offset", "median_ratio")),
    "mixed": (likelihoods.Mixed, ("offset", "median_ratio")),
    "heavy_tailed": (likelihoods.HeavyTailed, ("scale", "span", "offset")),
    "absolute": (likelihoods.Absolute, ("delta",)),
    "huber": (likelihoods.Huber, ("delta",)),
    "poisson": (likelihoods.Poisson, ()),
    "logistic": (likelihoods.Bernoulli, ("has_labels",)),
    "custom": (likelihoods.CustomLoss, ()),
}


def encode_likelihood(likelihood: Likelihood | None) -> LikelihoodRecord | None:
    if likelihood is None:
        return None
    parameters = [float(getattr(likelihood, name)) for name in _FORMATS[likelihood.name][1]]
    return LikelihoodRecord(likelihood.name, parameters, float(likelihood.unit))


def decode_likelihood(record: LikelihoodRecord | None) -> Likelihood | None:
    if record is None:
        return None
    if record.name not in _FORMATS:
        raise ValueError(f"no noise model is named {record.name!r:.40}")
    cls, attributes = _FORMATS[record.name]
    return cls(unit=record.unit, **dict(zip(attributes, record.parameters, strict=True)))
