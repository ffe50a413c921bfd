"""A column as its distinct texts, so that each is looked at once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rftheory.data import cells
from rftheory.data.cells import Markers


class BadCell(ValueError):
    """`label` is the first row with the fault."""

    def __init__(self, label: Any, message: str) -> None:
        super().__init__(message)
        self.label = label


@dataclass(frozen=True)
class Texts:
    index: pd.Index
    codes: np.ndarray
    """Each row's place in `levels`, or −1 if it is missing."""
    levels: list[str]

    @classmethod
    def of(cls, column: pd.Series, markers: Markers) -> "Texts":
        try:
            codes, distinct = pd.factorize(column)
        except TypeError:
            raise BadCell(column.index[0], "the cells hold lists or other objects") from None
        seen = [cells.as_seen(str(cell)) for cell in distinct]
        return cls(column.index, codes, seen).without(markers.__contains__)

    def without(self, is_missing: Callable[[str], bool]) -> "Texts":
        kept = np.array([None if is_missing(text) else text for text in self.levels], object)
        merged, levels = pd.factorize(kept)
        return Texts(self.index, np.append(merged, -1)[self.codes], list(levels))

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.levels))

    def share(self, holds: Callable[[str], Any]) -> float:
        """Of the cells that are not missing."""
        counts = self.counts
        return float(counts[[bool(holds(text)) for text in self.levels]].sum() / counts.sum())

    def spread(self, values: Any, missing: Any = np.nan, dtype: Any = float) -> pd.Series:
        """One value for each level, placed in the rows."""
        return pd.Series(np.array([*values, missing], dtype)[self.codes], self.index, dtype)

    def as_values(self, values: Any, what: str, fix: str) -> pd.Series:
        """`spread`, where a level with no value is a fault."""
        if (wrong := np.flatnonzero(np.isnan(np.array(values, float)))).size:
            rows = np.flatnonzero(np.isin(self.codes, wrong))
            others = f", nor are {len(rows) - 1:,} more cells" if len(rows) > 1 else ""
            text = self.levels[self.codes[rows[0]]]
            raise BadCell(self.index[rows[0]], f"{text!r:.60} is not {what}{others}; {fix}")
        return self.spread(values)

    def numbers(self, decimal: str) -> pd.Series:
        return self.as_values(
            [cells.as_number(text, decimal) for text in self.levels],
            f"a number with the decimal mark {decimal!r}",
            "remove any units and thousands separators",
        )


def finite(column: pd.Series, markers: Markers) -> pd.Series:
    values = column.to_numpy(np.float64, na_value=np.nan)
    if markers.numbers:
        values = np.where(np.isin(values, markers.numbers), np.nan, values)
    if (is_infinite := np.isinf(values)).any():
        raise BadCell(column.index[is_infinite.argmax()], "an infinite value is not a number")
    return pd.Series(values, column.index, copy=False)
