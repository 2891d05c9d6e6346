"""The toolboxes of ``KSTRegressor``'s islands."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from random import Random
from typing import Any

from deap import base

from deap_kst.constraints.limits import Limits
from deap_kst.gp.candidates.grammar import Grammar, Symbol
from deap_kst.gp.candidates.guide import Guide
from deap_kst.gp.config import DEFAULT_CONFIG, SearchConfig
from deap_kst.gp.operators.crossover import cxSubtree
from deap_kst.gp.operators.enumeration import (
    genExactRatios,
    genExactSums,
    genShortForms,
    genShortRatios,
    mutShortForm,
)
from deap_kst.gp.operators.mutation import additive, growth, restructuring
from deap_kst.gp.operators.mutation.grafting import mutGraft
from deap_kst.gp.operators.mutation.regression import mutSolve
from deap_kst.gp.operators.mutation.weighted_choice import Mutation, mutOneOf
from deap_kst.gp.operators.scanning import genScannedForms, mutAddBreakpoint, mutAddOscillation
from deap_kst.gp.operators.selection import selKnees, selShortest
from deap_kst.gp.randomness import GLOBAL_RNG
from deap_kst.primitives.library import ABS, EXP, HINGE, SAWTOOTH, SIN, STEP
from deap_kst.simplification.pruning import prune
from deap_kst.training import LamarckianEvaluator
from deap_kst.trees import KSTTree

# Each guided mutation, and what the limits must allow for it to apply.
_REQUIREMENTS = {
    additive.mutAddShape: (),
    additive.mutSwapTerm: (),
    growth.mutAddTerm: (),
    growth.mutAddFactor: ("products",),
    growth.mutAddPower: ("products", "powers"),
    growth.mutAddPlane: (),
    growth.mutPowerLaw: ("products", "powers"),
    growth.mutRelease: ("powers",),
    mutSolve: ("products",),
    mutShortForm: ("products", "powers"),
    mutAddOscillation: ("waves",),
    mutAddBreakpoint: ("breakpoints",),
    restructuring.mutWrap: (),
    restructuring.mutReplace: (),
    restructuring.mutMultiply: ("products",),
    restructuring.mutPrune: (),
    restructuring.mutRewrite: (),
    restructuring.mutExponential: ("exp",),
}
_MUTATIONS_BY_NAME = {mutate.__name__: mutate for mutate in _REQUIREMENTS}


class GuidedToolbox(base.Toolbox):
    """The toolbox that ``memetic_toolbox`` and ``scouting_toolbox`` return.

    :ivar guide: the data, the limits and the primitive set (``guide.limits.pset``).
    :ivar rng: the random number generator of its operators.
    :ivar mutations: the weight of each mutation from which the built-in ``mutate`` draws.
    """

    def __init__(self, guide: Guide, mutations: dict[Mutation, float], penalty: float) -> None:
        super().__init__()
        self.guide, self.rng, self.mutations = guide, guide.rng, mutations
        self._builtin_weight = sum(mutations.values()) or 1.0
        self.register("evaluate", guide.evaluator)
        self.register("mate", cxSubtree, rng=guide.rng)
        self.register("mutate", mutOneOf, mutations=mutations, rng=guide.rng)
        if guide.config.prune_offspring:
            self.register("prune", prune, evaluator=guide.evaluator, penalty=penalty)
        else:
            self.register("prune", lambda _: None)
        self.register("feasible", guide.limits)

    def add_mutation(
        self, function: Callable[..., tuple[KSTTree]], weight: float = 0.1, **keywords: Any
    ) -> None:
        """Add ``function(individual, **keywords)`` to the mutations that ``mutate`` draws from.

        :param weight: its frequency relative to all the built-in mutations together, so 1 makes
            it half of the mutations.
        """
        if not 0 <= weight < math.inf:
            raise ValueError(f"weight must be finite and at least 0, not {weight}")
        self.mutations[partial(function, **keywords)] = weight * self._builtin_weight


def memetic_toolbox(
    evaluator: LamarckianEvaluator,
    limits: Limits,
    penalty: float,
    rng: Random = GLOBAL_RNG,
    *,
    config: SearchConfig = DEFAULT_CONFIG,
) -> GuidedToolbox:
    """Return the ``eaMemetic`` toolbox of exploitation islands, which fits any data.

    :param evaluator: it must be multi-objective.
    :param penalty: the decrease in ``log(error)`` that one unit of complexity must achieve.
    """
    min_gain = config.min_gain_fraction * penalty
    guide = Guide(evaluator, limits, rng=rng, least_gain=min_gain, config=config)
    mutations = _bind_mutations(guide, config.exploitation_mutation_weights)
    toolbox = GuidedToolbox(guide, mutations, penalty)
    penalties = tuple(penalty * factor for factor in config.selection_penalty_factors)
    toolbox.register("select", selShortest, penalties=penalties, tried=Counter(), rng=rng)
    return toolbox


def additive_toolbox(
    evaluator: LamarckianEvaluator,
    limits: Limits,
    penalty: float,
    rng: Random = GLOBAL_RNG,
    *,
    config: SearchConfig = DEFAULT_CONFIG,
) -> GuidedToolbox:
    """Return a ``memetic_toolbox`` that builds and accepts only readable sums of small terms."""
    config = replace(config, exploitation_mutation_weights=config.additive_mutation_weights)
    toolbox = memetic_toolbox(evaluator, limits, penalty, rng, config=config)
    toolbox.register("feasible", lambda tree: limits(tree) and limits.is_readable(tree))
    return toolbox


def scouting_toolbox(
    evaluator: LamarckianEvaluator,
    limits: Limits,
    penalty: float,
    rng: Random = GLOBAL_RNG,
    *,
    config: SearchConfig = DEFAULT_CONFIG,
) -> GuidedToolbox:
    """Return the toolbox of exploration islands, which finds short expressions on few rows.

    It takes the parameters of ``memetic_toolbox``. Most of its mutations are ``mutGraft``. Its
    ``enumerate``, ``solve``, ``divide`` and ``scan`` give an ``Archipelago``'s first trees.
    With ``search_ratios`` they also start its islands in reduced variables.
    """
    guide = Guide(evaluator, limits, config.exploration_release_pb, rng, config=config)
    grammar = Grammar(guide)
    grafts: dict[Mutation, float] = {
        partial(mutGraft, guide=guide, grammar=grammar, kind=Symbol[name]): weight
        for name, weight in config.graft_weights.items()
        if limits.products or Symbol[name] != Symbol.MULTIPLY
    }
    mutations = _bind_mutations(guide, config.exploration_mutation_weights) | grafts
    toolbox = GuidedToolbox(guide, mutations, penalty)
    toolbox.register("enumerate", genShortForms, guide)
    toolbox.register("solve", genExactSums, guide)
    toolbox.register("divide", genExactRatios, guide)
    toolbox.register("search_ratios", genShortRatios, guide)
    toolbox.register("scan", genScannedForms, guide)
    if penalties := config.exploration_selection_penalties:
        toolbox.register("select", selShortest, penalties=penalties, tried=Counter(), rng=rng)
    else:
        toolbox.register("select", selKnees, tried=Counter(), config=config)
    return toolbox


def _bind_mutations(guide: Guide, weights: Mapping[str, float]) -> dict[Mutation, float]:
    """Return the named mutations that ``guide.limits`` allows, bound to ``guide``."""
    if unknown := sorted(weights.keys() - _MUTATIONS_BY_NAME.keys()):
        raise ValueError(f"unknown mutations {unknown}; choose from {list(_MUTATIONS_BY_NAME)}")
    limits = guide.limits
    is_allowed = {
        "products": limits.products,
        "powers": limits.powers,
        "exp": EXP in limits.pset.primitives,
        "waves": not {SIN, SAWTOOTH}.isdisjoint(limits.pset),
        "breakpoints": not {ABS, HINGE, STEP}.isdisjoint(limits.pset),
    }
    return {
        partial(mutate, guide=guide): weights[name]
        for name, mutate in _MUTATIONS_BY_NAME.items()
        if name in weights and all(is_allowed[each] for each in _REQUIREMENTS[mutate])
    }
