"""Turn raw rows into a model's inputs, by what the training rows show."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow

from rftheory.core.errors import caution
from rftheory.core.text import printable
from rftheory.data import delimited
from rftheory.data.columns import Reading
from rftheory.data.dataset import as_rows
from rftheory.data.scaling import Scale, Scaling
from rftheory.data.texts import BadCell

MOST_CATEGORIES = 50
_YEAR = 365.2425
_BLOCK = 4096
_WHOLE_CYCLE = 0.35
"""A sine with a smaller deviation has gone through too little of its cycle to be scaled up."""
_NOTES = {
    "number": "numbers", "flag": "true or false, as 1 or 0", "duration": "times, in seconds",
}  # fmt: skip


def _cycles(days: np.ndarray, periods: tuple[float, ...]) -> list[np.ndarray]:
    return [f(2 * np.pi * days / period) for f in (np.sin, np.cos) for period in periods]


@dataclass(frozen=True)
class Column:
    """One column's encoding. With no outputs it is left out."""

    reading: Reading
    note: str
    is_bounded: tuple[bool, ...] = ()
    """For each output, whether it is centred but not scaled."""
    one_hot: Any = None
    periods: tuple[float, ...] = ()
    """In days, of the cycles that a date is placed in."""
    median: float = 0.0
    marks_missing: bool = False

    def encoded(self, values: pd.Series) -> list[np.ndarray]:
        """One array for each output."""
        if self.one_hot is not None:
            return list(self.one_hot.transform(values.to_numpy()[:, None]).T)
        filled = (values.fillna(self.median) if values.hasnans else values).to_numpy()
        marks = [values.isna().to_numpy()] * self.marks_missing
        return [filled, *_cycles(filled, self.periods), *marks]


def _category(reading: Reading, train: pd.Series) -> Column:
    from sklearn.preprocessing import OneHotEncoder

    levels = train[train != ""].nunique()
    if levels > max(MOST_CATEGORIES, len(train) / 2) or levels == len(train):
        return Column(reading, "left out, since its texts hardly repeat")
    encoder = OneHotEncoder(
        sparse_output=False, handle_unknown="infrequent_if_exist", max_categories=MOST_CATEGORIES
    ).fit(train.to_numpy()[:, None])
    note = f"{levels:,} categories, one-hot"
    note += ", with the rarest pooled" if encoder.infrequent_categories_[0] is not None else ""
    if missing := int((train == "").sum()):
        note += f"; {missing:,} missing values form another"
    return Column(reading, note, (True,) * len(encoder.get_feature_names_out()), encoder)


def _numeric(reading: Reading, train: pd.Series, missing: int) -> Column:
    known = train.dropna().to_numpy() if train.hasnans else train.to_numpy()
    if not known.size:
        return Column(reading, "left out, since it is empty")
    periods: tuple[float, ...] = ()
    if (note := _NOTES.get(reading.kind)) is None:
        periods = (_YEAR, 1.0) if (train % 1 > 0).any() else (_YEAR,)
        note = {None: "", True: "day-first ", False: "month-first "}[reading.day_first]
        note += f"dates{f' in {reading.zone}' if reading.zone else ''}, as a time and the season"
        note += " and hour" if periods[1:] else ""
    is_marked = len(known) < len(train)
    is_bounded = [False, *(cycle.std() < _WHOLE_CYCLE for cycle in _cycles(known, periods))]
    if missing:
        note += f"; {missing:,} missing values take the training median"
        note += ", and a further column marks them" * is_marked
    outputs, median = (*is_bounded, *[True] * is_marked), float(np.median(known))
    return Column(reading, note, outputs, None, periods, median, is_marked)


def fitted(reading: Reading, values: pd.Series, train: Any = slice(None)) -> Column:
    """`train` picks the training rows."""
    seen = pd.Series(values.array[train], copy=False)
    if reading.kind == "category":
        return _category(reading, seen)
    return _numeric(reading, seen, int(values.isna().sum()))


def named_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """With plain names and NumPy's types of time. An index that has a name becomes a column."""
    named = [name for name in frame.index.names if name is not None and name not in frame]
    frame = frame.reset_index(named) if named else frame
    names = (" ".join(map(str, n)) if isinstance(n, tuple) else str(n) for n in frame.columns)
    frame = frame.set_axis([name.strip() for name in names], axis=1)
    for place, dtype in enumerate(frame.dtypes):
        if getattr(dtype, "categories", np.empty(0)).dtype.kind in "Mm":
            frame.isetitem(place, frame.iloc[:, place].astype(dtype.categories.dtype))
        elif isinstance(dtype, pd.ArrowDtype) and dtype.kind in "Mm":
            times = pyarrow.array(frame.iloc[:, place]).to_pandas(date_as_object=False)
            frame.isetitem(place, times.array)
    return frame


def _values(frame: Any, readings: Mapping[str, Reading]) -> dict[str, pd.Series]:
    if not isinstance(frame, pd.DataFrame) or not len(frame):
        raise ValueError("the rows must be a pandas DataFrame with the table's columns")
    frame, values = named_columns(frame), {}
    if lacking := [name for name in readings if name not in frame]:
        raise ValueError(f"the rows lack the columns {lacking}, which the model was given")
    for name, reading in readings.items():
        if frame[name].ndim > 1:
            raise ValueError(f"more than one column is named {name!r}; rename one")
        try:
            values[name] = reading.values(frame[name])
        except BadCell as error:
            raise ValueError(printable(f"row {error.label!r}, column {name!r}: {error}")) from None
    return values


@dataclass(frozen=True)
class Encoder:
    """Applies the training rows' encoding to any rows. Without `columns`, those are arrays."""

    columns: Mapping[str, Column] = field(default_factory=dict)
    scaling: Scaling = Scaling("")  # noqa: RUF009 (a tuple)
    width: int = 0
    """The number of outputs."""

    @classmethod
    def of(cls, rows: Any, readings: Mapping[str, Reading], scale: Scale) -> "Encoder":
        """Learn it from these rows."""
        if not readings:
            raw = as_rows("rows", rows)
            return cls({}, Scaling.of(raw, scale), raw.shape[1])
        values = _values(rows, readings)
        encoder = cls({name: fitted(reading, values[name]) for name, reading in readings.items()})
        raw = encoder.stacked(values)
        scaling = Scaling.of(raw, scale, encoder.is_bounded)
        return replace(encoder, scaling=scaling, width=raw.shape[1])

    @property
    def used(self) -> dict[str, Column]:
        return {name: column for name, column in self.columns.items() if column.is_bounded}

    @property
    def names(self) -> list[str]:
        """For each output, the column that it comes from."""
        return [name for name, column in self.columns.items() for _ in column.is_bounded]

    @property
    def is_bounded(self) -> np.ndarray:
        return np.array([flag for column in self.columns.values() for flag in column.is_bounded])

    def stacked(self, values: Mapping[str, pd.Series]) -> np.ndarray:
        if not self.used:
            reasons = "".join(f"; {name!r} is {c.note}" for name, c in self.columns.items())
            raise ValueError(printable(f"there are no input columns{reasons:.600}"))
        shape = len(next(iter(values.values()))), len(self.names)
        delimited.check_size("the encoded table", *shape)
        parts = [
            part for name, column in self.used.items() for part in column.encoded(values[name])
        ]
        # Turning columns into rows is several times as fast in blocks that fit the cache.
        table = np.empty(shape)
        for start in range(0, len(table), _BLOCK):
            rows = slice(start, start + _BLOCK)
            table[rows] = np.array([part[rows] for part in parts]).T
        return table

    def _unseen_values(self, frame: pd.DataFrame, values: Mapping[str, pd.Series]) -> Iterator[str]:
        for name, column in self.used.items():
            if column.one_hot is None:
                if values[name].hasnans and not column.marks_missing:
                    yield (
                        f"the column {name!r} has missing values, and no training row had one. "
                        "They take the training median"
                    )
                continue
            is_new = ~values[name].isin(column.one_hot.categories_[0]).to_numpy()
            if levels := list(dict.fromkeys(map(str, frame[name][is_new]))):
                more = f" and {len(levels) - 5:,} more" * (len(levels) > 5)
                is_pooled = column.one_hot.infrequent_categories_[0] is not None
                yield (
                    f"the column {name!r} holds {', '.join(f'{v!r:.60}' for v in levels[:5])}"
                    f"{more}, which no training row has. Such a row counts as "
                    f"{'a rare category' if is_pooled else 'none of the categories'}; check the "
                    "spelling"
                )

    def _far_values(self, is_far: np.ndarray) -> Iterator[str]:
        names: list[Any] = self.names or list(range(self.width))
        # A new hour or season is no cause for alarm, and a date's first output tells of the rest.
        is_first = np.array([n == 0 or names[n - 1] != name for n, name in enumerate(names)])
        if far := [names[n] for n in np.flatnonzero(is_far.any(axis=0) & is_first)]:
            yield (
                f"the columns {far!s:.200} hold values far outside the training rows' range. The "
                "model knows nothing of those, and takes the nearest end of that range"
            )

    def __call__(self, rows: Any) -> np.ndarray:
        notes: list[str] = []
        if self.columns:
            values = _values(rows, {name: column.reading for name, column in self.used.items()})
            raw, notes = self.stacked(values), [*self._unseen_values(named_columns(rows), values)]
        elif (raw := as_rows("rows", rows).copy()).shape[1] != self.width:
            raise ValueError(f"a row has {raw.shape[1]} values, but the model takes {self.width}")
        for note in (*notes, *self._far_values(self.scaling.hold(raw))):
            caution(printable(note))
        return self.scaling.apply(raw)
