"""Settle once what an input column holds, and then read any rows of it in that way."""

import datetime
import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rftheory.data import cells, times
from rftheory.data.cells import Markers
from rftheory.data.texts import BadCell, Texts, finite

_FLAGS = {"true": 1.0, "false": 0.0}
_FEW_LEVELS, _REPEATS, _MOSTLY = 10, 5, 0.8
_KINDS = {"M": "date", "m": "duration", "b": "flag", **dict.fromkeys("fiu", "number")}
"""By the letter of a NumPy type."""


@dataclass(frozen=True)
class Reading:
    """How a column's cells become values. Categories are texts, and all else is floats."""

    kind: str = "number"
    """Or flag, category, date (days since 1970) or duration (seconds)."""
    decimal: str = "."
    markers: Markers = cells.USUAL
    day_first: bool | None = None
    zone: datetime.tzinfo | None = None
    blank: str = ""
    """The category of a missing cell."""

    def __repr__(self) -> str:
        return f"<{self.kind}>"

    def values(self, column: pd.Series) -> pd.Series:
        """A missing value is NaN, or the `blank` category."""
        stored = _KINDS.get(column.dtype.kind)
        try:
            if self.kind == stored == "date":
                return times.days(column, self.zone)
            if self.kind == stored == "duration":
                return column.dt.total_seconds()
            if {self.kind, stored} <= {"number", "flag"}:
                return finite(column, self.markers)
            return self._of_texts(Texts.of(column, self.markers))
        except ValueError as error:
            raise BadCell(getattr(error, "label", column.index[0]), str(error)) from None

    def _of_texts(self, texts: Texts) -> pd.Series:
        if self.kind == "category":
            texts = texts.without(lambda text: self.markers.has_usual and text.lower() == "none")
            return texts.spread(map(cells.likeness, texts.levels), self.blank, object)
        texts = texts.without(cells.is_placeholder)
        if self.kind == "date":
            found = times.days_of_texts(texts.levels, self.day_first, self.zone)
            order = {None: "", True: " with the day first", False: " with the month first"}
            return texts.as_values(found, f"a date{order[self.day_first]}", "correct it")
        if self.kind == "duration":
            found = np.array([times.seconds(text) for text in texts.levels])
            return texts.as_values(found, "a time such as 8:30:00", "correct it")
        if self.kind == "flag" and all(text.lower() in _FLAGS for text in texts.levels):
            return texts.spread(_FLAGS[text.lower()] for text in texts.levels)
        return finite(texts.numbers(self.decimal), self.markers)


def _as_category(texts: Texts, given: Reading) -> Reading:
    """pandas reads None and NA as missing, so a missing cell joins a category that is so named."""
    words = [text for text in texts.levels if text.lower() == "none" or cells.is_missing(text)]
    is_one = words and (given.markers.has_usual or (len(words) == 1 and texts.codes.min() >= 0))
    return replace(given, kind="category", blank=cells.likeness(words[0]) if is_one else "")


def _as_dates(texts: Texts, given: Reading) -> Reading | None:
    dates = list(filter(times.DATE.fullmatch, texts.levels))
    day_first = times.order_of(dates) if given.day_first is None else given.day_first
    zone = times.zone_of(dates, day_first)
    # Codes such as 12-34-56 look like dates, and are none in either order.
    found = np.fmin(*(times.days_of_texts(dates, order, zone) for order in (False, True)))
    is_date = np.isfinite(found).mean() >= _MOSTLY
    return replace(given, kind="date", day_first=day_first, zone=zone) if is_date else None


def _of_texts(every: Texts, given: Reading) -> Reading:
    texts = every.without(cells.is_placeholder)
    if not texts.levels:
        return _as_category(every, given) if every.levels else given
    if all(text.lower() in _FLAGS for text in texts.levels):
        return replace(given, kind="flag")
    if (numeric := texts.share(cells.NUMBER.fullmatch)) == 1:
        return given
    if texts.share(times.DATE.fullmatch) >= _MOSTLY and (dated := _as_dates(texts, given)):
        return dated
    if texts.share(times.DURATION.fullmatch) >= _MOSTLY:
        times.check_parts(texts.levels)
        return replace(given, kind="duration")
    # A few levels that repeat, such as 0, 1, 2 and 3+, are categories even if most are numbers.
    if len(texts.levels) <= min(_FEW_LEVELS, texts.counts.sum() / _REPEATS):
        return _as_category(every, given)
    amounts = texts.share(
        lambda text: (
            cells.WITH_UNIT.fullmatch(text)
            or (cells.FORMATTED.fullmatch(text) and not re.search(r"\d[-:/]", text))
        )
    )
    return given if max(numeric, amounts) >= _MOSTLY else _as_category(every, given)


def settled(column: pd.Series, given: Reading) -> Reading:
    """`given` is what the user said: a category if the column is declared one, or else a number."""
    is_category = given.kind == "category" or isinstance(column.dtype, pd.CategoricalDtype)
    if not is_category and (stored := _KINDS.get(column.dtype.kind)):
        return replace(given, kind=stored, zone=getattr(column.dtype, "tz", None))
    texts = Texts.of(column, given.markers)
    try:
        return _as_category(texts, given) if is_category else _of_texts(texts, given)
    except ValueError as error:
        raise BadCell(column.index[0], str(error)) from None
