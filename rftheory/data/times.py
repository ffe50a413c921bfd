"""Read dates as days since 1970 on one clock, and durations as seconds."""

import datetime
import re
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from rftheory.core.results import Floats
from rftheory.core.spelling import argument

DATE = re.compile(
    r"([a-zA-Z]{3,9},? )?(\d{4}[-/]\d\d?|\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?"
    r"|\w{3,9}\.? \d\d?,? (\d\d:\d\d:\d\d )?\d{4}|\d\d?[- ][a-zA-Z]{3,9}[- ]\d{2,4})"
    r"((,? |T)\d\d?:\d\d.*)?"
)
DURATION = re.compile(
    r"(?:(-?\d+) days?,? \+?)?(\d{1,6}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)?", re.I
)
_YEAR_LAST = re.compile(r"(?:[a-zA-Z]+,? )?(\d\d?)([-/.])(\d\d?)[-/.](\d{4}|\d\d),?((?:[ T].*)?)")
_WITH_OFFSET = re.compile(r":\d\d.*(Z|UTC|GMT|[-+]\d\d(:?\d\d)?)$")
_WORD = re.compile(r"[a-zA-Z]{2}")
_FIRST_SHORT_YEAR = 69
"""As in POSIX, 69 is 1969 and 68 is 2068."""


def _year_first(text: str, day_first: bool | None) -> str:
    if not (found := _YEAR_LAST.fullmatch(text)):
        return text.replace(", ", " ")
    first, mark, second, year, time = found.groups()
    if day_first is None and mark != ".":
        raise ValueError(
            f"the training rows do not show whether {text!r} starts with its day or its month; "
            "write it as year-month-day"
        )
    day, month = (second, first) if day_first is False else (first, second)
    century = "" if len(year) == 4 else "19" if int(year) >= _FIRST_SHORT_YEAR else "20"
    return f"{century}{year}-{month:0>2}-{day:0>2}{time}"


def _instants(texts: Sequence[str], day_first: bool | None) -> pd.Series:
    """In UTC, where a text that has no offset is taken to be. What is no date is NaT."""
    ordered = pd.Series([_year_first(text, day_first) for text in texts], dtype=object)
    with warnings.catch_warnings(action="ignore"):
        found = pd.to_datetime(ordered, format="ISO8601", utc=True, errors="coerce")
        # Only a month's name or AM and PM are left to pandas, which may swap a day and a month.
        worded = ordered[found.isna()]
        worded = worded[np.array([bool(_WORD.search(text)) for text in worded], bool)]
        if len(worded):
            found = found.fillna(pd.to_datetime(worded, format="mixed", utc=True, errors="coerce"))
    return found


def order_of(texts: Sequence[str]) -> bool | None:
    """Whether the day stands before the month, if any of these dates ends with its year."""
    if not (unsure := [text for text in texts if _YEAR_LAST.fullmatch(text)]):
        return None
    by_month, by_day = (_instants(unsure, day_first).dropna() for day_first in (False, True))
    if len(by_month) != len(by_day):
        return len(by_day) > len(by_month)
    if "." in unsure[0][:3] or len(by_day) < len(unsure):
        return True
    # One day of each month is likelier than the first days of one month, year after year.
    is_monthly = [dates.dt.day.nunique() == 1 for dates in (by_month, by_day)]
    if sum(is_monthly) == 1 and by_day.dt.year.nunique() > 1:
        return is_monthly[1]
    raise ValueError(
        f"the order of day and month is ambiguous in dates such as {unsure[-1]!r}; pass "
        f"{argument('day_first', True)} or {argument('day_first', False)}"
    )


def zone_of(texts: Sequence[str], day_first: bool | None) -> datetime.tzinfo | None:
    """The offset of the first date that has one."""
    for text in filter(_WITH_OFFSET.search, texts):
        if _instants([text], day_first).notna().all():
            return datetime.timezone(pd.Timestamp(_year_first(text, day_first)).utcoffset())
    return None


def days(dates: pd.Series, zone: datetime.tzinfo | None) -> pd.Series:
    """On the clocks of `zone`. A date without a zone of its own is taken to be on them already."""
    if dates.dt.tz is not None:
        if zone is None:
            raise ValueError(
                "these dates have a time zone, and the training rows' had none; give them in local "
                "time, with no zone"
            )
        dates = dates.dt.tz_convert(zone).dt.tz_localize(None)
    return (dates - pd.Timestamp(0)) / pd.Timedelta(days=1)


def days_of_texts(
    texts: Sequence[str], day_first: bool | None, zone: datetime.tzinfo | None
) -> Floats:
    """NaN for what is no date."""
    instants = _instants(texts, day_first)
    found = days(instants.dt.tz_localize(None), None).to_numpy(copy=True)
    has_offset = np.array([bool(_WITH_OFFSET.search(text)) for text in texts], bool)
    if (has_offset := has_offset & ~np.isnan(found)).any():
        found[has_offset] = days(instants[has_offset], zone)
    return found


def seconds(text: str) -> float:
    """Of a duration, or since midnight. It is NaN for any other text."""
    if not (found := DURATION.fullmatch(text)):
        return np.nan
    whole_days, hours, minutes, rest = (float(part or 0) for part in found.groups()[:4])
    if half := found[5]:
        hours = hours % 12 + 12 * (half.lower() == "pm")
    return ((24 * whole_days + hours) * 60 + minutes) * 60 + rest


def check_parts(texts: Sequence[str]) -> None:
    """59:30 beside 1:02:03 is minutes and seconds, and 08:30 beside 08:30:15 is not."""
    examples = {text.count(":"): text for text in texts if DURATION.fullmatch(text)}
    if len(examples) > 1:
        raise ValueError(
            f"{examples[1]!r} could be hours or minutes beside {examples[2]!r}; write every time "
            "as hours:minutes:seconds"
        )
