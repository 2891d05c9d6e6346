"""Parquet files, whose names and types come from the schema."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from deap_kst.tables.cells import infer_decimal_mark
from deap_kst.tables.layout import HEAD_ROW_COUNT, Layout, build_table
from deap_kst.tables.table import Table, check_shape


def read_parquet(path: Path, decimal: str | None) -> Table:
    with pq.ParquetFile(path) as file:
        check_shape(file.metadata.num_rows, file.metadata.num_columns)
        stored = file.read()
    # pandas stores a frame's index after its columns, where it would be taken for the target.
    metadata = stored.schema.pandas_metadata or {}
    index = metadata.get("index_columns", [])
    names = stored.column_names
    order = sorted(range(len(names)), key=lambda j: names[j] not in index)
    order = [j for j in order if not names[j].startswith("__index_level_")]
    frame = pd.DataFrame({i: _convert_column(stored[j]) for i, j in enumerate(order)}, copy=False)
    # Parquet itself keeps the categorical type of text only, not of integer codes.
    types = {each["field_name"]: each["pandas_type"] for each in metadata.get("columns", [])}
    for i, j in enumerate(order):
        if types.get(names[j]) == "categorical":
            frame[i] = frame[i].astype("category")
    head_cells = frame.select_dtypes(exclude="number").head(HEAD_ROW_COUNT).to_numpy().flat
    decimal = decimal or infer_decimal_mark(
        (cell for cell in head_cells if isinstance(cell, str)), "."
    )
    return build_table(frame, Layout([names[j] for j in order], 0, []), decimal)


def _convert_column(column: pa.ChunkedArray) -> pd.Series:
    series = column.to_pandas()
    return series.map(str) if pa.types.is_nested(column.type) else series
