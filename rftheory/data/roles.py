"""Tell whether a column of numbers stands for a row's number, a time or a group."""

import re

import numpy as np
import pandas as pd

from rftheory.core.results import Floats

IDENTIFIER = re.compile(
    r"(?i:unnamed:? \d+|index|idx|row(name)?s?|record|serial|obs|no\.?|nr\.?|#|(.*[_ .])?id"
    r"|(row|record|serial|case|line|order)[_ .]?(no\.?|nr\.?|num|number))|.*[a-z]I[dD]|[A-Z]ID"
)
TIME = re.compile(r"(?i)(.*[_ .])?(date|time|timestamp|year|week|day|t|step|epoch)")
_GROUP = re.compile(
    r"(?i)(subject|patient|participant|person|user|customer|site|store|shop|school|hospital|group"
    r"|batch|session|firm|device)([_ .]?(no|nr|num|number|code))?"
)
_FEWEST_NUMBERED, _TIES_BY_CHANCE, _NEARLY_ALL = 10, 9, 0.95
_FEWEST_IN_A_FILE, _MOST_FILES = 50, 5
_WIDEST_GAP = 20
"""In median gaps. A wider one lies between two blocks of numbers."""


def _is_even(distinct: Floats) -> bool:
    """A measurement thins out towards its ends, and serial numbers do not."""
    gaps = np.diff(distinct)
    shares = np.cumsum(gaps.clip(max=_WIDEST_GAP * np.median(gaps)))
    unevenness = abs(shares / shares[-1] - np.linspace(0, 1, len(distinct))[1:]).max()
    return bool(unevenness < 1.5 / np.sqrt(len(distinct)))


def _follows_gradually(y: pd.Series) -> bool:
    """Whether neighbouring rows have like targets, and not because they were sorted by them."""
    ranks = y.rank().to_numpy() if y.dtype.kind == "f" else pd.factorize(y)[0]
    steps = np.diff(ranks)
    # Sorted targets turn back only where a further file begins.
    if min(np.sum(steps > 0), np.sum(steps < 0)) < min(_MOST_FILES, len(y) / 20):
        return False
    return bool(1 - np.mean(steps**2) / (2 * ranks.var()) > 3 / np.sqrt(len(y)))


def numbers_the_rows(name: str, values: Floats, y: pd.Series) -> bool:
    """Whether these are serial numbers, with or without gaps. They are in the table's order."""
    is_known = ~np.isnan(values) & y.notna().to_numpy()
    values, y = values[is_known], y[is_known]
    if len(values) < 2 or (values % 1 != 0).any():
        return False
    steps, distinct = np.diff(values), np.unique(values)
    is_unique, counts_up = len(distinct) >= _NEARLY_ALL * len(values), np.mean(steps == 1) >= 0.9
    if IDENTIFIER.fullmatch(name):
        return bool(is_unique or counts_up)
    if not is_unique or len(distinct) < _FEWEST_NUMBERED:
        is_stacked = counts_up and len(distinct) >= max(_FEWEST_IN_A_FILE, len(y) / _MOST_FILES)
        return bool(is_stacked) and not _follows_gradually(y)
    # Measurements that lie this close together would have many ties.
    ties = len(values) - len(distinct)
    is_dense = len(values) / np.median(np.diff(distinct)) > _TIES_BY_CHANCE * (1 + ties)
    is_sorted = max(np.mean(steps > 0), np.mean(steps < 0)) >= _NEARLY_ALL
    if is_dense and is_sorted and not TIME.fullmatch(name):
        return True
    # What only looks like a numbering, such as a grid of settings, is kept if it tells of y.
    is_like = is_dense or (is_sorted and _is_even(distinct))
    return is_like and not _follows_gradually(y.iloc[np.argsort(values, kind="stable")])


def may_name_groups(name: str, values: pd.Series) -> bool:
    """For numbers: whether they have a group's name, or come in runs."""
    if IDENTIFIER.fullmatch(name) or _GROUP.fullmatch(name):
        return True
    is_whole = not (values.iloc[:100] % 1 > 0).any() and not TIME.fullmatch(name)
    return is_whole and np.count_nonzero(np.diff(values)) + 1 == values.nunique()
