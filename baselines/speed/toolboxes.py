"""Two hand-composed toolboxes for ``eaSimple``: KST trees, and ``deap.gp``'s standard setup."""

import random
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from deap import algorithms, base, gp, tools

import deap_kst as kst


class _Error(base.Fitness):
    weights = (-1.0,)


class _KSTIndividual(kst.KSTTree):
    def __init__(self, edges: Any) -> None:
        super().__init__(edges)
        self.fitness = _Error()


class _GPIndividual(gp.PrimitiveTree):
    def __init__(self, nodes: Any) -> None:
        super().__init__(nodes)
        self.fitness = _Error()


class EvolutionSetup(NamedTuple):
    """A toolbox that also has ``individual`` and ``predict``, and its loop's settings."""

    toolbox: base.Toolbox
    population: int
    cxpb: float
    mutpb: float

    @np.errstate(all="ignore")
    def evolve(self, generations: int, seed: int = 0) -> None:
        random.seed(seed)
        population = [self.toolbox.individual() for _ in range(self.population)]
        settings = self.cxpb, self.mutpb, generations
        algorithms.eaSimple(population, self.toolbox, *settings, verbose=False)


def build_kst_setup(X: np.ndarray, y: np.ndarray) -> EvolutionSetup:
    """Return the paper's trees and operators, trained by the evaluator with its defaults."""
    pset, toolbox = kst.paper_primitives(X.shape[1]), base.Toolbox()
    toolbox.register("individual", lambda: _KSTIndividual(kst.genKST(pset, 1, 3)))
    toolbox.register("predict", kst.KSTTree.predict)
    toolbox.register("evaluate", kst.LamarckianEvaluator(X, y))
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("mate", kst.cxNode)
    toolbox.register("mutate", kst.mutEdge, pset=pset)
    return EvolutionSetup(toolbox, population=20, cxpb=0.5, mutpb=0.5)


def build_standard_setup(X: np.ndarray, y: np.ndarray) -> EvolutionSetup:
    """Return expression trees with random constants, evaluated on whole columns at once."""
    pset = gp.PrimitiveSet("formula", X.shape[1])
    functions: dict[int, list[Callable[..., Any]]] = {
        2: [np.add, np.subtract, np.multiply, _divide],
        1: [np.negative, np.sin, np.cos, np.exp],
    }
    for arity in functions:
        for function in functions[arity]:
            pset.addPrimitive(function, arity)
    pset.addEphemeralConstant("constant", partial(random.uniform, -3, 3))

    def evaluate(tree: gp.PrimitiveTree) -> tuple[float]:
        return (float(np.fmin(np.mean((toolbox.predict(tree, X) - y) ** 2), np.inf)),)

    toolbox = build_gp_toolbox(pset, tournament_size=5)
    toolbox.register("predict", lambda tree, X: gp.compile(tree, pset)(*X.T) + np.zeros(len(X)))
    toolbox.register("evaluate", evaluate)
    return EvolutionSetup(toolbox, population=300, cxpb=0.8, mutpb=0.2)


def build_gp_toolbox(pset: gp.PrimitiveSet, tournament_size: int) -> base.Toolbox:
    """Return the usual operators for expression trees, with a height limit of 8."""
    toolbox = base.Toolbox()
    toolbox.register("individual", lambda: _GPIndividual(gp.genHalfAndHalf(pset, 1, 4)))
    toolbox.register("select", tools.selTournament, tournsize=tournament_size)
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register("mutate", gp.mutUniform, expr=partial(gp.genFull, min_=0, max_=2), pset=pset)
    for name in "mate", "mutate":
        toolbox.decorate(name, gp.staticLimit(attrgetter("height"), 8))
    return toolbox


def _divide(left: Any, right: Any) -> np.ndarray:
    return np.where(np.abs(right) > 1e-9, np.divide(left, right), 1.0)
