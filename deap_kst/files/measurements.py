"""What was measured about each formula of the fronts, as records: statistics and fidelity."""

from collections.abc import Iterator
from typing import Any

from deap_kst.files.documents import check_index
from deap_kst.files.schema import FidelityRecord, StatisticsRecord
from deap_kst.model_selection.fidelity import FrontFidelity
from deap_kst.model_selection.front import Front
from deap_kst.trees import KSTTree
from deap_kst.trees.statistics import StatisticsByTree, TreeStatistics
from deap_kst.trees.terms import split_terms

# JSON has no infinity, so the scores of a formula that is undefined on some row are omitted.
_UNDEFINED_SCORES = {"r2": -float("inf"), "rmse": float("inf")}


def encode_statistics(
    statistics: StatisticsByTree, fronts: list[Front]
) -> list[StatisticsRecord | None]:
    """Return a record for each formula of ``fronts``, or none if there are no ``statistics``."""
    if not statistics:
        return []
    by_formula = (statistics.get(tree.edges) for tree in _iterate_trees(fronts))
    return [
        StatisticsRecord(
            feature_ranges=each.feature_ranges,
            output_range=each.output_range,
            output_std=each.output_std,
            variance_fractions=each.variance_fractions,
        )
        if each
        else None
        for each in by_formula
    ]


def decode_statistics(
    records: list[StatisticsRecord | None], fronts: list[Front]
) -> StatisticsByTree:
    trees = list(_iterate_trees(fronts))
    if len(records) != len(trees):
        raise ValueError(f"it has {len(records)} 'statistics' for {len(trees)} formulas")
    pairs = zip(trees, records, strict=True)
    return {tree.edges: _decode_record(record, tree) for tree, record in pairs if record}


def encode_fidelity(fidelity: FrontFidelity) -> list[FidelityRecord]:
    def encode_scores(scores: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in scores.items() if abs(value) < float("inf")}

    return [
        FidelityRecord(chosen=int(chosen), scores=list(map(encode_scores, scores)))
        for chosen, scores in zip(fidelity.chosen, fidelity.scores, strict=True)
    ]


def decode_fidelity(records: list[FidelityRecord], fronts: list[Front]) -> FrontFidelity:
    if [len(record.scores) for record in records] != [len(front.candidates) for front in fronts]:
        raise ValueError("'front_fidelity' must have scores for each formula")
    return FrontFidelity(
        [check_index("chosen", record.chosen, len(record.scores)) for record in records],
        [[_UNDEFINED_SCORES | scores for scores in record.scores] for record in records],
    )


def _decode_record(record: StatisticsRecord, tree: KSTTree) -> TreeStatistics:
    counts = len(record.feature_ranges), len(record.variance_fractions)
    if counts != (len(tree.features), len(split_terms(tree))):
        raise ValueError("'statistics' must have a range per feature and a fraction per term")
    if any(low > high for low, high in (*record.feature_ranges, record.output_range)):
        raise ValueError("a range in 'statistics' has its lower bound above its upper bound")
    return TreeStatistics(
        record.feature_ranges, record.output_range, record.output_std, record.variance_fractions
    )


def _iterate_trees(fronts: list[Front]) -> Iterator[KSTTree]:
    return (candidate.tree for front in fronts for candidate in front.candidates)
