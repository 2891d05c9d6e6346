"""Random three-layer trees (section 3.2.1 of the SMPF paper)."""

from random import Random

from deap_kst.gp.randomness import GLOBAL_RNG
from deap_kst.primitives import Primitive, PrimitiveSet
from deap_kst.trees import SUM, Edge, Node
from deap_kst.trees.edges import WEIGHT


def genKST(
    pset: PrimitiveSet, min_: int, max_: int, connect_pb: float = 0.7, rng: Random = GLOBAL_RNG
) -> list[Edge]:
    """Return the root's edges for a random tree with ``min_`` to ``max_`` middle nodes.

    Each feature is connected to each middle node with probability ``connect_pb``. An unconnected
    feature is then connected to a random node, and an empty node to a random feature.
    """
    if not 1 <= min_ <= max_:
        raise ValueError(f"a tree needs 1 <= min_ <= max_ middle nodes, not {min_} to {max_}")
    features = range(pset.n_features)
    nodes = [
        {feature for feature in features if rng.random() < connect_pb}
        for _ in range(rng.randint(min_, max_))
    ]
    for feature in features:
        if not any(feature in node for node in nodes):
            rng.choice(nodes).add(feature)

    def create_edge(source: int | Node) -> Edge:
        return create_random_edge(rng.choice(pset.primitives), source, rng)

    inputs = [sorted(node) or [rng.choice(features)] for node in nodes]
    return [create_edge(Node(SUM, tuple(map(create_edge, sources)))) for sources in inputs]


def create_random_edge(primitive: Primitive, source: int | Node, rng: Random) -> Edge:
    """Return an edge with random parameters. Its weight is fixed if it has an amplitude."""
    return Edge(primitive, source, 1.0, primitive.draw(rng), WEIGHT * primitive.has_amplitude)
