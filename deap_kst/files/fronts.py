"""Pareto fronts as records."""

import math

from deap_kst.files.documents import check_index
from deap_kst.files.likelihoods import decode_likelihood, encode_likelihood
from deap_kst.files.primitives import PrimitiveTable
from deap_kst.files.schema import DecompositionRecord, FormulaRecord, FrontRecord, NonFiniteValue
from deap_kst.files.trees import decode_tree, encode_tree
from deap_kst.files.uncertainties import (
    decode_named_constants,
    decode_uncertainty,
    encode_finite,
    encode_named_constants,
    encode_uncertainty,
)
from deap_kst.model_selection.front import Candidate, Decomposition, Front


def encode_formula(candidate: Candidate, primitives: PrimitiveTable) -> FormulaRecord:
    held_out_loss = candidate.held_out_loss
    return FormulaRecord(
        loss=float(candidate.loss),
        tree=encode_tree(candidate.tree, primitives),
        decomposition=_encode_decomposition(candidate.decomposition, primitives),
        description_length=encode_finite(candidate.description_length),
        named_constants=encode_named_constants(candidate.named_constants),
        uncertainty=encode_uncertainty(candidate.uncertainty),
        held_out_loss=NonFiniteValue("inf") if held_out_loss == math.inf else held_out_loss,
    )


def decode_formula(
    record: FormulaRecord, primitives: PrimitiveTable, feature_count: int
) -> Candidate:
    length, held_out_loss = record.description_length, record.held_out_loss
    tree = decode_tree(record.tree, primitives, feature_count)
    return Candidate(
        tree=tree,
        loss=record.loss,
        description_length=math.inf if length is None else length,
        decomposition=_decode_decomposition(record.decomposition, primitives, feature_count),
        named_constants=decode_named_constants(record.named_constants, tree),
        uncertainty=decode_uncertainty(record.uncertainty, tree),
        held_out_loss=math.inf if isinstance(held_out_loss, NonFiniteValue) else held_out_loss,
    )


def encode_front(front: Front, primitives: PrimitiveTable) -> FrontRecord:
    return FrontRecord(
        chosen=int(front.chosen),
        formulas=[encode_formula(candidate, primitives) for candidate in front.candidates],
        likelihood=encode_likelihood(front.likelihood),
        outlier_rows=list(front.outlier_rows),
    )


def decode_front(record: FrontRecord, primitives: PrimitiveTable, feature_count: int) -> Front:
    candidates = [decode_formula(formula, primitives, feature_count) for formula in record.formulas]
    return Front(
        candidates,
        chosen=check_index("chosen", record.chosen, len(candidates)),
        likelihood=decode_likelihood(record.likelihood),
        outlier_rows=tuple(record.outlier_rows),
    )


def _encode_decomposition(
    decomposition: Decomposition | None, primitives: PrimitiveTable
) -> DecompositionRecord | None:
    if decomposition is None:
        return None
    parts = {name: encode_tree(tree, primitives) for name, tree in decomposition.parts.items()}
    return DecompositionRecord(decomposition.form, parts, decomposition.is_grouped)


def _decode_decomposition(
    record: DecompositionRecord | None, primitives: PrimitiveTable, feature_count: int
) -> Decomposition | None:
    if record is None:
        return None
    if not all(text.isprintable() for text in (record.form, *record.parts)):
        raise ValueError("'decomposition' has a control character")
    parts = {k: decode_tree(edges, primitives, feature_count) for k, edges in record.parts.items()}
    return Decomposition(record.form, parts, record.is_grouped)
