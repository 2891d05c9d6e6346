"""Binary masks for models with no gradient: a value is kept, or replaced by its origin."""

import numpy as np
import pandas as pd
from scipy import sparse

from vtf.columns import encode_column
from vtf.maskings.base import Masking, find_affected_rows


class ArrayReplacement(Masking):
    """Replaces values in a float array, which may have NaNs."""

    def __init__(self, X: np.ndarray, feature_of: np.ndarray, origin: np.ndarray) -> None:
        self._row_shape, self._feature_of = X.shape[1:], feature_of
        self._values, self._origin = X.reshape(len(X), -1), origin.ravel()
        is_equal = np.isclose(self._values, self._origin, rtol=0, atol=0, equal_nan=True)
        self.affected_rows = find_affected_rows(~is_equal, feature_of)

    def apply(self, masks: np.ndarray, rows: np.ndarray) -> np.ndarray:
        is_kept = masks[:, None, self._feature_of] != 0
        return np.where(is_kept, self._values[rows], self._origin).reshape(-1, *self._row_shape)

    def encode_feature(self, feature: int) -> sparse.csc_array:
        columns = self._values.T[self._feature_of == feature]
        return sparse.hstack([encode_column(pd.Series(column)) for column in columns], "csc")


class TableReplacement(Masking):
    """Replaces values in a DataFrame. `table` is the data followed by one row of origins."""

    def __init__(self, table: pd.DataFrame, feature_of: np.ndarray) -> None:
        self._table, self._feature_of = table, feature_of
        codes = np.column_stack([pd.factorize(column)[0] for _, column in table.items()])
        self.affected_rows = find_affected_rows(codes[:-1] != codes[-1], feature_of)

    def apply(self, masks: np.ndarray, rows: np.ndarray) -> pd.DataFrame:
        # Indexing each column, with −1 for its origin, preserves every dtype and category.
        columns = [
            column.take(np.where(masks[:, [feature]], rows, -1).ravel()).reset_index(drop=True)
            for (_, column), feature in zip(self._table.items(), self._feature_of, strict=True)
        ]
        return pd.concat(columns, axis=1)

    def encode_feature(self, feature: int) -> sparse.csc_array:
        columns = self._table.iloc[:-1, self._feature_of == feature]
        return sparse.hstack([encode_column(column) for _, column in columns.items()], "csc")
