"""Convert a search's state to and from the records of ``files.schema``."""

import math
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy as np

from deap_kst.estimators.runs import Run, SMPFState
from deap_kst.files import schema
from deap_kst.files.documents import check_index
from deap_kst.files.fronts import decode_formula, encode_formula
from deap_kst.files.likelihoods import decode_likelihood, encode_likelihood
from deap_kst.files.primitives import PrimitiveTable
from deap_kst.files.trees import decode_tree, encode_tree
from deap_kst.gp.individual import Individual
from deap_kst.gp.islands.archipelago import Archipelago
from deap_kst.gp.islands.epoch import Island
from deap_kst.model_selection.front import Candidate
from deap_kst.preprocessing.scaling import AffineScaler
from deap_kst.training.scoring import ScoredTree
from deap_kst.trees import KSTTree


@dataclass
class RunCodec:
    """Converts the runs of one file. Decoding raises ``ValueError`` for an inconsistent record."""

    primitives: PrimitiveTable
    feature_count: int

    def encode_run(self, run: Run) -> schema.RunRecord:
        record = schema.RunRecord(run.seed, run.scoring_fingerprint, run.round_count, run.history)
        record.sampling_trees = [encode_tree(tree, self.primitives) for tree in run.sampling_trees]
        if run.scaler is not None:
            record.scaler = self._encode_scaler(run.scaler)
        if isinstance(run.state, Archipelago):
            record.state = self._encode_archipelago(run.state)
        elif run.state is not None:
            record.state = self._encode_smpf_state(run.state)
        return record

    def decode_run(self, record: schema.RunRecord, state_type: type) -> Run:
        run = Run(
            record.seed,
            scoring_fingerprint=record.scoring_fingerprint,
            round_count=record.round_count,
            history=record.history,
            sampling_trees=[self._decode_tree(tree) for tree in record.sampling_trees],
        )
        if record.scaler is not None:
            run.scaler = self._decode_scaler(record.scaler)
        if isinstance(record.state, schema.IslandSearchRecord):
            run.state = self._decode_archipelago(record.state)
        elif record.state is not None:
            run.state = self._decode_smpf_state(record.state)
        if not isinstance(run.state, state_type | None):
            raise ValueError("its search state is that of another kind of estimator")
        return run

    def _encode_archipelago(self, archipelago: Archipelago) -> schema.IslandSearchRecord:
        islands = archipelago.exploration_islands.items()
        return schema.IslandSearchRecord(
            island_count=int(archipelago.n_islands),
            seed=archipelago.seed,
            exploration_islands=[(i, self._encode_island(island)) for i, island in islands],
            front=self._encode_individuals(archipelago.front),
            round_count=archipelago.rounds,
            evaluation_count=int(archipelago.evaluations),
            relative_error=_encode_minimum(archipelago.relative_error),
            best_description_length=_encode_minimum(archipelago.best_description_length),
            last_improvement_round=archipelago.last_improved_round,
            last_gain=float(archipelago.last_gain),
            is_exact=bool(archipelago.is_exact),
            likelihood=encode_likelihood(archipelago.likelihood),
            readable_front=self._encode_individuals(archipelago.readable_front),
            archive=[self._encode_scored_tree(each) for each in archipelago.archive],
        )

    def _decode_archipelago(self, record: schema.IslandSearchRecord) -> Archipelago:
        archipelago = Archipelago(record.island_count, record.seed)
        islands = {i: self._decode_island(island) for i, island in record.exploration_islands}
        archipelago.exploration_islands = islands
        archipelago.front = self._decode_individuals(record.front)
        archipelago.rounds = record.round_count
        archipelago.evaluations = record.evaluation_count
        archipelago.relative_error = _decode_minimum(record.relative_error)
        archipelago.best_description_length = _decode_minimum(record.best_description_length)
        archipelago.last_improved_round = record.last_improvement_round
        archipelago.last_gain = record.last_gain
        archipelago.is_exact = record.is_exact
        archipelago.likelihood = decode_likelihood(record.likelihood)
        archipelago.readable_front = self._decode_individuals(record.readable_front)
        archipelago.archive = [self._decode_scored_tree(*each) for each in record.archive]
        return archipelago

    def _encode_scored_tree(self, scored: ScoredTree) -> tuple[schema.FormulaRecord, Any]:
        candidate = Candidate(scored.tree, scored.loss, scored.description_length)
        return encode_formula(candidate, self.primitives), encode_likelihood(scored.likelihood)

    def _decode_scored_tree(
        self, formula: schema.FormulaRecord, record: schema.LikelihoodRecord
    ) -> ScoredTree:
        candidate = decode_formula(formula, self.primitives, self.feature_count)
        likelihood = decode_likelihood(record)
        assert likelihood is not None
        return ScoredTree(candidate.tree, likelihood, candidate.loss, candidate.description_length)

    def _encode_island(self, island: Island) -> schema.IslandRecord:
        return schema.IslandRecord(
            seed=island.seed,
            row_count=int(island.n_rows),
            complexity_penalty=float(island.penalty),
            max_complexity=float(island.max_complexity),
            population=self._encode_individuals(island.population),
            best_description_length=_encode_minimum(island.best_description_length),
            stagnation_cost=float(island.stagnation_cost),
            is_exploration=island.is_exploring,
            features=[int(feature) for feature in island.focus],
            likelihood=encode_likelihood(island.likelihood),
        )

    def _decode_island(self, record: schema.IslandRecord) -> Island:
        return Island(
            seed=record.seed,
            n_rows=record.row_count,
            penalty=record.complexity_penalty,
            max_complexity=record.max_complexity,
            population=self._decode_individuals(record.population),
            best_description_length=_decode_minimum(record.best_description_length),
            stagnation_cost=record.stagnation_cost,
            is_exploring=record.is_exploration,
            focus=tuple(check_index("features", j, self.feature_count) for j in record.features),
            likelihood=decode_likelihood(record.likelihood),
        )

    def _encode_smpf_state(self, state: SMPFState) -> schema.SMPFSearchRecord:
        version, words, next_gaussian = state.rng_state
        return schema.SMPFSearchRecord(
            random_state=(version, list(words), next_gaussian),
            population=self._encode_individuals(state.population),
            front=self._encode_individuals(state.front),
        )

    def _decode_smpf_state(self, record: schema.SMPFSearchRecord) -> SMPFState:
        version, words, next_gaussian = record.random_state
        rng = Random(0)
        rng.setstate((version, tuple(words), next_gaussian))  # raises if the state is invalid
        return SMPFState(
            rng_state=rng.getstate(),
            population=self._decode_individuals(record.population),
            front=self._decode_individuals(record.front),
        )

    def _encode_scaler(self, scaler: AffineScaler) -> schema.ScalerRecord:
        return schema.ScalerRecord(
            scaler.shift.tolist(), scaler.scale.tolist(), scaler.y_shift, scaler.y_scale
        )

    def _decode_scaler(self, record: schema.ScalerRecord) -> AffineScaler:
        shift, scale = np.array(record.feature_shifts), np.array(record.feature_scales)
        if not len(shift) == len(scale) == self.feature_count:
            raise ValueError(f"'scaler' needs {self.feature_count} shifts and scales")
        return AffineScaler(shift, scale, record.target_shift, record.target_scale)

    def _decode_tree(self, records: list[schema.EdgeRecord]) -> KSTTree:
        return decode_tree(records, self.primitives, self.feature_count)

    def _encode_individuals(self, trees: list[KSTTree]) -> list[schema.IndividualRecord]:
        records = [schema.IndividualRecord(encode_tree(tree, self.primitives)) for tree in trees]
        for record, tree in zip(records, trees, strict=True):
            if hasattr(tree, "fitness") and tree.fitness.valid:
                error, complexity = tree.fitness.values
                record.fitness = float(error), float(complexity)
        return records

    def _decode_individuals(self, records: list[schema.IndividualRecord]) -> list[KSTTree]:
        return [Individual(self._decode_tree(r.tree), r.fitness or ()) for r in records]


def _encode_minimum(value: float) -> float | None:
    """A running minimum starts at infinity, which JSON lacks."""
    return None if value == math.inf else float(value)


def _decode_minimum(value: float | None) -> float:
    return math.inf if value is None else value
