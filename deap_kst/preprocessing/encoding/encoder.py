"""The fitted map from a table's columns to a formula's features."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Self

import msgspec
import numpy as np
import pandas as pd

from deap_kst.preprocessing.encoding.columns import (
    AnyColumn,
    CategoricalColumn,
    IgnoredColumn,
    NumericColumn,
)
from deap_kst.text.names import make_unique_name

MAX_FEATURE_COUNT = 10_000


@dataclass(frozen=True)
class TableEncoder:
    """Maps a table's columns to numeric features. Each column gives consecutive features.

    :ivar columns: a record for each column, with its ``name``, ``kind`` and ``feature_names``.
    """

    columns: Sequence[AnyColumn]

    def __post_init__(self) -> None:
        if (feature_count := len(self.feature_names)) > MAX_FEATURE_COUNT:
            raise ValueError(
                f"the columns encode to {feature_count:,} features, "
                f"and the limit is {MAX_FEATURE_COUNT:,}"
            )
        if any(len(set(names)) < len(names) for names in (self.column_names, self.feature_names)):
            raise ValueError("the names of columns, and of features, must be distinct")

    @classmethod
    def from_names(cls, names: Iterable[str]) -> Self:
        """Return the encoder whose features are the columns themselves."""
        return cls([NumericColumn(name) for name in names])

    @classmethod
    def from_records(cls, records: Any) -> Self:
        """Return the encoder that ``to_records`` described, or raise ``ValueError``."""
        return cls(msgspec.convert(records, list[AnyColumn]))

    def to_records(self) -> list[dict[str, Any]]:
        """Return the columns in a JSON-serialisable form."""
        return msgspec.to_builtins(list(self.columns))

    @cached_property
    def column_names(self) -> list[str]:
        """The names of the table's columns."""
        return [column.name for column in self.columns]

    @cached_property
    def feature_names(self) -> list[str]:
        """The names of the formula's features."""
        return [name for column in self.columns for name in column.feature_names]

    @cached_property
    def feature_groups(self) -> list[range]:
        """The indices of each column's features."""
        ends = accumulate((len(column.feature_names) for column in self.columns), initial=0)
        return [range(start, end) for start, end in pairwise(ends)]

    @cached_property
    def is_identity(self) -> bool:
        """Whether the features are the columns, unchanged."""
        return all(column == NumericColumn(column.name) for column in self.columns)

    @cached_property
    def _column_by_feature(self) -> list[int]:
        return [index for index, group in enumerate(self.feature_groups) for _ in group]

    def get_column_indices(self, feature_indices: Iterable[int]) -> list[int]:
        """Return the sorted indices of the columns from which some features are computed."""
        return list(self.group_features(feature_indices))

    def group_features(self, feature_indices: Iterable[int]) -> dict[int, list[int]]:
        """Return some features by the index of their column, in order."""
        groups: dict[int, list[int]] = {}
        for index in sorted(set(feature_indices)):
            groups.setdefault(self._column_by_feature[index], []).append(index)
        return groups

    def transform(self, frame: pd.DataFrame) -> np.ndarray:
        """Return the features of a frame whose columns are in training order.

        They are NaN for a missing value or an indicator's category that training lacked.
        """
        features = np.empty((len(frame), len(self.feature_names)), order="F")
        for (_, cells), column, group in zip(
            frame.items(), self.columns, self.feature_groups, strict=True
        ):
            for index, values in zip(group, column.encode(cells), strict=True):
                features[:, index] = values
        return features

    def describe_features(
        self, indices: Iterable[int] | None = None, max_category_count: int | None = None
    ) -> dict[str, str]:
        """Return the definition of each feature that is not simply a column, by name.

        :param indices: the features to describe; by default all.
        :param max_category_count: if given, numbers are rounded, and effects cut to so many.
        """
        indices = range(len(self.feature_names)) if indices is None else list(indices)
        names = {self.feature_names[index] for index in indices}
        return {
            name: definition
            for j in self.get_column_indices(indices)
            for name, definition in self.columns[j].describe_features(max_category_count).items()
            if name in names
        }

    def remove_unused_labels(self, used_features: Collection[int]) -> Self:
        """Return a copy without the category labels of columns that give no ``used_features``."""
        used_columns = set(self.get_column_indices(used_features))
        taken, columns = {*self.column_names, *self.feature_names}, list(self.columns)
        for j, column in enumerate(columns):
            if isinstance(column, CategoricalColumn) and j not in used_columns:
                names = []
                for number in range(1, len(column.feature_names) + 1):
                    names.append(make_unique_name(f"{column.name}_unused_{number}", taken))
                    taken.add(names[-1])
                columns[j] = IgnoredColumn(column.name, names)
        return type(self)(columns)

    def matches_features(self, names: Sequence[Any]) -> bool:
        """Return whether ``names`` are the features. Those of ignored columns may have any name."""
        return len(names) == len(self.feature_names) and all(
            column.kind == "ignored"
            or list(names[group.start : group.stop]) == column.feature_names
            for column, group in zip(self.columns, self.feature_groups, strict=True)
        )
