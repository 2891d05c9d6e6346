"""The model file: a fitted estimator's hyperparameters and attributes, and no code."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from deap_kst.atomic import FilePath
from deap_kst.files.documents import read_document, report_damage, write_document
from deap_kst.files.fronts import decode_front, encode_front
from deap_kst.files.measurements import (
    decode_fidelity,
    decode_statistics,
    encode_fidelity,
    encode_statistics,
)
from deap_kst.files.primitives import PrimitiveTable
from deap_kst.files.schema import ModelDocument, RunRecord, TableLayoutRecord
from deap_kst.files.values import decode_value, encode_value
from deap_kst.preprocessing.encoding.encoder import MAX_FEATURE_COUNT, TableEncoder
from deap_kst.primitives import Primitive
from deap_kst.tables import check_encoding


@dataclass
class SavedModel:
    """A model file's content.

    :ivar attributes: the estimator's fitted attributes by name, such as ``fronts_``.
    :ivar runs: each output's search, left as records because decoding imports the search.
    :ivar primitives: the table to which ``runs`` refer.
    """

    estimator: str
    parameters: dict[str, Any]
    attributes: dict[str, Any]
    runs: list[RunRecord]
    primitives: PrimitiveTable
    omitted_parameters: Iterable[str] = ()


def write_model(path: FilePath, model: SavedModel) -> None:
    """Write the file atomically. A parameter that cannot be stored is listed as omitted."""
    primitives, parameters, omitted = model.primitives, {}, list(model.omitted_parameters)
    for name, value in model.parameters.items():
        try:
            parameters[name] = encode_value(value, primitives)
        except TypeError:
            omitted.append(name)
    fields = _encode_attributes(model.attributes, primitives)
    document = ModelDocument(
        estimator=model.estimator,
        primitives=primitives.to_records(),
        parameters=parameters,
        omitted_parameters=omitted,
        runs=model.runs,
        **fields,
    )
    write_document(path, document)


def read_model(path: FilePath, supplied: Iterable[Primitive] = ()) -> SavedModel:
    """Read and validate the file, or raise ``ModelFileError``.

    :param supplied: primitives to use in place of the file's that have the same name and formula.
    """
    document = read_document(path, ModelDocument)
    with report_damage(path):
        if len(document.runs) not in (0, len(document.fronts)):
            raise ValueError(f"it has {len(document.runs)} runs for {len(document.fronts)} outputs")
        primitives = PrimitiveTable.from_records(document.primitives, supplied)
        return SavedModel(
            document.estimator,
            {name: decode_value(value, primitives) for name, value in document.parameters.items()},
            _decode_attributes(document, primitives),
            document.runs,
            primitives,
            document.omitted_parameters,
        )


def _encode_attributes(attributes: dict[str, Any], primitives: PrimitiveTable) -> dict[str, Any]:
    """Return the fields of ``ModelDocument`` that store fitted attributes."""
    fronts = attributes["fronts_"]
    fields = {
        "feature_count": attributes["n_features_in_"],
        "fronts": [encode_front(front, primitives) for front in fronts],
        "statistics": encode_statistics(attributes.get("tree_statistics_", {}), fronts),
    }
    if (names := attributes.get("feature_names_in_")) is not None:
        fields["feature_names"] = [str(name) for name in names]
    if (encoder := attributes.get("_encoder")) is not None:
        # Labels may be people's names, so the file keeps only those that a formula needs.
        trees = [candidate.tree for front in fronts for candidate in front.candidates]
        encoder = encoder.remove_unused_labels({j for tree in trees for j in tree.features})
        fields |= {"columns": encoder.columns, "feature_count": len(encoder.feature_names)}
        if names is not None:
            fields["feature_names"] = encoder.feature_names
    if (layout := attributes.get("table_layout_")) is not None:
        fields["table_layout"] = TableLayoutRecord(**layout)
    if (classes := attributes.get("classes_")) is not None:
        fields["classes"] = _check_classes(classes.tolist(), len(fronts))
    if (fidelity := attributes.get("fidelity_")) is not None:
        fields["fidelity"] = {k: encode_value(v, primitives) for k, v in fidelity.items()}
    if (front_fidelity := attributes.get("front_fidelity_")) is not None:
        fields["front_fidelity"] = encode_fidelity(front_fidelity)
    return fields


def _decode_attributes(document: ModelDocument, primitives: PrimitiveTable) -> dict[str, Any]:
    """Return the fitted attributes that ``_encode_attributes`` stored."""
    if (feature_count := document.feature_count) > MAX_FEATURE_COUNT:
        raise ValueError(
            f"'feature_count' is {feature_count:,}, and the limit is {MAX_FEATURE_COUNT:,}"
        )
    attributes: dict[str, Any] = {
        "n_features_in_": feature_count,
        "fronts_": [decode_front(front, primitives, feature_count) for front in document.fronts],
    }
    if (names := document.feature_names) is not None:
        if not len(names) == len(set(names)) == feature_count:
            raise ValueError(f"'feature_names' must be {feature_count} distinct strings")
        attributes["feature_names_in_"] = np.array(names, dtype=object)
    if (classes := document.classes) is not None:
        attributes["classes_"] = np.array(_check_classes(classes, len(document.fronts)))
    if document.columns is not None:
        encoder = TableEncoder(document.columns)
        is_named_alike = names in (None, encoder.feature_names)
        if len(encoder.feature_names) != feature_count or not is_named_alike:
            raise ValueError("'columns' do not give the model's features")
        attributes["_encoder"] = None if encoder.is_identity else encoder
        attributes["n_features_in_"] = len(encoder.columns)
        if names is not None:
            attributes["feature_names_in_"] = np.array(encoder.column_names, dtype=object)
    if document.table_layout is not None:
        attributes["table_layout_"] = msgspec.structs.asdict(document.table_layout)
        check_encoding({"columns": [], **attributes["table_layout_"]})
    if (fidelity := document.fidelity) is not None:
        attributes["fidelity_"] = {k: decode_value(v, primitives) for k, v in fidelity.items()}
    if document.front_fidelity:
        attributes["front_fidelity_"] = decode_fidelity(
            document.front_fidelity, attributes["fronts_"]
        )
    if document.statistics:
        attributes["tree_statistics_"] = decode_statistics(
            document.statistics, attributes["fronts_"]
        )
    return attributes


def _check_classes(classes: list[Any], output_count: int) -> list[Any]:
    if not all(isinstance(label, str | int | float) for label in classes):
        raise ValueError("a model file's classes must be strings or numbers")
    if len(classes) != (2 if output_count == 1 else output_count):
        raise ValueError(f"{len(classes)} classes do not match {output_count} outputs")
    return classes
