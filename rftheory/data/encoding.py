"""Turn a table's typed columns into numbers, by what its training rows show."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rftheory.data import columns, delimited

MOST_CATEGORIES = 50
_YEAR = 365.2425
_BLOCK = 4096


@dataclass(frozen=True)
class Column:
    """One column's encoding. With no `outputs` it is left out."""

    kind: str
    note: str
    outputs: tuple[str, ...] = ()
    indicators: int = 0
    """How many of the last outputs are 0 or 1, and so are centred but not scaled."""
    one_hot: Any = None
    periods: tuple[float, ...] = ()
    """In days, of the cycles that a date is placed in."""
    median: float = 0.0

    def encoded(self, values: pd.Series) -> list[np.ndarray]:
        """One array for each output."""
        if self.one_hot is not None:
            return list(self.one_hot.transform(values.to_numpy()[:, None]).T)
        filled = (values.fillna(self.median) if values.hasnans else values).to_numpy()
        cycles = [f(2 * np.pi * filled / days) for f in (np.sin, np.cos) for days in self.periods]
        return [filled, *cycles, *[values.isna().to_numpy()] * self.indicators]


def _category(name: str, train: pd.Series) -> Column:
    from sklearn.preprocessing import OneHotEncoder

    levels = train[train != ""].nunique()
    if levels > max(MOST_CATEGORIES, len(train) / 2) or levels == len(train):
        return Column("category", "left out, since its texts hardly repeat")
    encoder = OneHotEncoder(
        sparse_output=False, handle_unknown="infrequent_if_exist", max_categories=MOST_CATEGORIES
    ).fit(train.to_numpy()[:, None])
    outputs = tuple(encoder.get_feature_names_out([name]))
    note = f"{levels:,} categories, one-hot"
    note += ", with the rarest pooled" if encoder.infrequent_categories_[0] is not None else ""
    if missing := int((train == "").sum()):
        note += f"; {missing:,} missing values form another"
    return Column("category", note, outputs, len(outputs), encoder)


def _numeric(name: str, kind: str, train: pd.Series, missing: int) -> Column:
    known = train.dropna().to_numpy() if train.hasnans else train.to_numpy()
    if not known.size:
        return Column(kind, "left out, since it is empty")
    note = {"number": "numbers", "flag": "true or false, as 1 or 0"}.get(kind)
    periods: tuple[float, ...] = ()
    if note is None:
        periods = (_YEAR, 1.0) if (train % 1 > 0).any() else (_YEAR,)
        note = f"{kind}s, as a time and the season{' and hour' if periods[1:] else ''}"
    outputs = [name, *(f"{name}_{f}_{period:.0f}" for f in ("sin", "cos") for period in periods)]
    outputs += [f"{name}_missing"] * (is_marked := len(known) < len(train))
    if missing:
        note += f"; {missing:,} missing values take the training median"
        note += ", and a further column marks them" * is_marked
    return Column(kind, note, tuple(outputs), is_marked, None, periods, float(np.median(known)))


def fitted(name: str, kind: str, train: pd.Series, missing: int) -> Column:
    return _category(name, train) if kind == "category" else _numeric(name, kind, train, missing)


@dataclass(frozen=True)
class Encoder:
    """Applies the training rows' encoding to any rows."""

    columns: Mapping[str, Column]
    decimal: str

    @property
    def used(self) -> dict[str, Column]:
        return {name: column for name, column in self.columns.items() if column.outputs}

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(output for column in self.columns.values() for output in column.outputs)

    @property
    def is_indicator(self) -> np.ndarray:
        return np.concatenate([
            np.arange(len(column.outputs))[::-1] < column.indicators
            for column in self.columns.values()
        ])  # fmt: skip

    def stacked(self, typed: Mapping[str, pd.Series]) -> np.ndarray:
        shape = len(next(iter(typed.values()))), len(self.names)
        delimited.check_size("the encoded table", *shape)
        parts = [part for name, column in self.used.items() for part in column.encoded(typed[name])]
        # Turning columns into rows is several times as fast in blocks that fit the cache.
        table = np.empty(shape)
        for start in range(0, len(table), _BLOCK):
            rows = slice(start, start + _BLOCK)
            table[rows] = np.array([part[rows] for part in parts]).T
        return table

    def __call__(self, frame: pd.DataFrame) -> np.ndarray:
        if not isinstance(frame, pd.DataFrame):
            raise ValueError("the rows must be a pandas DataFrame with the table's columns")
        frame, typed = frame.rename(columns=lambda name: str(name).strip()), {}
        if lacking := [name for name in self.used if name not in frame]:
            raise ValueError(f"the rows lack the columns {lacking}, which the model was given")
        for name, column in self.used.items():
            try:
                typed[name] = columns.typed(frame[name], self.decimal, column.kind)[1]
            except columns.BadCell as error:
                raise ValueError(f"row {error.label!r}, column {name!r}: {error}") from None
        return self.stacked(typed)
