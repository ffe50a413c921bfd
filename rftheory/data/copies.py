"""Find rows that are copies of another, and tell them from those that repeat by chance."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy  # Its parts load on first use, which shortens every start.

from rftheory.core.spelling import argument
from rftheory.data import near_copies

_FEW_KINDS, _MANY_TIMES, _NEIGHBOURS, _FEWEST_EVEN = 50, 5, 5, 10
_UNLIKELY = 0.2
"""A row is a suspect if fewer than this many others would equal it by chance."""
_NEVER_SEEN = 0.02
"""The least that a value counts for among the other rows when none of them has it."""
_MOST_COUNTED, _NEARLY_ALL, _LOOKED_BACK = 3, 0.9, 4
_REDUNDANT = 1.25
"""Columns say the same thing if together they have at most so many times the values of one."""
_ALLOWANCE, _LEVEL = 2, 1e-3
"""Columns depend on each other in ways that we miss, so chance is credited with twice as much."""


def _codes(values: np.ndarray) -> np.ndarray:
    return pd.factorize(values, use_na_sentinel=False)[0]


def _joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return _codes(first * (second.max() + 1) + second)


def _first_equal(columns: Sequence[np.ndarray]) -> np.ndarray:
    """For each row, the first row that equals it in every column."""
    first = np.arange(len(columns[0]))
    rows, kinds = first.copy(), np.zeros_like(first)
    for column in columns:
        kinds = _joined(kinds, _codes(column[rows]))
        is_repeated = np.bincount(kinds)[kinds] > 1
        rows, kinds = rows[is_repeated], kinds[is_repeated]
        if not rows.size:
            return first
    _, earliest, kinds = np.unique(kinds, return_index=True, return_inverse=True)
    first[rows] = rows[earliest][kinds]
    return first


def first_alike(columns: Sequence[np.ndarray]) -> np.ndarray:
    """For each row, the first row that equals it in every column, but for the last digits."""
    distinct, kinds = np.unique(_first_equal(columns), return_inverse=True)
    rows = slice(None) if len(distinct) == len(kinds) else distinct
    numbers = [c[rows] if c.dtype.kind in "fiub" else _codes(c[rows]) for c in columns]
    return _first_equal([near_copies.originals(numbers)[kinds]])


def _at_one_precision(column: np.ndarray, first: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """These rows' values. Two that stand for each other in near copies become the lower."""
    if column.dtype.kind != "f" or not (differs := abs(column - column[first]) > 0).any():
        return column[rows]
    low, high = np.sort([column[differs], column[first[differs]]], axis=0).astype(float)
    lower = pd.Series(low).groupby(high).min().reindex(column[rows].astype(float)).to_numpy()
    return np.fmin(column[rows], lower)


def _shares(codes: np.ndarray) -> np.ndarray:
    """Of the other rows, for each row's value. One that no other has gets Good and Turing's."""
    counts = np.bincount(codes)
    unseen = np.clip(2 * np.sum(counts == 2) / max(np.sum(counts == 1), 1), _NEVER_SEEN, 1)
    return np.maximum(counts[codes] - 1, unseen) / len(codes)


def _shares_given(codes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Among the rows that agree in `others`, where those are enough. Zeros often come together."""
    joint = _joined(others, codes)
    both, alike = np.bincount(joint)[joint] - 1, np.bincount(others)[others] - 1
    return np.where(both >= _NEIGHBOURS, both / np.maximum(alike, 1), 0)


def _shares_by_rounding(column: np.ndarray) -> np.ndarray:
    """How often rounding alone would give each value, to judge by how close its neighbours lie."""
    if column.dtype.kind not in "fiu":
        return np.zeros(len(column))
    values = np.sort(column[column == column].astype(float))
    if not (gaps := np.diff(values)).any():
        return np.zeros(len(column))
    places = np.searchsorted(values, column)
    low, high = (np.clip(places + step, 0, len(values) - 1) for step in (-_NEIGHBOURS, _NEIGHBOURS))
    steps = (values[high] - values[low]) / gaps[gaps > 0].min()
    return (high - low) / (1 + steps) / len(column)


def _with_dummies_joined(columns: Sequence[np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each column's codes and values. Adjacent flags that exclude each other are one column."""
    found, is_flagged = list[tuple[np.ndarray, np.ndarray]](), None
    for column in columns:
        codes = _codes(column)
        is_rare = codes == (codes.mean() < 0.5) if codes.max() == 1 else None
        if is_rare is None or is_flagged is None or (is_rare & is_flagged).any():
            found.append((codes, column))
            is_flagged = is_rare
        else:
            found[-1], is_flagged = (_joined(found[-1][0], codes),) * 2, is_flagged | is_rare
    return found


def _same_inputs(columns: Sequence[np.ndarray]) -> np.ndarray:
    """For each of these distinct rows, how many of as many fresh rows would have its inputs.

    Columns are joined while their combinations are few enough to count, so that those which say the
    same thing count once. Each group may then depend on one earlier group.
    """
    rows, groups, shares = len(columns[0]), list[np.ndarray](), list[np.ndarray]()
    for codes, column in sorted(_with_dummies_joined(columns), key=lambda pair: pair[0].max()):
        joint = _joined(groups[-1], codes) if groups else None
        if joint is not None and joint.max() <= max(
            rows / 3, min(_REDUNDANT * codes.max(), 0.85 * rows)
        ):
            groups[-1], shares[-1] = joint, _shares(joint)
        else:
            groups.append(codes)
            shares.append(np.maximum(_shares(codes), _shares_by_rounding(column)))
    for place, codes in enumerate(groups):
        for earlier in groups[max(place - _LOOKED_BACK, 0) : place]:
            shares[place] = np.maximum(shares[place], _shares_given(codes, earlier))
    return rows * np.exp(sum(map(np.log, shares)))


def _same_target(cells: np.ndarray, target: np.ndarray) -> np.ndarray:
    """How many rows with these inputs would have this target too. NaN if no other row has them."""
    sizes = np.bincount(cells)[cells]
    expected = sizes * _shares(_codes(target))
    if target.dtype.kind in "fiu" and len(values := np.unique(target)) > 1:
        order = np.lexsort((target, cells))
        gaps = np.where(np.diff(cells[order]) == 0, np.diff(target[order].astype(float)), np.inf)
        nearest = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
        rounding = np.diff(values.astype(float)).min()
        expected[order] = np.maximum(expected[order], rounding / (2 * nearest + 1e-9 * rounding))
    return np.where(sizes > 1, np.minimum(expected, 1), np.nan)


def _agree_by_chance(cells: np.ndarray, target: np.ndarray) -> bool:
    """Whether rows with the same inputs share their target about as seldom as any two rows do."""
    by_cell, by_both = (np.bincount(kinds) for kinds in (cells, _joined(cells, target)))
    pairs, agreeing = by_cell @ (by_cell - 1), by_both @ (by_both - 1)
    chance = np.sum((np.bincount(target) / len(target)) ** 2)
    return bool(agreeing * (1 - chance) < _ALLOWANCE * chance * (pairs - agreeing))


def unexplained(inputs: Sequence[np.ndarray], targets: Sequence[np.ndarray] = ()) -> np.ndarray:
    """Whether each row copies an earlier one, in a way that chance cannot explain."""
    first = first_alike([*targets, *inputs])
    times = np.bincount(first, minlength=len(first))
    distinct, none = np.flatnonzero(times), np.zeros(len(first), bool)
    if len(distinct) == len(first) or len(distinct) <= min(_FEW_KINDS, len(first) / _MANY_TIMES):
        return none
    is_repeat = first != np.arange(len(first))
    # Chance repeats some rows more often than others, even on a grid.
    if targets and len(distinct) >= _FEWEST_EVEN and np.ptp(times[distinct]) == 0:
        return is_repeat
    columns = [_at_one_precision(column, first, distinct) for column in inputs]
    cells = first_alike(columns)
    columns = [column[cells] for column in columns]
    expected, of_target = _same_inputs(columns), np.full(len(distinct), np.nan)
    if targets:
        target = _at_one_precision(targets[0], first, distinct)
        if _agree_by_chance(*(np.repeat(a, times[distinct]) for a in (cells, _codes(target)))):
            return none
        of_target = _same_target(cells, target)
    # Where no other row has the same inputs, those may decide the target.
    expected = np.where(is_alone := np.isnan(of_target), expected, of_target)
    is_suspect = expected < _UNLIKELY
    count = np.minimum(times[distinct[is_suspect]] - 1, _MOST_COUNTED).sum()
    if (
        not count
        or scipy.special.pdtrc(count - 1, _ALLOWANCE * expected[is_suspect].sum()) > _LEVEL
    ):
        return none
    # The table does hold copies, so a lone row's target is taken to vary as the others' do.
    if not is_alone.all():
        is_suspect |= is_alone & (expected * np.nanmedian(of_target) < _UNLIKELY)
    # Where nearly every row is a suspect, the rest are likelier to be copies than chance repeats.
    is_suspect |= is_suspect.mean() > _NEARLY_ALL
    return np.isin(first, distinct[is_suspect]) & is_repeat


def wording(is_copy: np.ndarray, rows: str = "rows", of: str = "another") -> tuple[str, str]:
    """The step that leaves these rows out, and how to undo it."""
    step = f"{is_copy.sum():,} of {len(is_copy):,} {rows} left out, since they copy {of}"
    return step, f"{argument('keep_copies', True)} keeps them"
