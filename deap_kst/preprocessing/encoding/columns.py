"""The encoding of each kind of column.

These records are stored in model files as they are, so their tags and field names are part of the
file format.
"""

from collections.abc import Sequence
from typing import ClassVar

import msgspec
import numpy as np
import pandas as pd

from deap_kst.preprocessing.encoding.cells import (
    convert_to_datetimes,
    convert_to_floats,
    convert_to_seconds,
    factorize_labels,
)


class Column(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Maps the cells of one column to features."""

    kind: ClassVar[str]
    name: str

    @property
    def feature_names(self) -> list[str]:
        raise NotImplementedError

    def encode(self, cells: pd.Series) -> Sequence[np.ndarray]:
        """Return an array for each feature."""
        raise NotImplementedError

    def find_unseen_rows(self, cells: pd.Series) -> np.ndarray:
        """Return a mask of the rows with a category, or a missing value, that training lacked."""
        return np.isnan(self.encode(cells)[0])

    def describe_features(self, max_category_count: int | None) -> dict[str, str]:
        """Return the definition of each feature that differs from the column."""
        raise NotImplementedError

    def _describe_missing_indicator(self, feature: str | None) -> dict[str, str]:
        return {} if feature is None else {feature: f"1 if {self.name!r} is missing, else 0"}


class NumericColumn(Column, tag="numeric", frozen=True):
    """A feature of the same name. If training had missing cells, ``fill`` replaces them."""

    kind: ClassVar[str] = "numeric"
    fill: float | None = None
    missing_indicator: str | None = None

    def __post_init__(self) -> None:
        if (self.fill is None) != (self.missing_indicator is None):
            raise ValueError("'fill' and 'missing_indicator' must be given together")

    @property
    def feature_names(self) -> list[str]:
        indicator = self.missing_indicator
        return [self._get_value_name(), *([] if indicator is None else [indicator])]

    def read_values(self, cells: pd.Series) -> np.ndarray:
        """Return the cells as floats, with NaN where they are missing."""
        return convert_to_floats(cells)

    def encode(self, cells: pd.Series) -> Sequence[np.ndarray]:
        values = self.read_values(cells)
        if self.fill is None:
            return [values]
        is_missing = np.isnan(values)
        return [np.where(is_missing, self.fill, values), is_missing]

    def describe_features(self, max_category_count: int | None) -> dict[str, str]:
        name, definition = self._get_value_name(), self._describe_value()
        if self.fill is None:
            return {} if name == self.name else {name: definition}
        fill = repr(self.fill) if max_category_count is None else f"{self.fill:.6g}"
        definitions = {name: f"{definition}, or {fill} if it is missing"}
        return definitions | self._describe_missing_indicator(self.missing_indicator)

    def _get_value_name(self) -> str:
        return self.name

    def _describe_value(self) -> str:
        return repr(self.name)


class TimeColumn(NumericColumn, tag="time", kw_only=True, frozen=True):
    """Dates as days since ``origin``, an ISO 8601 time. Without one, durations in seconds."""

    kind: ClassVar[str] = "time"
    feature: str
    origin: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.origin is not None:
            pd.to_datetime(self.origin, format="ISO8601")

    def read_values(self, cells: pd.Series) -> np.ndarray:
        if cells.isna().all():
            return np.full(len(cells), np.nan)
        if self.origin is None:
            return convert_to_seconds(cells)
        times, origin = convert_to_datetimes(cells), pd.Timestamp(self.origin)
        if (times.dt.tz is None) != (origin.tz is None):
            expected = "no time zone" if origin.tz is None else "a time zone"
            raise ValueError(f"column {self.name!r} must have {expected}, as it had in training")
        return ((times - origin) / pd.Timedelta(days=1)).to_numpy()

    def _get_value_name(self) -> str:
        return self.feature

    def _describe_value(self) -> str:
        if self.origin is None:
            return f"{self.name!r} in seconds"
        return f"days from {self.origin} to {self.name!r}"


class CategoricalColumn(Column, frozen=True):
    """A column whose cells are matched, exactly, to the labels in ``categories``."""

    categories: list[str]

    def __post_init__(self) -> None:
        if len(set(self.categories)) < len(self.categories):
            raise ValueError("'categories' must be distinct")

    def find_unseen_rows(self, cells: pd.Series) -> np.ndarray:
        return self._find_codes(cells) < 0

    def _get_labels(self) -> list[str]:
        return self.categories

    def _find_codes(self, cells: pd.Series) -> np.ndarray:
        """Return each cell's index in ``_get_labels``, or -1."""
        codes, labels = factorize_labels(cells)
        return pd.Index(self._get_labels(), dtype=object).get_indexer(labels)[codes]


class IndicatorColumn(CategoricalColumn, tag="indicators", frozen=True):
    """One-hot encoding. ``indicators`` maps each feature's name to the category that it marks."""

    kind: ClassVar[str] = "indicators"
    indicators: dict[str, str]
    missing_indicator: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if "" in self.categories or not set(self.indicators.values()) <= set(self.categories):
            raise ValueError("'indicators' must refer to non-empty 'categories'")

    @property
    def feature_names(self) -> list[str]:
        indicator = self.missing_indicator
        return [*self.indicators, *([] if indicator is None else [indicator])]

    def encode(self, cells: pd.Series) -> Sequence[np.ndarray]:
        codes, labels = self._find_codes(cells), self._get_labels()
        marked = [*self.indicators.values(), *labels[len(self.categories) :]]
        return [np.where(codes < 0, np.nan, codes == labels.index(label)) for label in marked]

    def describe_features(self, max_category_count: int | None) -> dict[str, str]:
        definitions = {
            feature: f"1 if {self.name!r} is {category!r}, else 0"
            for feature, category in self.indicators.items()
        }
        return definitions | self._describe_missing_indicator(self.missing_indicator)

    def _get_labels(self) -> list[str]:
        return self.categories if self.missing_indicator is None else [*self.categories, ""]


class EffectColumn(CategoricalColumn, tag="effects", frozen=True):
    """Target encoding. ``effects`` maps each feature's name to its value for each category.

    The category "" stands for missing cells. An unseen category has the prior mean, 0.
    """

    kind: ClassVar[str] = "effects"
    effects: dict[str, list[float]]

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(len(values) != len(self.categories) for values in self.effects.values()):
            raise ValueError("'effects' must have a value for each of the 'categories'")

    @property
    def feature_names(self) -> list[str]:
        return list(self.effects)

    def encode(self, cells: pd.Series) -> Sequence[np.ndarray]:
        codes = self._find_codes(cells)
        return [np.append(values, 0.0)[codes] for values in self.effects.values()]

    def describe_features(self, max_category_count: int | None) -> dict[str, str]:
        definitions = {}
        for feature, values in self.effects.items():
            if max_category_count is None:
                table = f"{dict(zip(self.categories, values, strict=True))!r}, and 0 for others"
            else:
                largest = np.argsort(-np.abs(values), kind="stable")[:max_category_count]
                entries = [f"{self.categories[i]!r}: {values[i]:.4g}" for i in largest]
                table = ", ".join([*entries, f"{len(values):,} values in all"])
            definitions[feature] = f"the effect of each category of {self.name!r}: {table}"
        return definitions


class IgnoredColumn(Column, tag="ignored", frozen=True):
    """A column that is not read. ``features`` are constant 0, and keep later features' indices."""

    kind: ClassVar[str] = "ignored"
    features: list[str] = []

    @property
    def feature_names(self) -> list[str]:
        return self.features

    def encode(self, cells: pd.Series) -> Sequence[np.ndarray]:
        return [np.zeros(len(cells))] * len(self.features)

    def find_unseen_rows(self, cells: pd.Series) -> np.ndarray:
        return np.zeros(len(cells), dtype=bool)

    def describe_features(self, max_category_count: int | None) -> dict[str, str]:
        return dict.fromkeys(self.features, "unused")


AnyColumn = NumericColumn | TimeColumn | IndicatorColumn | EffectColumn | IgnoredColumn
