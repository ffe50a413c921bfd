"""Standardise inputs by what their training rows show."""

from typing import Any, NamedTuple

import numpy as np

from rftheory.core.errors import unknown_name

Scale = str | tuple[float, float]
"""One of `SCALINGS`, or a mean and a deviation."""
SCALINGS = ("columns", "global", "none")
_VALUES_AT_ONCE = 2**22
_REACH = 3
"""How far outside the training rows' range a value may lie, in lengths of that range."""
_ROUNDING = 8


def _deviation(train: np.ndarray, mean: np.ndarray, axis: int | None) -> np.ndarray:
    """Images go a block at a time, since all their deviations would take twice their memory."""
    if train.dtype == np.float64:
        return train.std(axis)
    blocks = np.array_split(train, 1 + train.size // _VALUES_AT_ONCE)
    squares = sum(np.sum(np.subtract(b, mean, dtype=np.float64) ** 2, axis) for b in blocks)
    return np.sqrt(squares / (train.size // mean.size))


class Scaling(NamedTuple):
    note: str
    mean: Any = 0.0
    spread: Any = 1.0
    ends: tuple[np.ndarray, np.ndarray] | None = None
    """Each column's range, if each has its own scale."""

    @classmethod
    def of(cls, train: np.ndarray, scale: Scale, is_bounded: Any = False) -> "Scaling":
        """A column that `is_bounded` is not scaled up, or a rare category would dwarf the rest."""
        if scale == "none":
            return cls("inputs unscaled")
        if isinstance(scale, tuple):
            mean, spread = map(np.asarray, scale)
        elif scale in SCALINGS:
            axis = 0 if scale == "columns" else None
            mean = np.asarray(train.mean(axis, dtype=np.float64))
            low, high = train.min(axis), train.max(axis)
            # Rounding leaves a constant column a tiny spread, which must not be blown up to one.
            varies = high - low > _ROUNDING * np.finfo(train.dtype).eps * abs(mean)
            spread = np.where(varies, _deviation(train, mean, axis), 1.0)
        else:
            raise ValueError(unknown_name("scale", scale, SCALINGS))
        if scale != "columns":
            note = f"inputs standardised with mean {mean:.4g} and deviation {spread:.4g}"
            return cls(note, mean, spread)
        note = "each input column standardised"
        note += ", and indicators only centred" if np.any(is_bounded) else ""
        return cls(note, mean, np.where(is_bounded, 1.0, spread), (low, high))

    def hold(self, rows: np.ndarray) -> np.ndarray:
        """Move each value that lies far outside its range to that range's end, and say which.

        A column that hardly varied would otherwise be scaled up until it drowns the others.
        """
        if self.ends is None:
            return np.zeros(rows.shape, bool)
        low, high = self.ends
        reach = _REACH * (high - low) + _ROUNDING * np.finfo(rows.dtype).eps * abs(self.mean)
        is_far = (rows < low - reach) | (rows > high + reach)
        np.clip(rows, low, high, out=rows, where=is_far)
        return is_far

    def apply(self, rows: np.ndarray) -> np.ndarray:
        """In place."""
        rows -= np.asarray(self.mean, rows.dtype)
        rows /= np.asarray(self.spread, rows.dtype)
        return rows
