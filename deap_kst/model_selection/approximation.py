"""Whether data follows a short law, and the criterion for data that does not."""

from dataclasses import replace

from deap_kst.constraints.extrapolation import ExtrapolationPrior
from deap_kst.constraints.readability import MAX_TERM_NODES
from deap_kst.gp.config import SearchConfig
from deap_kst.objectives.likelihoods import Bernoulli, HeavyTailed
from deap_kst.objectives.noise_estimation import MAX_LAW_PARAMETER_COUNT
from deap_kst.objectives.residuals import has_smooth_residuals
from deap_kst.training.scoring import DescriptionLength, ScoredTree


def apply_discount(scored: ScoredTree, factor: float) -> ScoredTree:
    """Return a score with its code length multiplied by ``factor``."""
    length = scored.description_length - (1 - factor) * scored.code_length
    return scored._replace(description_length=length, code_length=factor * scored.code_length)


def find_approximation(
    pool: list[ScoredTree],
    archived: list[ScoredTree],
    criterion: DescriptionLength,
    config: SearchConfig,
) -> ScoredTree | None:
    """Return the best long formula, if the data has many small effects and follows no short law.

    A law leaves noise, and further terms gain no more than chance. Otherwise the prior that
    expects few terms is wrong, and a discounted one applies.
    """

    def compute_discounted_length(scored: ScoredTree) -> float:
        return apply_discount(scored, config.approximation_discount).description_length

    law = min([*pool, *archived], key=lambda each: each.description_length)
    longer = min(pool, key=compute_discounted_length)
    # Measurements of a law seldom leave much unexplained, unless they hold no signal at all.
    null_loss = criterion.data.with_loss(law.likelihood).null_loss
    is_poor_fit = bool(law.tree.features) and law.loss > config.max_law_error * null_loss
    if longer.tree.complexity <= MAX_TERM_NODES and not is_poor_fit:
        return None
    law = criterion.fit(law.tree, law.likelihood)
    longer = criterion.fit(longer.tree, law.likelihood)
    data = criterion.data.with_loss(law.likelihood)
    if law.loss <= data.resolution:
        return None
    is_long = len(law.tree.program.free) > 1.5 * MAX_LAW_PARAMETER_COUNT
    if is_long or has_smooth_residuals(data, law.tree.predict(data.X)):
        return longer
    gain = compute_discounted_length(law) - compute_discounted_length(longer)
    return longer if gain > config.approximation_costs[int(is_poor_fit)] else None


def build_approximation_criterion(
    approximation: ScoredTree, criterion: DescriptionLength, config: SearchConfig
) -> DescriptionLength:
    """Return the criterion with a discounted prior, and a noise model for approximations."""
    family = criterion.select_approximation_model(approximation)
    data, domain = criterion.data, criterion.domain
    # Steep log-odds only saturate a probability.
    is_checked = config.check_domain and not isinstance(family, Bernoulli)
    return replace(
        criterion,
        extrapolation_prior=ExtrapolationPrior(data, domain) if domain and is_checked else None,
        # The scale of a heavy-tailed model is estimated again for each formula.
        family=criterion.family if isinstance(family, HeavyTailed) else family,
        parsimony=criterion.parsimony * config.approximation_discount,
    )
