"""Scan each cell of a setting along one more axis, and refine the sign changes found."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from rftheory.arguments import Setting
from rftheory.results import Floats

MAX_EVALUATIONS = 2_000_000_000
"""The most cells × search points in one call: a few minutes on two cores."""
_BLOCK_EVALUATIONS = 500_000


def blocks(setting: Setting, points: int) -> Iterator[tuple[slice, Setting]]:
    """The flattened cells as columns, a few at a time, so that memory stays bounded."""
    cells = math.prod(setting.shape)
    if cells * points > MAX_EVALUATIONS:
        raise ValueError(
            f"searching {cells:,} cells at {points:,} points each is past the limit of "
            f"{MAX_EVALUATIONS:,} evaluations; use fewer cells or a narrower search"
        )
    step = max(1, _BLOCK_EVALUATIONS // points)
    for start in range(0, cells, step):
        index = slice(start, start + step)
        yield index, setting.rows(index)


def refine_roots(
    function: Callable[[Setting], Floats],
    block: Setting,
    rows: np.ndarray,
    name: str,
    low: Floats,
    high: Floats,
) -> Floats:
    """For each of `rows`, where `function` is zero as the argument `name` goes from low to high."""
    from scipy.optimize.elementwise import find_root

    def bounded(value: Floats, row: np.ndarray) -> Floats:
        # arctan keeps the sign, and makes the infinite peak a value that can be interpolated.
        return np.arctan(function(block.rows(row).with_arrays(**{name: value[:, None]}))[:, 0])

    if not rows.size:
        return low
    found = find_root(bounded, (low, high), args=(rows,), tolerances={"xatol": 0, "xrtol": 1e-14})
    # A bracket is lost only if an end is a root to within rounding.
    nearer_end = np.where(abs(found.f_bracket[0]) <= abs(found.f_bracket[1]), *found.bracket)
    return np.where(found.success, found.x, nearer_end)
