"""Kinks and steps, at the threshold that lowers the loss most."""

import math

from deap_kst.gp.candidates.guide import Guide
from deap_kst.gp.candidates.power_laws import Operand
from deap_kst.gp.candidates.scans import Proposal, ScanProblem, build_affine
from deap_kst.primitives import Primitive
from deap_kst.primitives.library import ABS, CONSTANT, HINGE, STEP
from deap_kst.trees import SUM, KSTTree
from deap_kst.trees.algebra import get_operands
from deap_kst.trees.edges import apply


def propose_step(problem: ScanProblem, argument: Operand, guide: Guide) -> Proposal | None:
    """Return the best ``step(argument - t)``, or None unless it beats a smooth function."""
    (threshold,), (gain,) = problem.scan_thresholds(argument.values[None])
    length = problem.compute_length(gain) + guide.config.prior.get_function_cost(STEP)
    length += math.log(len(problem.target)) + argument.cost
    if not problem.beats_polynomial(length, argument.values):
        return None
    return Proposal(problem.build_edge(_apply(STEP, argument, 1.0, threshold)), length)


def propose_kink(problem: ScanProblem, argument: Operand, guide: Guide) -> Proposal | None:
    """Return the best kink at ``argument == t``, or None unless it beats a smooth function.

    Each summand of ``argument`` also gets a linear term, so the minimum ``a - hinge(a - b)`` is
    among the results. Of ``abs`` and the two directions of ``hinge``, the one that needs those
    terms least is chosen.
    """
    summands = [
        Operand(edge, KSTTree([edge]).predict(guide.data.X))
        for edge in get_operands(argument.edge, SUM)
        if edge.primitive is not CONSTANT
    ]
    problem = problem.with_inner_terms(summands)
    (threshold,), (gain,) = problem.scan_thresholds(argument.values[None], is_hinge=True)
    length = problem.compute_length(gain) + argument.cost
    length += guide.config.prior.get_function_cost(HINGE)
    if not problem.beats_polynomial(length, argument.values):
        return None

    def measure_linear_terms(part: Operand) -> float:
        return sum(abs(c) ** 0.5 for c in problem.solve(part.values)[-1 - len(summands) : -1])

    forms = (HINGE, 1.0), (HINGE, -1.0), (ABS, 1.0)
    parts = [_apply(p, argument, sign, threshold) for p, sign in forms if p in guide.limits.pset]
    return Proposal(problem.build_edge(min(parts, key=measure_linear_terms)), length)


def _apply(primitive: Primitive, argument: Operand, sign: float, threshold: float) -> Operand:
    shifted = build_affine(argument, sign, -sign * threshold)
    return Operand(apply(primitive, shifted.edge), primitive.numpy_function(shifted.values))
