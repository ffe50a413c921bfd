"""Find the rows of a table that add up others."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from rftheory.core.results import Floats

_TOTAL = re.compile(r"\b(sub)?totals?\b|\bsum\b", re.I)
_ONLY_TOTAL = re.compile(r"^\W*(grand )?totals?\W*$", re.I)
_ROUNDING, _MOSTLY, _LONGEST_BLOCK = 0.005, 0.8, 5000
_STANDS_OUT = 2.2
"""Times the next largest value. In a column that doubles, the last is about the others' sum."""


def _numbers(frame: pd.DataFrame) -> Iterator[tuple[str, Floats]]:
    """The columns are not yet read, since a total's label may stand among numbers or dates."""
    for name, column in frame.items():
        if column.dtype.kind == "O":
            for rows in (column.iloc[:100], column):
                column = pd.to_numeric(rows.astype(str).str.replace(",", "."), errors="coerce")
                if column.isna().all():
                    break
        if column.dtype.kind in "fiu" and len(column) == len(frame):
            values = column.to_numpy(np.float64, na_value=np.nan)
            is_finite = np.isfinite(values)
            yield name, values if is_finite.all() else np.where(is_finite, values, 0)


def _is_sum(value: Floats, parts: Floats) -> np.ndarray:
    return (value != 0) & (abs(value - parts) <= _ROUNDING * abs(value))


def _labelled(frame: pd.DataFrame, label: re.Pattern[str]) -> np.ndarray:
    found = np.zeros(len(frame), bool)
    for _, column in frame.items():
        if column.dtype.kind == "O":
            texts = column.astype("string")
            found |= texts.isin(list(filter(label.search, texts.dropna().unique()))).to_numpy()
    return found


def _labelled_totals(frame: pd.DataFrame, numbers: Mapping[str, Floats]) -> np.ndarray:
    """Rows that call themselves totals, and add up those above, those below or all the others."""
    is_labelled = _labelled(frame, _TOTAL)
    rows, found = np.flatnonzero(is_labelled), np.zeros(len(frame), bool)
    for values in numbers.values() if rows.size else ():
        running = np.cumsum(np.where(is_labelled, 0, values))
        blocks = np.diff(running[rows], prepend=0, append=running[-1])
        is_sum = _is_sum(values[rows], running[-1])
        is_sum |= _is_sum(values[rows], blocks[:-1]) | _is_sum(values[rows], blocks[1:])
        found[rows] |= is_sum & (is_sum.mean() >= _MOSTLY)
    # A table may have lost rows or cells since it was added up.
    if rows.tolist() in ([0], [len(frame) - 1]):
        found[rows] |= _labelled(frame.iloc[rows], _ONLY_TOTAL)
    return found


def _subtotals(columns: list[Floats]) -> list[int]:
    """Rows with no such label that add up, in turn, all the rows since the one before."""
    found, start, rows = [], 0, len(columns[0])
    while start < rows:
        block = np.array([values[start : start + _LONGEST_BLOCK] for values in columns])
        is_sum = _is_sum(block[:, 1:], np.cumsum(block, axis=1)[:, :-1])
        is_sum &= abs(block[:, 1:]) > _STANDS_OUT * np.maximum.accumulate(abs(block), 1)[:, :-1]
        if not (ends := np.flatnonzero(is_sum.sum(axis=0) >= max(2, len(columns) / 2))).size:
            break
        found.append(start + 1 + int(ends[0]))
        start = found[-1] + 1
    return found if len(found) > 1 and 2 * start > rows else []


def rows_of_totals(frame: pd.DataFrame, target: str) -> np.ndarray:
    numbers, summed = dict(_numbers(frame)), dict[int, list[str]]()
    found = _labelled_totals(frame, numbers)
    if numbers and not found.any():
        found[_subtotals(list(numbers.values()))] = True
        found[::-1][_subtotals([values[::-1] for values in numbers.values()])] = True
    for name, values in numbers.items():
        values = np.where(found, 0, values) if found.any() else values
        row = int(abs(values).argmax())
        is_sum = _is_sum(values[row], values.sum() - values[row])
        if is_sum and abs(values[row]) > _STANDS_OUT * abs(np.delete(values, row)).max():
            summed.setdefault(row, []).append(name)
    for row, names in summed.items():
        is_at_an_end = row in (0, len(frame) - 1)
        found[row] |= len(names) > 1 or (
            is_at_an_end and (target in names or frame.iloc[row].isna().any())
        )
    return found
