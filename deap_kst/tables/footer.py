"""Detection of the rows of a table that are not data: totals, other statistics and footnotes."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from deap_kst.tables.cells import format_cell, is_mostly_numeric, is_text, parse_numbers

_HEAD_ROW_COUNT = 200
_TAIL_ROW_COUNT = 12
# The highest accepted probability that a data row equals the sums or means by coincidence.
_SIGNIFICANCE_LEVEL = 1e-3
# Relative. An export rounds the cells after the total was computed from them.
_SUM_TOLERANCE = 1e-3

Statistic = Callable[[np.ndarray], Any]

_SUMS_AND_MEANS: list[Statistic] = [np.sum, np.mean]
_DEVIATIONS: list[Statistic] = [np.std, lambda values: np.std(values, ddof=1)]
_STATISTICS_BY_LABEL: dict[str, list[Statistic]] = {
    "(sub-?)?totals?|sums?|means?|averages?|avg": _SUMS_AND_MEANS,
    "medians?": [np.median],
    r"sd|std|st ?dev|deviation|s\.d|st\. ?dev": _DEVIATIONS,
    "sem?|standard error": [lambda values: np.std(values, ddof=1) / math.sqrt(len(values))],
    "var|variance": [np.var, lambda values: np.var(values, ddof=1)],
    "min|minimum": [np.min],
    "max|maximum": [np.max],
    "count|n": [len],
}
_ALL_STATISTICS = [each for group in _STATISTICS_BY_LABEL.values() for each in group]
# These need no confirmation by the row's numbers, unlike "Max", "SD" or "Total Recall".
_SUMMARY_LABEL = re.compile(r"(grand )?(totals?|sum|mean|average)( ?\(.*\))?:?", re.IGNORECASE)
_SUBTOTAL_LABEL = re.compile(r"\b(sub-?)?totals?\b", re.IGNORECASE)


def has_summary_label(texts: Iterable[str]) -> bool:
    """Return whether a row's first text cell is a label such as Total."""
    return bool(_SUMMARY_LABEL.fullmatch(next(filter(is_text, texts), "")))


def find_data_rows(frame: pd.DataFrame, decimal: str | None) -> np.ndarray:
    """Return a mask of the rows that are neither subtotals nor part of the footer."""
    detector = _SummaryDetector(frame, decimal)
    detector.remove_subtotals()
    # The footer starts at the earliest row that fits, so that its statistics cover the data alone.
    tail = range(max(1, len(frame) - _TAIL_ROW_COUNT), len(frame))
    end = next((i for i in tail if detector.is_footer_start(i)), len(frame))
    while 1 < end < len(frame) and not any(detector.get_texts(end - 1)):
        end -= 1
    detector.is_data[end:] = False
    return detector.is_data


class _SummaryDetector:
    def __init__(self, frame: pd.DataFrame, decimal: str | None) -> None:
        self.frame, self.is_data = frame, np.ones(len(frame), dtype=bool)
        self.get_texts = cache(lambda i: [format_cell(cell) for cell in frame.iloc[i]])
        self.get_values = cache(lambda j: parse_numbers(frame.iloc[:, j], decimal)[0].to_numpy())
        self.head_sums: dict[int, np.ndarray] = {}
        head = frame.iloc[: max(1, min(_HEAD_ROW_COUNT, len(frame) - 1))]
        self.numeric_columns = [
            j
            for j, (_, cells) in enumerate(head.items())
            if cells.dtype.kind in "iuf" or is_mostly_numeric([*map(format_cell, cells)])
        ]

    def remove_subtotals(self) -> None:
        """Remove rows labelled as totals that sum the rows since the last one, or all below."""
        text_columns = (j for j in self.frame if self.frame[j].dtype.kind == "O")
        if (column := next(text_columns, None)) is None:
            return
        cells = self.frame[column]
        labels = [cell for cell in cells.unique() if _SUBTOTAL_LABEL.search(str(cell))]
        if not len(rows := np.flatnonzero(cells.isin(labels))):
            return
        margins = np.zeros(len(rows))  # matching cells less mismatching cells
        for values in map(self.get_values, self.numeric_columns):
            addends = np.nan_to_num(values)
            addends[rows] = 0
            sums = np.add.reduceat(addends[: rows[-1] + 1], np.r_[0, rows[:-1] + 1])
            sums[rows == 0] = addends.sum()
            is_match = np.isclose(sums, values[rows], rtol=_SUM_TOLERANCE, atol=0)
            margins += np.where(is_match, 1, -1) * ~np.isnan(values[rows])
        if rows[0] == 0 and has_summary_label([str(labels[0])]) and (cells == labels[0]).sum() == 1:
            margins[0] = 1
        # If most such rows are not sums, the label is a category and any match is a coincidence.
        if 2 * np.count_nonzero(margins > 0) >= len(rows):
            self.is_data[rows[margins > 0]] = False

    def is_footer_start(self, start: int) -> bool:
        """Return whether row `start` is a summary or a footnote, and no data row follows it."""
        if not (self._is_footnote(start, start) or self._is_summary(start, start)):
            return False
        return all(
            not any(self.get_texts(i)) or self._is_footnote(i, start) or self._is_summary(i, start)
            for i in range(start + 1, len(self.frame))
        )

    def _is_footnote(self, i: int, end: int) -> bool:
        first, *rest = self.get_texts(i)
        # In a column of text, a single cell may be an incomplete data row.
        is_distinct = i > end or 0 in self.numeric_columns
        return bool(rest) and not any(rest) and is_text(first) and is_distinct

    def _is_summary(self, i: int, end: int) -> bool:
        """Return whether row `i` summarises the rows before `end`."""
        texts, rows = self.get_texts(i), slice(end)
        j, label = next(((j, text) for j, text in enumerate(texts) if is_text(text)), (0, ""))
        named = [
            statistic
            for pattern, statistics in _STATISTICS_BY_LABEL.items()
            if re.search(rf"\b({pattern})\b", label, re.IGNORECASE)
            for statistic in statistics
        ]
        if named and not (self.frame.iloc[rows, j] == self.frame.iat[i, j]).any():
            if has_summary_label(texts) or j in self.numeric_columns or i > end:
                return True
            if self._is_majority(self._compute_match_probabilities(i, rows, named)):
                return True
        if i == end and not self._is_near_sums_or_means(i):
            return False
        statistics = _ALL_STATISTICS if i > end else _SUMS_AND_MEANS
        probabilities = self._compute_match_probabilities(i, rows, statistics)
        if not self._is_majority(probabilities):
            return False
        matched = [each for each in probabilities if each is not None]
        log_probability = math.log(math.comb(len(probabilities), len(matched)))
        log_probability += sum(math.log(max(each, 1e-300)) for each in matched)
        return (i > end and bool(label)) or log_probability < math.log(_SIGNIFICANCE_LEVEL)

    def _is_near_sums_or_means(self, i: int) -> bool:
        """A necessary condition for a summary, which takes one pass over the table for all rows."""
        tail_start, margin = max(0, len(self.frame) - _TAIL_ROW_COUNT), 0
        for j in self.numeric_columns:
            if not np.isnan(value := self.get_values(j)[i]):
                if j not in self.head_sums:
                    self.head_sums[j] = self._sum_rows(j, slice(tail_start))
                total, count = self.head_sums[j] + self._sum_rows(j, slice(tail_start, i))
                error = min(abs(total - value), abs(total / max(count, 1) - value))
                margin += (
                    1 if error <= _compute_resolution(value) + _SUM_TOLERANCE * abs(value) else -1
                )
        return margin > 0

    def _sum_rows(self, j: int, rows: slice) -> np.ndarray:
        """Return the sum and the count of a column's numbers in the data rows among `rows`."""
        values = self.get_values(j)[rows]
        is_used = self.is_data[rows] & ~np.isnan(values)
        return np.array([values.sum(where=is_used), np.count_nonzero(is_used)])

    def _compute_match_probabilities(
        self, i: int, rows: slice, statistics: Sequence[Statistic]
    ) -> list[float | None]:
        """Return `_compute_match_probability` for each number in row `i`."""
        probabilities, is_data = [], self.is_data[rows]
        for values in map(self.get_values, self.numeric_columns):
            if not np.isnan(values[i]):
                data = values[rows]
                if not (is_used := is_data & ~np.isnan(data)).all():
                    data = data[is_used]
                is_enough = len(data) >= 2
                probabilities.append(
                    _compute_match_probability(values[i], data, statistics) if is_enough else None
                )
        return probabilities

    @staticmethod
    def _is_majority(probabilities: Sequence[float | None]) -> bool:
        return 2 * sum(each is not None for each in probabilities) > len(probabilities)


def _compute_resolution(value: float) -> float:
    """Return the place value of the last decimal of `value`: 0.01 for 3.25, and 1 for 300."""
    return 10.0 ** min(0, int(Decimal(f"{value:.12g}").as_tuple().exponent))


@np.errstate(all="ignore")
def _compute_match_probability(
    value: float, data: np.ndarray, statistics: Sequence[Statistic]
) -> float | None:
    """Return the probability that a data cell matches a statistic as `value` does, or None.

    `value` matches if it equals the statistic rounded to its own last digit.
    """
    unit = _compute_resolution(value)
    round_off = 1e-11 * abs(value)
    count = len(data)
    error = min(abs(statistic(data) - value) for statistic in statistics)
    sum_tolerance = min(unit * math.sqrt(count), _SUM_TOLERANCE * abs(value))
    if np.mean in statistics and abs(data.mean() - value) <= round_off:
        width = unit / count  # a mean is a multiple of this
    elif error <= unit / 2 + round_off:
        width = unit
    elif np.sum in statistics and abs(data.sum() - value) <= sum_tolerance:
        width = 2 * sum_tolerance
    else:
        return None
    # Student's t is the predictive density of a normal sample; the frequency covers other columns.
    scale = max(data.std() * math.sqrt((count + 1) / max(count - 1, 1)), unit)
    z = (value - data.mean()) / scale
    density = 0.4 / scale * (1 + z**2 / max(count - 1, 1)) ** (-count / 2)
    frequency = np.mean(np.abs(data - value) <= unit / 2)
    return float(min(1.0, max(density * width, frequency)))
