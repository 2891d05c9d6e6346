"""Write a fit's state between two rounds, and resume from it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from deap_kst.atomic import FilePath
from deap_kst.estimators import version_1
from deap_kst.estimators.fingerprints import find_differences
from deap_kst.estimators.run_codec import RunCodec
from deap_kst.estimators.runs import Run
from deap_kst.files.documents import ModelFileError, read_document, report_damage, write_document
from deap_kst.files.fronts import decode_front, encode_front
from deap_kst.files.primitives import PrimitiveTable
from deap_kst.files.schema import CheckpointDocument, FitRecord, Version1FitRecord
from deap_kst.model_selection.front import Front
from deap_kst.primitives import PrimitiveSet


@dataclass
class FitState:
    """A fit between two rounds.

    :ivar runs: each output's search.
    :ivar fronts: those of the outputs that are finished.
    :ivar elapsed_seconds: how much of ``max_time`` is used.
    """

    runs: list[Run]
    fronts: list[Front] = field(default_factory=list)
    elapsed_seconds: float = 0.0


def write_checkpoint(path: FilePath, state: FitState, fit: FitRecord, feature_count: int) -> None:
    """Replace the checkpoint at ``path`` atomically."""
    primitives = PrimitiveTable()
    runs = [RunCodec(primitives, feature_count).encode_run(run) for run in state.runs]
    fronts = [encode_front(front, primitives) for front in state.fronts]
    document = CheckpointDocument(fit, primitives.to_records(), state.elapsed_seconds, fronts, runs)
    write_document(path, document)


def read_checkpoint(
    estimator: Any, fit: FitRecord, data: tuple[np.ndarray, ...], pset: PrimitiveSet
) -> FitState:
    """Return the state in ``estimator.checkpoint``. It must belong to ``fit``.

    :param data: the features, the targets with one column an output, and the weights.
    """
    path, (X, Y, _) = estimator.checkpoint, data
    document = read_document(path, CheckpointDocument)
    if isinstance(document.fit, Version1FitRecord):
        digests = version_1.generate_fit_digests(estimator, data, estimator._is_warm)
        differences = "" if document.fit.digest in digests else "data or settings"
    else:
        names = find_differences(document.fit, fit)
        differences = f"data or settings ({', '.join(names)})" if names else ""
    if differences:
        raise ModelFileError(
            f"{path} is the checkpoint of a fit with other {differences}. "
            "Delete it, or choose another path."
        )
    with report_damage(path):
        if not len(document.fronts) <= len(document.runs) == Y.shape[1]:
            raise ValueError(f"it has {len(document.runs)} runs for {Y.shape[1]} outputs")
        primitives = PrimitiveTable.from_records(document.primitives, pset)
        codec = RunCodec(primitives, pset.n_features)
        runs = [codec.decode_run(record, estimator._state_type) for record in document.runs]
        fronts = [decode_front(front, primitives, pset.n_features) for front in document.fronts]
    for run, y in zip(runs, Y.T, strict=True):
        if run.state is not None and run.scaler is None:
            target = None if is_classifier(estimator) else y
            run.scaler = version_1.rebuild_scaler(X, target, run.seed)
    return FitState(runs, fronts, document.elapsed_seconds)
