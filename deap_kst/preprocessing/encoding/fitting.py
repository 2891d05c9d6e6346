"""Fitting of a ``TableEncoder`` to training data."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from msgspec.structs import replace

from deap_kst.preprocessing.encoding.cells import factorize_labels
from deap_kst.preprocessing.encoding.columns import (
    AnyColumn,
    EffectColumn,
    IgnoredColumn,
    NumericColumn,
)
from deap_kst.preprocessing.encoding.effects import estimate_effects
from deap_kst.preprocessing.encoding.encoder import TableEncoder
from deap_kst.preprocessing.encoding.inference import MAX_INDICATOR_COUNT, infer_column
from deap_kst.text.names import make_unique_name


def fit_encoder(
    frame: pd.DataFrame,
    names: Sequence[str],
    Y: np.ndarray,
    weights: np.ndarray,
    previous: TableEncoder | None = None,
) -> tuple[TableEncoder, np.ndarray]:
    """Return an encoder for the columns of ``frame``, and the features to train on.

    Effects in those features are cross-fitted, so a search cannot fit the target through them.

    :param names: the columns' names.
    :param Y: the targets, of shape (rows, outputs).
    :param weights: the rows' weights, all positive.
    :param previous: an encoder whose features must keep their indices, for a warm start.
    """
    columns = _infer_columns(frame, names, Y.shape[1], previous)
    encoder = TableEncoder(columns)
    X = encoder.transform(frame)
    if previous is not None and np.isnan(X).any():
        (j, *_) = encoder.get_column_indices(np.flatnonzero(np.isnan(X).any(axis=0)))
        raise _build_warm_start_error(names[j])

    indices = [j for j, column in enumerate(columns) if column.kind == "effects"]
    if not indices:
        return encoder, X
    codes = [factorize_labels(frame.iloc[:, j])[0] for j in indices]
    by_output = [estimate_effects(codes, X, y, weights) for y in Y.T]
    for j, results in zip(indices, zip(*by_output, strict=True), strict=True):
        X[:, encoder.feature_groups[j]] = np.column_stack([each.by_row for each in results])
        tables = [each.by_category.tolist() for each in results]
        effects = dict(zip(columns[j].feature_names, tables, strict=True))
        columns[j] = replace(columns[j], effects=effects)
    return TableEncoder(columns), X


def find_representative_rows(frame: pd.DataFrame, order: np.ndarray) -> np.ndarray:
    """Return the rows, earliest in ``order``, on which to fit an encoder for all the others.

    They hold each indicator's category, and a missing and a present cell of an incomplete column.
    """
    rows: list[int] = []
    for _, cells in frame.items():
        if cells.dtype.kind in "biuf" and not cells.hasnans:
            continue
        cells = cells.iloc[order]
        if cells.dtype.kind not in "biuf":
            column = infer_column(str(cells.name), cells, 1, str)
            if not isinstance(column, NumericColumn):
                first_rows = np.unique(factorize_labels(cells)[0], return_index=True)[1]
                # With these, a column of many categories still has too many for indicators.
                rows += sorted(first_rows)[: MAX_INDICATOR_COUNT + 2]
                continue
            cells = pd.Series(column.read_values(cells))
        if (is_missing := cells.isna().to_numpy()).any():
            rows += [is_missing.argmax(), is_missing.argmin()]
    return order[np.unique(np.array(rows, dtype=int))]


def _infer_columns(
    frame: pd.DataFrame, names: Sequence[str], output_count: int, previous: TableEncoder | None
) -> list[AnyColumn]:
    # Effects depend on the target, and a saved model lacks the labels of its unused columns.
    kept = {
        j: column
        for j, column in enumerate(previous.columns if previous else ())
        if not (isinstance(column, EffectColumn | IgnoredColumn) and column.feature_names)
    }
    taken = {*names, *(name for column in kept.values() for name in column.feature_names)}

    def allocate_name(name: str) -> str:
        taken.add(name := make_unique_name(name, taken))
        return name

    columns = []
    for j, (name, (_, cells)) in enumerate(zip(names, frame.items(), strict=True)):
        column = kept.get(j) or infer_column(name, cells, output_count, allocate_name)
        if previous is not None:
            old = previous.columns[j]
            is_resized = len(column.feature_names) != len(old.feature_names)
            if is_resized or old.kind not in (column.kind, "ignored"):
                raise _build_warm_start_error(name)
        columns.append(column)
    return columns


def _build_warm_start_error(column_name: str) -> ValueError:
    return ValueError(
        f"warm_start cannot change the features, but column {column_name!r} has other categories "
        "or missing values than in the previous fit: fit with warm_start=False"
    )
