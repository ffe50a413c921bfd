"""Find what a table holds beside its observations: row numbers, and rows of totals."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from rftheory.core.results import Floats

IDENTIFIER = re.compile(r"(?i:unnamed:? \d+|index|rownames?|(.*[_ .])?id)|.*[a-z]Id|.*ID")
_FEWEST_NUMBERED, _TIES_BY_CHANCE = 10, 9
_TOTAL = re.compile(r"\b(sub)?totals?\b|\bsum\b", re.I)
_ONLY_TOTAL = re.compile(r"^\W*(grand )?totals?\W*$", re.I)
_ROUNDING, _MOSTLY = 0.005, 0.8
_STANDS_OUT = 2.2
"""Times the next largest value. In a column that doubles, the last is about the others' sum."""


def numbers_the_rows(name: str, values: Floats) -> bool:
    """Whether these are serial numbers, with or without gaps. They are in the table's order."""
    values = values[~np.isnan(values)]
    if len(values) < 2 or (values % 1 != 0).any():
        return False
    steps, distinct = np.diff(values), np.unique(values)
    if IDENTIFIER.fullmatch(name):
        return len(distinct) >= 0.95 * len(values) or bool(np.mean(steps == 1) >= 0.9)
    if not _FEWEST_NUMBERED <= len(distinct) == len(values):
        return False
    # Measurements that lie this close together would have ties.
    if len(values) / np.median(np.diff(distinct)) > _TIES_BY_CHANCE:
        return True
    # A measurement by which the table is sorted thins out towards its ends. Serial numbers do not.
    unevenness = abs((distinct - distinct[0]) / np.ptp(distinct) - np.linspace(0, 1, len(values)))
    is_sorted = (steps > 0).all() or (steps < 0).all()
    return bool(is_sorted and unevenness.max() < 1.5 / np.sqrt(len(values)))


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
    """Rows that call themselves totals, and add up those above them or all the others."""
    is_labelled = _labelled(frame, _TOTAL)
    rows, found = np.flatnonzero(is_labelled), np.zeros(len(frame), bool)
    for values in numbers.values() if rows.size else ():
        running = np.cumsum(np.where(is_labelled, 0, values))
        is_sum = _is_sum(values[rows], np.diff(running[rows], prepend=0))
        is_sum |= _is_sum(values[rows], running[-1])
        found[rows] |= is_sum & (is_sum.mean() >= _MOSTLY)
    # A table may have lost rows since its last line was added up.
    if rows.tolist() == [len(frame) - 1]:
        found[-1] |= _labelled(frame[-1:], _ONLY_TOTAL)[0]
    return found


def totals(frame: pd.DataFrame, target: str) -> np.ndarray:
    """Whether each row adds up others."""
    numbers = {
        name: np.nan_to_num(column.to_numpy(np.float64, na_value=0), posinf=0, neginf=0)
        for name, column in frame.items()
        if column.dtype.kind in "fiu"
    }
    found, summed = _labelled_totals(frame, numbers), dict[int, list[str]]()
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
