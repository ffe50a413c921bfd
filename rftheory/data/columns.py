"""Tell what an input column holds, and bring it to numbers, dates or categories."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rftheory.data import cells

_FLAGS = {"true": 1.0, "false": 0.0}
_DATE = re.compile(
    r"(\d{4}[-/]\d\d?([-/]\d\d?)?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?|\w{3,9}\.? \d\d?,? \d{4}"
    r"|\d\d?[- ][a-zA-Z]{3,9}[- ]\d{2,4})([ T]\d\d?:\d\d.*)?"
)
_FEW_LEVELS, _REPEATS, _MOSTLY = 10, 5, 0.8


class BadCell(ValueError):
    """`label` is the first row with the fault."""

    def __init__(self, label: Any, message: str) -> None:
        super().__init__(message)
        self.label = label


@dataclass(frozen=True)
class Texts:
    """A column as its distinct texts, so that each is looked at once."""

    index: pd.Index
    codes: np.ndarray
    """Each row's place in `levels`, or −1 if it is missing."""
    levels: list[str]

    @classmethod
    def of(cls, column: pd.Series) -> "Texts":
        try:
            codes, distinct = pd.factorize(column)
        except TypeError:
            raise BadCell(column.index[0], "the cells hold lists or other objects") from None
        seen = [cells.as_seen(str(cell)) for cell in distinct]
        merged, levels = pd.factorize(
            np.array([None if cells.is_missing(text) else text for text in seen], object)
        )
        return cls(column.index, np.append(merged, -1)[codes], list(levels))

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

    def numbers(self, decimal: str) -> pd.Series:
        values = [cells.as_number(text, decimal) for text in self.levels]
        if wrong := [level for level, value in enumerate(values) if value is None]:
            rows = np.flatnonzero(np.isin(self.codes, wrong))
            others = f", nor are {len(rows) - 1:,} more cells" if len(rows) > 1 else ""
            raise BadCell(
                self.index[rows[0]],
                f"{self.levels[self.codes[rows[0]]]!r:.60} is not a number with the decimal mark "
                f"{decimal!r}{others}; remove any units and thousands separators",
            )
        return self.spread(values)


def finite(column: pd.Series) -> pd.Series:
    values = column.to_numpy(np.float64, na_value=np.nan)
    if (is_infinite := np.isinf(values)).any():
        raise BadCell(column.index[is_infinite.argmax()], "an infinite value is not a number")
    return pd.Series(values, column.index, copy=False)


def _as_dates(levels: list[str], day_first: bool) -> pd.DatetimeIndex | None:
    with warnings.catch_warnings(action="ignore"):
        for form in ("ISO8601", None):
            try:
                found = pd.to_datetime(levels, format=form, dayfirst=day_first, utc=True)
            except ValueError:
                continue
            return found.tz_localize(None)
    return None


def _kind_of_text(texts: Texts) -> str:
    if all(text.lower() in _FLAGS for text in texts.levels):
        return "flag"
    if (numeric := texts.share(cells.NUMBER.fullmatch)) == 1:
        return "number"
    if all(map(_DATE.fullmatch, texts.levels)):
        # Dates with dots put the day first, and so does any set that cannot be read otherwise.
        for day_first in (True,) if "." in texts.levels[0][:3] else (False, True):
            if _as_dates(texts.levels, day_first) is not None:
                return "day-first date" if day_first else "date"
    # A few levels that repeat, such as 0, 1, 2 and 3+, are categories even if most are numbers.
    if len(texts.levels) <= min(_FEW_LEVELS, texts.counts.sum() / _REPEATS):
        return "category"
    amounts = texts.share(
        lambda text: (
            cells.WITH_UNIT.fullmatch(text)
            or (cells.FORMATTED.fullmatch(text) and not re.search(r"\d[-:/]", text))
        )
    )
    return "number" if max(numeric, amounts) >= _MOSTLY else "category"


def typed(column: pd.Series, decimal: str, kind: str | None = None) -> tuple[str, pd.Series]:
    """The column's kind and values. Dates become days since 1970, and missing values NaN.

    New rows are read as the `kind` that the training rows had.
    """
    if column.dtype.kind == "M":
        naive = column if column.dt.tz is None else column.dt.tz_localize(None)
        return "date", (naive - pd.Timestamp(0)) / pd.Timedelta(days=1)
    if column.dtype.kind == "m":
        return "number", column.dt.total_seconds()
    if column.dtype.kind in "fiub" and kind != "category":
        return "flag" if column.dtype.kind == "b" else "number", finite(column)
    texts = Texts.of(column)
    if kind is None and texts.levels:
        is_declared = isinstance(column.dtype, pd.CategoricalDtype)
        kind = "category" if is_declared else _kind_of_text(texts)
    if kind == "category":
        return kind, texts.spread(map(cells.likeness, texts.levels), "", object)
    if kind == "flag" and all(text.lower() in _FLAGS for text in texts.levels):
        return kind, texts.spread(_FLAGS[text.lower()] for text in texts.levels)
    if kind is not None and kind.endswith("date"):
        if (dates := _as_dates(texts.levels, kind != "date")) is None:
            raise BadCell(column.index[0], "the cells are not all dates of one form")
        return kind, texts.spread((dates - pd.Timestamp(0)) / pd.Timedelta(days=1))
    return "number", finite(texts.numbers(decimal))
