"""The individual class of the built-in searches."""

from collections.abc import Iterable

from deap import base

from deap_kst.trees import Edge, KSTTree


class ErrorAndComplexity(base.Fitness):
    """The fitness that ``eaMemetic`` expects."""

    weights = (-1.0, -1.0)

    # DEAP's own getter divides by the weights in a generic loop, and selection calls it often.
    @base.Fitness.values.getter
    def values(self) -> tuple[float, ...]:
        weighted = self.wvalues
        return (-weighted[0], -weighted[1]) if weighted else ()


class Individual(KSTTree):
    """A tree with the fitness ``(error, complexity)``. It needs no ``creator.create`` call.

    :ivar origin: in an island search, the name of the operator that produced it.
    """

    origin: str | None = None

    def __init__(self, edges: Iterable[Edge] | KSTTree, fitness: Iterable[float] = ()) -> None:
        super().__init__(edges)
        self.fitness = ErrorAndComplexity(tuple(fitness))
