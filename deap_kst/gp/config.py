"""The tuned constants of the search."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

from immutabledict import immutabledict

from deap_kst.objectives.prior import StructurePrior

Range = tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class SearchConfig:
    """The tuned constants of the island search and its operators.

    A *penalty* is the decrease in ``log(error)`` that one unit of complexity must achieve. A
    *relative error* is the error divided by that of the best constant. An *evaluation cost* is
    counted in ``LamarckianEvaluator.effort``. A field that ends in ``_pb`` is a probability, and
    ``_weights`` are relative sampling frequencies. Mappings are copied and made immutable.
    """

    # The description length.
    prior: StructurePrior = StructurePrior()
    """The code lengths of a formula's parts, which also set the odds of proposing them."""
    unreadable_cost: float = 0.15
    """The nats per row that an unreadable formula pays: 0.15 is 26% of the residual variance."""
    systematic_error_floor: float = 1e-4
    """In the final choice, an approximation gains nothing by a relative error below this."""
    approximation_discount: float = 0.25
    """Multiplies the code length where no short law holds, so that many small terms are likely."""
    approximation_costs: tuple[float, float] = (12.0, 5.0)
    """The nats by which a formula must beat the best law for that discount to apply; the second
    value applies if the law's relative error exceeds ``max_law_error``."""
    max_law_error: float = 0.1
    """The relative error up to which data is plausible as the measurements of a law."""
    archive_size: int = 10
    """How many trees of the shortest description length are kept beside the front."""
    finalist_counts: tuple[int, int] = (3, 1)
    """How many trees an exploration and an exploitation island offer to that archive."""
    min_improvement: float = 3.0
    """The nats that count as progress, or as a reason to change the shared front's noise model."""
    max_polishing_gain: float = 25.0
    """Model selection simplifies the trees that are within this many nats of the best."""
    min_front_gain: float = 2e-4
    """The fraction, per unit of its complexity, by which a final row improves on the last."""

    # The island schedule.
    round_count_range: tuple[int, int] = (4, 7)
    """The minimum and maximum number of rounds without ``n_rounds`` and ``max_time``."""
    min_round_gain: float = 25.0
    """The nats that a round must gain for such a search to continue beyond the minimum."""
    epoch_cost_range: Range = (100, 600)
    """An island's evaluation cost in the first round, and its upper bound in later rounds."""
    epoch_cost_growth: float = 1.3
    """The factor by which that cost increases each round."""
    seconds_per_cost: float = 7e-4
    """Converts that cost to an epoch's duration when the search has a time limit."""
    exact_fit_cost_per_complexity: float = 3.0
    """The cost, per unit of its complexity, that an island spends on shortening an exact fit."""
    stagnation_rounds: int = 3
    """The number of rounds without improvement after which the shared front is stagnant."""
    exploration_fractions: tuple[float, float] = (0.75, 0.25)
    """The fraction of islands that explore: by default, and while exploitation improves."""
    min_exploitation_error: float = 1e-4
    """The relative error above which most islands exploit, unless the front is stagnant."""
    max_exploration_error: float = 1e-2
    """The relative error above which no island explores, unless the front is stagnant."""
    min_exploration_rounds: int = 2
    """The number of initial rounds in which ``max_exploration_error`` does not apply."""
    noiseless_error: float = 1e-8
    """The relative error below which every island explores, to find the exact expression."""

    # Exploration islands.
    exploration_penalty_range: Range = (2.0, 4.0)
    """The range of an exploration island's penalty times its row count."""
    exploration_complexity_range: Range = (30, 60)
    """The range of its complexity limit."""
    exploration_row_count: int = 64
    """The size of its row sample."""
    stagnant_exploration_row_counts: tuple[int, ...] = (64, 256, 256, 512)
    """Its sample sizes once the front is stagnant: noise hides the true form on few rows."""
    stagnation_limit: float = 200
    """The evaluation cost without improvement after which it restarts."""
    exploration_steps: int = 40
    """Its maximum number of Levenberg-Marquardt steps per evaluation."""
    relative_error_floors: tuple[float, float] = (0.2, 1.5)
    """It uses relative errors above this multiple of the median ``|y|``; the second value
    applies if the range of ``y`` contains 0."""
    blended_error_pb: float = 0.3
    """The probability that it does so once the front is stagnant; before that, the complement."""
    knee_weight_range: Range = (0.1, 2.1)
    """The bounds of a front member's weight in ``selKnees``."""
    knee_best_weight: float = 1.0
    """Added to the weight of the most accurate member."""
    exploration_selection_penalties: Range | None = None
    """If set, it selects by ``selShortest`` with these penalties instead of ``selKnees``."""

    # The island that searches the variables that the leader's symmetries leave.
    symmetry_interval: int = 2
    """The number of rounds from one such island to the next."""
    symmetry_tolerance_range: Range = (0.06, 0.4)
    """The range of the relative error up to which a relation between derivatives is a symmetry."""
    symmetry_row_count: int = 256
    """The size of its row sample."""
    symmetry_seconds: float = 0.2
    """The time that must be left for it, since its enumeration cannot be cut short."""

    # Exploitation islands.
    exploitation_penalty: float = 0.8
    """An exploitation island's base penalty times its effective sample size."""
    selection_penalty_factors: Range = (0.5, 3)
    """The range of ``selShortest``'s penalty, as multiples of the island's."""
    exploitation_row_counts: tuple[int, ...] = (1024, 2048, 4096)
    """Its sample size after 0, 1, 2, ... rounds without improvement, to counter overfitting."""
    immigrant_counts: tuple[int, int] = (4, 2)
    """How many of the best trees of the shared front it receives, and how many random others."""
    exploitation_steps: int = 10
    """Its maximum number of Levenberg-Marquardt steps per evaluation."""
    additive_pb: float = 0.7
    """The probability that it is restricted to sums of small terms, while a readable tree leads.
    Otherwise it is the complement."""
    min_gain_fraction: float = 0.15
    """It trains a new term only if the predicted gain is this fraction of the term's penalty."""

    # Features.
    wide_feature_count: int = 15
    """With more features than this, most islands work on a subset of them."""
    feature_subset_penalty: float = 5.0
    """The subset has the features of the best tree under this penalty times the row count."""
    exploration_extra_features: int = 2
    """The number of random features that an exploration island adds to the subset."""
    exploitation_extra_features: tuple[int, ...] = (4, 16, 10**9)
    """The numbers from which an exploitation island draws its own."""
    max_dimensionless_scale: float = 12
    """A feature whose scale is within this factor of 1 may be dimensionless, like an angle."""
    max_term_features: int = 10
    """The maximum number of features in a new power law, linear term or regression basis."""

    # Evaluation and survival.
    row_tolerance: float = 2.0
    """The optimiser's tolerance times the row count: smaller gains are not significant."""
    max_tolerance: float = 0.005
    """The upper bound of that tolerance."""
    crossover_pb: float = 0.1
    """The probability that a child comes from crossover instead of mutation."""
    pruned_complexity_fraction: float = 0.75
    """The fraction of a child's complexity that is expected to remain after pruning."""
    pruned_complexity_increase: float = 8
    """The most by which a pruned child is expected to exceed its parent's complexity."""
    acceptance_penalty_factors: tuple[float, float] = (0.5, 3)
    """The multiples of the penalty that an unpruned child must gain on its parent per unit of
    added complexity, and may lose per unit removed."""
    prune_offspring: bool = True
    """Whether accepted children are pruned."""
    polish_front: bool = True
    """Whether model selection simplifies the best trees and snaps their constants."""
    check_domain: bool = True
    """Whether trees that are unbounded on the input domain are penalised."""

    # The choice of mutation.
    exploitation_mutation_weights: Mapping[str, float] = immutabledict(
        mutAddTerm=35, mutAddFactor=18, mutAddPower=4, mutAddPlane=16, mutPowerLaw=2,
        mutRelease=1, mutSolve=0.4, mutWrap=10, mutReplace=6, mutMultiply=8, mutPrune=25,
        mutRewrite=3, mutExponential=3, mutAddOscillation=2, mutAddBreakpoint=4,
    )  # fmt: skip
    """The weight of each built-in mutation in ``memetic_toolbox``."""
    exploration_mutation_weights: Mapping[str, float] = immutabledict(
        mutAddTerm=25, mutAddFactor=15, mutAddPower=8, mutAddPlane=8, mutPowerLaw=5,
        mutRelease=3, mutSolve=14, mutWrap=12, mutReplace=12, mutMultiply=8, mutPrune=10,
        mutRewrite=6, mutExponential=12, mutShortForm=12, mutAddOscillation=8,
        mutAddBreakpoint=10,
    )  # fmt: skip
    """The weight of each built-in mutation in ``scouting_toolbox``."""
    additive_mutation_weights: Mapping[str, float] = immutabledict(
        mutAddShape=60, mutSwapTerm=20, mutAddPower=5, mutAddPlane=5, mutPowerLaw=2, mutWrap=3,
        mutPrune=10,
    )  # fmt: skip
    """The weight of each built-in mutation in ``additive_toolbox``."""
    graft_weights: Mapping[str, float] = immutabledict(ADD=55, MULTIPLY=55, REPLACE=45, WRAP=35)
    """The weight of ``mutGraft`` in ``scouting_toolbox``, for each ``Symbol``."""
    exploration_release_pb: float = 0.75
    """The ``release_pb`` of the ``Guide`` in ``scouting_toolbox``."""

    # Term screening: mutAddTerm, mutAddFactor, mutAddPower, mutWrap, mutReplace, mutMultiply.
    screened_site_count: int = 12
    """The maximum number of sites at which a growth mutation screens terms."""
    screened_batch_count: int = 4
    """The number of batches of terms that it screens."""
    term_batch_sizes: tuple[int, int] = (64, 8)
    """The number of terms in a batch; the second applies to a primitive written in Python."""
    term_complexity_offset: float = 10
    """Added to a term's complexity: gain per unit alone would favour negligible terms."""
    min_score_test_count: int = 32
    """The minimum number of best-matching terms that get the more expensive score test."""
    score_test_elements: int = 16_384
    """On few rows, this value divided by the row count replaces that number."""
    free_exponents_pb: float = 0.1
    """The probability that a new term is multiplied by a power law with free exponents."""
    extra_factor_counts: tuple[int, ...] = (0, 0, 1, 1, 2)
    """The numbers from which a batch draws its count of factors beyond the first."""
    term_primitive_pb: float = 0.45
    """The probability that a batch's terms are arguments of a primitive."""
    term_subtree_pb: float = 0.3
    """The probability that a batch's terms reuse subtrees of the parent."""
    term_difference_pb: float = 0.12
    """The probability that a batch's terms are sums or differences of two factors."""
    min_exponential_exponent: float = 6
    """``mutExponential`` converts powers whose exponent exceeds this in magnitude."""

    # genShortForms and mutShortForm.
    enumeration_row_count: int = 128
    """The maximum number of rows on which short forms are screened."""
    enumeration_argument_count: int = 120
    """The maximum number of monomials that are tried as a shape's argument."""
    enumeration_grid_size: int = 10
    """The number of scales at which each is tried."""
    enumeration_cost: float = 5.0
    """The evaluation cost of screening one shape."""

    # genExactRatios.
    ratio_row_count: int = 640
    """The maximum number of rows, which limits the polynomials' degree."""

    # mutAddShape and mutSwapTerm.
    shape_feature_count: int = 30
    """The maximum number of features whose shapes an island screens."""
    shape_location_count: int = 6
    """The number of random locations of each threshold, saturation and bump."""
    shape_width_range: Range = (0.25, 2.0)
    """The range of their widths, in standard deviations of the feature."""
    shape_factor_count: int = 4
    """The number of random shapes that are tried as the first factor of a new term."""
    max_shape_steps: int = 3
    """The most shapes that one mutation adds."""
    swapped_term_count: int = 6
    """The removed part is one of this many that explain least for their size."""

    # genScannedForms, mutAddOscillation and mutAddBreakpoint.
    scan_row_count: int = 2048
    """The maximum number of rows that are scanned for the trees with which a search starts."""
    scanned_argument_count: int = 5
    """The number of random arguments that a mutation scans."""

    # mutGraft.
    graft_rungs: tuple[tuple[int, int], ...] = ((3, 4), (8, 3), (40, 1))
    """Each rung of successive halving: its optimiser steps and its reduction factor."""
    graft_penalty_range: Range = (0.005, 0.1)
    """The range of the penalty under which candidates are ranked."""
    graft_callback_weight: float = 0.005
    """The weight of a primitive written in Python, which trains slowly."""
    graft_callback_slowdown: int = 32
    """Divides the number of candidates if the parent contains such a primitive."""
    graft_parameter_draws: int = 4
    """The number of initial parameter vectors per primitive in the grammar."""

    # mutSolve.
    regression_row_range: tuple[int, int] = (12, 256)
    """The minimum row count, below which few terms interpolate, and the maximum sample size."""
    regression_penalty_range: Range = (0.03, 0.1)
    """The range of the penalty under which terms and fits are ranked."""
    regression_root_pb: float = 0.5
    """The probability of replacing the whole tree instead of a random site."""
    regression_link_pb: float = 0.35
    """The probability that the sum is the argument of a link function."""
    regression_link_weights: Mapping[str, float] = immutabledict(
        exp=3, log=2, tanh=4, sin=2, asin=1, sqrt=2, square=1, reciprocal=1, reciprocal_sqrt=1
    )
    """The weight of each link function."""
    regression_ratio_pbs: tuple[float, float] = (0.5, 0.2)
    """The probability of fitting a ratio of two sums: without a link function, and with one."""
    basis_scale_pbs: Mapping[float, float] = immutabledict({1.0: 1.0, 2.0: 0.15, 0.5: 0.1})
    """Multiplies the odds that the basis contains a primitive, for each scale of its argument."""
    basis_arity_weights: tuple[float, float, float] = (3, 5, 3)
    """The weights of applying primitives to nothing, to single features and also to pairs."""
    basis_pair_count: int = 15
    """The maximum number of feature pairs."""
    basis_subtree_pb: float = 0.4
    """The probability that the basis contains subtrees of the parent."""
    basis_subtree_count: int = 6
    """The maximum number of such subtrees."""
    stepwise_steps: int = 40
    """The maximum number of forward steps of stepwise regression."""
    stepwise_max_terms: int = 20
    """The maximum number of terms in a fit."""
    stepwise_prefix_counts: tuple[int, int] = (12, 4)
    """The products that a step extends by a factor: from the current terms, and new ones."""
    stepwise_denominator_pb: float = 0.3
    """The probability that a new product of a ratio belongs to the denominator."""
    stepwise_removal_fraction: float = 0.8
    """A term is removed if that loses less than this fraction of the last step's gain."""
    stepwise_gain_range: Range = (0.05, 2.0)
    """The minimum gain in ``log(loss)`` that retains a term, and the cap on a step's gain."""

    def __post_init__(self) -> None:
        for field in fields(self):
            if isinstance(value := getattr(self, field.name), Mapping):
                object.__setattr__(self, field.name, immutabledict(value))


DEFAULT_CONFIG = SearchConfig()
