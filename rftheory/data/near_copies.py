"""Find rows that differ from another only in their last digits.

Two things must be common in a table before any of its rows are paired. A row lies far closer to
another than to the rest, which those of a grid or a slow series do not. And its digits show that it
was rounded from that other, which those of two measurements of one thing do not.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy  # Its parts load on first use, which shortens every start.

from rftheory.core.results import Floats

_NEIGHBOURS, _PROBED, _AT_ONCE = 8, 2000, 50_000
_GAPS = (0.35, 0.2, 0.05, 1e-2, 1e-3, 1e-4, 1e-6)
"""Ratios of one neighbour's distance to the next's. Each is also its chance on a line of rows."""
_ALLOWANCE, _LEVEL = 2, 1e-3
_FAINT, _LAST_BITS = 1e-4, 1e-13
"""What arithmetic may leave: of a column's spread if it shows in two columns, or of a value."""
_LOOKS_ROUNDED, _SURE = 0.5, 4
"""How often a value may look rounded from its neighbour by chance, and how many leave no doubt."""
_COMMONEST, _REACH = 0.25, 4


def _spread(values: Floats) -> float:
    distinct = np.unique(values[np.isfinite(values)])
    return float(np.ptp(np.quantile(distinct, [0.1, 0.9]))) if len(distinct) > 1 else 1.0


def _points(columns: Sequence[np.ndarray], probed: np.ndarray) -> Floats:
    """The rows on a few random axes, along which neighbours are quick to find."""
    axes = 16 if len(columns[0]) <= 2 * _PROBED else 6
    rng, points = np.random.default_rng(0), np.zeros((axes, len(columns[0])))
    for column in columns:
        values = column.astype(float)
        sample = values[probed]
        middle = np.median(known) if (known := sample[np.isfinite(sample)]).size else 0
        # Many ties may mean that rounding has left little of a column, so it counts for less.
        ties = np.sum((np.unique(sample, return_counts=True)[1] / len(sample)) ** 2)
        scaled = np.nan_to_num((values - middle) / _spread(sample), nan=np.pi).clip(-1e9, 1e9)
        points += np.outer(rng.normal(size=axes) / (0.01 + ties), scaled)
    return points.T


def _ends_before(short: Floats, difference: Floats) -> np.ndarray:
    """Whether a number has no digit as small as the difference. A whole one keeps three."""
    place = 10 ** np.ceil(np.log10(abs(difference) / 0.999))
    rounded = np.round(short / place) * place
    is_round = abs(rounded - short) <= np.minimum(1e-15 * abs(short), place / 100)
    is_round |= (rounded.astype(np.float32) == short) & (place > 1e-6 * abs(short))
    return is_round & (place <= np.maximum(1, abs(short) / 100))


def _is_rounded(short: Floats, long: Floats) -> np.ndarray:
    """To some decimal place, or to a narrower float, which may then have been printed."""
    single = long.astype(np.float32)
    is_printed = (short.astype(np.float32) == single) & _ends_before(short, short - single)
    is_half = (short == long.astype(np.float16)) & (short % 1 != 0)
    return _ends_before(short, short - long) | (short == single) | is_printed | is_half


class _Pairs(NamedTuple):
    is_alike: np.ndarray
    """Whether only last digits differ."""
    differing: Floats
    """How many values do."""
    rounded: Floats
    """How many of the row's values are rounded from the other's, less the reverse."""
    shorter: Floats
    """The sum of the rounded values."""


def _compared(
    columns: Sequence[np.ndarray], probed: np.ndarray, rows: np.ndarray, others: np.ndarray
) -> _Pairs:
    is_alike, is_plain = np.ones((2, len(rows)), bool)
    differing, rounded, shorter, full = np.zeros((4, len(rows)))
    for column in columns:
        pairs = np.flatnonzero(is_alike)
        a, b = column[rows[pairs]], column[others[pairs]]
        differs = (a != b) & ((a == a) | (b == b))
        pairs, a, b = pairs[differs], a[differs].astype(float), b[differs].astype(float)
        if column.dtype.kind != "f" or not pairs.size:
            is_alike[pairs] = False
            continue
        is_cut, other_is_cut = _is_rounded(a, b), _is_rounded(b, a)
        is_faint = (abs(a - b) <= _FAINT * _spread(column[probed])) & ((a % 1 > 0) | (b % 1 > 0))
        is_last_bit = is_faint & (abs(a - b) <= _LAST_BITS * abs(a))
        is_alike[pairs] = is_cut | other_is_cut | is_faint
        is_plain[pairs] &= is_cut | other_is_cut | is_last_bit
        # Arithmetic fills every digit, which a clock or an instrument does not.
        full[pairs] += ~(_ends_before(a, _LAST_BITS * a) & _ends_before(b, _LAST_BITS * b))
        differing[pairs] += np.where(is_last_bit, _SURE, 1)
        rounded[pairs] += is_cut * 1.0 - other_is_cut
        shorter[pairs] += np.where(is_cut, a, b)
    return _Pairs(is_alike & (is_plain | (full > 1)), differing, rounded, shorter)


def _widest_gap(gaps: Floats, pairs: _Pairs) -> float:
    """Below which the rows that stand apart are too many, and too often alike, for chance."""
    # Many values lie just beside a floor or a ceiling, which is round without being rounded.
    _, kinds, counts = np.unique(pairs.shorter, return_inverse=True, return_counts=True)
    is_telling = pairs.is_alike & (counts[kinds] <= _COMMONEST * pairs.is_alike.sum())
    for gap in _GAPS:
        differing = pairs.differing[is_telling & (gaps < gap)]
        # Both rows of a pair may have been counted.
        if alike := len(differing) // 2:
            by_place = scipy.special.pdtrc(alike - 1, _ALLOWANCE * gap * len(gaps) / 2)
            chance = _LOOKS_ROUNDED ** min(np.median(differing), _SURE)
            if (
                max(by_place, scipy.special.bdtrc(alike - 1, np.sum(gaps < gap) // 2, chance))
                < _LEVEL
            ):
                return gap
    return 0


@np.errstate(all="ignore")
def originals(columns: Sequence[np.ndarray]) -> np.ndarray:
    """For each of these distinct rows, the one that it nearly copies, or else itself.

    Only floats may differ. Any other column holds whole codes.
    """
    rows = np.arange(len(columns[0]))
    if len(rows) <= _NEIGHBOURS or all(column.dtype.kind != "f" for column in columns):
        return rows
    probed = np.random.default_rng(0).permutation(rows)[:_PROBED]
    points = _points(columns, probed)
    tree = scipy.spatial.KDTree(points, balanced_tree=False)

    def around(these: np.ndarray, slack: float) -> tuple[Floats, np.ndarray, Floats]:
        distances, others = tree.query(points[these], _NEIGHBOURS + 1, eps=slack)
        # Rows that differ in their last bits may fall on one point, in either order.
        others = np.where(others == these[:, None], others[:, :1], others)[:, 1:]
        distances = distances[:, 1:] + 1e-12
        return distances, others, distances[:, :-1] / distances[:, 1:]

    distances, others, gaps = around(probed, 0)
    pairs = _compared(columns, probed, probed, others[:, 0])
    if not (gap := _widest_gap(gaps.min(axis=1), pairs)):
        return rows
    # The table does hold near copies, so a pair as close as those need not stand apart.
    reach = _REACH * np.median(distances[pairs.is_alike & (gaps.min(axis=1) < gap), 0])
    for these in np.array_split(tree.indices, 1 + len(rows) // _AT_ONCE):
        distances, others, gaps = around(these, 2)
        apart = np.where(gaps < gap, distances[:, :-1], 0).max(axis=1, keepdims=True)
        is_close = distances <= np.maximum(reach, apart)
        row, place = np.nonzero(is_close | (distances <= _REACH * distances[:, :1]))
        copy, other = these[row], others[row, place]
        pairs = _compared(columns, probed, copy, other)
        is_copy = pairs.is_alike & (is_close[row, place] | (pairs.rounded >= _SURE))
        is_copy &= (pairs.rounded > 0) | ((pairs.rounded == 0) & (other < copy))
        # A row has one original, the nearest, so two rows that round alike are not joined by that.
        copy, nearest = np.unique(copy[is_copy], return_index=True)
        rows[copy] = other[is_copy][nearest]
    for _ in range(_NEIGHBOURS):
        rows = rows[rows]
    return rows
