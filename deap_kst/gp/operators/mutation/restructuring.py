"""Mutations that wrap, replace, remove or rewrite subtrees."""

import numpy as np

from deap_kst.gp.candidates.guide import Guide
from deap_kst.primitives.library import CONSTANT, EXP, IDENTITY, POWER
from deap_kst.simplification.substitution import remove_edge, substitute_best, unwrap_edge
from deap_kst.trees import KSTTree
from deap_kst.trees.algebra import normalise_terms
from deap_kst.trees.edges import apply, constant, plain, product_of, sum_of
from deap_kst.trees.program import INPUT, OUTPUT
from deap_kst.trees.rewrites import generate_rewrites
from deap_kst.trees.sites import Site, get_subtree, list_factor_sites


@np.errstate(all="ignore")
def mutWrap(individual: KSTTree, guide: Guide) -> tuple[KSTTree]:
    """Apply a primitive to a subtree, or replace an edge's primitive."""
    tree = guide.loosen(individual)
    edges = tree.program.edges
    index = guide.rng.choice([i for i, edge in enumerate(edges) if edge.primitive is not CONSTANT])
    replaces_primitive = edges[index].primitive is not IDENTITY and guide.rng.random() < 0.6
    inner = Site(INPUT if replaces_primitive else OUTPUT, index)
    terms = guide.term_sampler.draw_wrappers(tree, inner)
    individual.edges = substitute_best(
        tree, Site(OUTPUT, index), terms.compute_values(), terms.build
    )
    return (individual,)


@np.errstate(all="ignore")
def mutReplace(individual: KSTTree, guide: Guide) -> tuple[KSTTree]:
    """Replace a subtree by the screened term with the lowest predicted loss."""
    tree = guide.loosen(individual)
    site = Site(OUTPUT, guide.rng.randrange(1, len(tree.program.edges)))
    terms = guide.term_sampler.draw(tree)
    individual.edges = substitute_best(tree, site, terms.compute_values(), terms.build)
    return (individual,)


@np.errstate(all="ignore")
def mutMultiply(individual: KSTTree, guide: Guide) -> tuple[KSTTree]:
    """Multiply a subtree by the best screened term. Unlike ``mutAddFactor`` it is not neutral."""
    tree = guide.loosen(individual)
    site, factors = guide.rng.choice(list_factor_sites(tree.program)), guide.term_sampler.draw(tree)
    products, subtree = (
        factors.compute_values() * tree.values[site],
        get_subtree(tree.program, site),
    )
    individual.edges = substitute_best(
        tree, site, products, lambda i: product_of(subtree, factors.build(i))
    )
    return (individual,)


@np.errstate(all="ignore")
def mutPrune(individual: KSTTree, guide: Guide) -> tuple[KSTTree]:
    """Remove a random edge, or just its primitive."""
    tree = guide.linearise(individual)
    index = guide.rng.randrange(1, len(tree.program.edges))
    is_nonlinear = tree.program.edges[index].primitive not in (IDENTITY, CONSTANT)
    remove = unwrap_edge if is_nonlinear and guide.rng.random() < 0.5 else remove_edge
    individual.edges = remove(tree, index)
    return (individual,)


def mutRewrite(individual: KSTTree, guide: Guide) -> tuple[KSTTree]:
    """Factor or expand a random node. This keeps the function and changes its mutation sites."""
    program = individual.index()
    options = [
        (i, rewrite) for i, edge in enumerate(program.edges) for rewrite in generate_rewrites(edge)
    ]
    if options:
        index, rewrite = guide.rng.choice(options)
        individual.edges = normalise_terms(program.replace({index: rewrite()}))
    return (individual,)


def mutExponential(individual: KSTTree, guide: Guide) -> tuple[KSTTree]:
    """Replace a high power ``(c + u)**p`` by the exponential that it approximates."""
    tree = guide.linearise(individual)
    for index, edge in enumerate(tree.program.edges):
        if edge.primitive is POWER and abs(edge.params[0]) > guide.config.min_exponential_exponent:
            base = float(tree.values[INPUT, index].mean())
            inner = sum_of(plain(edge.source).scaled(1 / (base or 1)), constant(-1.0))
            exponential = apply(EXP, inner.scaled(edge.params[0]))
            scale = float(np.median(tree.values[OUTPUT, index]))
            individual.edges = normalise_terms(
                tree.program.replace({index: exponential.scaled(scale)})
            )
            break
    return (individual,)
