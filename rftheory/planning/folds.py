"""Ways to hold rows out: at random, by group, by time, or as another table."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from rftheory.core.spelling import argument
from rftheory.data import roles
from rftheory.data.examples import Examples
from rftheory.data.tables import TableExamples

_FOLDS, _MOST_SCORED, _MOST_UNITS = 5, 20_000, 200
_STARTS, _STRETCHES = (0.4, 0.6, 0.8), 4
"""Each span of later rows is predicted from all that came before, and scored in stretches."""
_FEWEST_GROUPS, _FEWEST_TRAINED, _MANY_NAMES, _COLUMNS_TRIED = 3, 4, 10, 2


class Fold(NamedTuple):
    train: Examples
    test: Examples
    units: np.ndarray
    """For each test row, from 0. Errors are taken to be independent only between units."""


@dataclass(frozen=True)
class HeldOut:
    """Which rows a model is scored on."""

    about: str
    """Those rows, in words that follow "on"."""
    examples: Examples
    splits: list[tuple[np.ndarray, np.ndarray, np.ndarray]]
    """The training rows, the test rows and their units."""
    tested: Examples | None = None
    """Where the test rows are, if not among the `examples`."""

    def __iter__(self) -> Iterator[Fold]:
        for train, test, units in self.splits:
            yield Fold(self.examples.take(train), (self.tested or self.examples).take(test), units)

    @property
    def targets(self) -> np.ndarray:
        """Of all the rows that are scored."""
        rows = np.concatenate([test for _, test, _ in self.splits])
        return (self.tested or self.examples).targets[rows]


def _thinned(rows: np.ndarray, most: int) -> np.ndarray:
    if len(rows) <= most:
        return rows
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))]


def _stretches(rows: int, count: int) -> np.ndarray:
    return np.arange(rows) * min(count, rows) // rows


def _of_groups(about: str, examples: Examples, groups: np.ndarray, seed: int) -> HeldOut:
    units = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % _MOST_UNITS
    splits = []
    for fold in range(min(_FOLDS, units.max() + 1)):
        is_held = units % _FOLDS == fold
        test = _thinned(np.flatnonzero(is_held), _MOST_SCORED // _FOLDS)
        splits.append((np.flatnonzero(~is_held), test, pd.factorize(units[test])[0]))
    return HeldOut(about, examples, splits)


def at_random(examples: Examples, seed: int, samples: int) -> HeldOut:
    """Each fit has at most `samples` rows. A large data set has enough test rows in fewer folds."""
    rows = len(examples.targets)
    every = _of_groups("rows drawn like these", examples, np.arange(rows), seed)
    enough = every.splits[: math.ceil(_FOLDS * _MOST_SCORED / rows)]
    splits = [(_thinned(train, samples), test, units) for train, test, units in enough]
    return HeldOut(every.about, examples, splits)


def _whole(name: str, values: pd.Series, option: str) -> None:
    if missing := int((values.isna() | (values == "")).sum()):
        raise ValueError(
            f"{argument(option, name)} needs a value in every row, and {missing:,} rows have none; "
            "fill them in, or remove those rows"
        )


def by_group(examples: TableExamples, name: str, seed: int, is_asked: bool = True) -> HeldOut:
    values = examples.column(name, as_category=True)[1]
    if is_asked:
        _whole(name, values, "groups")
    groups, names = pd.factorize(values)
    if len(names) < _FEWEST_GROUPS:
        raise ValueError(
            f"the column {name!r} has {len(names)} groups, and at least {_FEWEST_GROUPS} are "
            f"needed; to score one of them, pass its rows as {argument('test')}"
        )
    return _of_groups(f"unseen values of {name!r}", examples, groups, seed)


def by_order(examples: TableExamples, name: str, is_asked: bool = True) -> HeldOut:
    """Rows of one moment stay on one side. Unless it `is_asked`, only the last span is scored."""
    reading, values = examples.column(name)
    if reading.kind == "category":
        raise ValueError(f"{argument('order')} needs dates or numbers, and {name!r} holds texts")
    if is_asked:
        _whole(name, values, "order")
    rows = np.argsort(values.to_numpy(), kind="stable")[: values.count()]
    moments, starts = values.to_numpy()[rows], _STARTS if is_asked else _STARTS[-1:]
    cuts = np.searchsorted(moments, moments[(len(rows) * np.array(starts)).astype(int)])
    cuts = np.unique([*cuts[cuts >= _FEWEST_TRAINED], len(rows)])
    splits = []
    for start, end in pairwise(cuts):
        test = _thinned(rows[start:end], _MOST_SCORED // len(starts))
        splits.append((rows[:start], test, _stretches(len(test), _STRETCHES)))
    if not splits:
        raise ValueError(
            f"the column {name!r} has too few distinct values to put the rows in order"
        )
    return HeldOut(f"later rows by {name!r}", examples, splits)


def of_table(examples: Examples, tested: Examples) -> HeldOut:
    test = _thinned(np.arange(len(tested.targets)), _MOST_SCORED)
    split = np.arange(len(examples.targets)), test, _stretches(len(test), _MOST_UNITS)
    return HeldOut(f"{len(test):,} test rows", examples, [split], tested)


def suggested(examples: TableExamples, seed: int) -> Iterator[tuple[str, str, HeldOut]]:
    """For dates and for many repeated names: the option that asks about it, the column, the folds.

    A column that is ignored still tells which rows belong together.
    """
    dates, names = [], {}
    for name in (*examples.readings, *examples.left_out):
        try:
            reading, values = examples.column(name)
        except ValueError:
            continue
        is_number = reading.kind == "number"
        is_time = reading.kind == "date" or (is_number and roles.TIME.fullmatch(name))
        if is_time and values.nunique() >= _FOLDS:
            dates.append(name)
        elif reading.kind == "category" or (is_number and roles.may_name_groups(name, values)):
            counts = values[values != ""].value_counts()
            if len(counts) >= _MANY_NAMES and 2 * counts[counts > 1].sum() >= len(values):
                names[name] = len(counts)
    dates.sort(key=lambda name: examples.column(name)[0].kind != "date")
    for name in dates[:_COLUMNS_TRIED]:
        try:
            yield "order", name, by_order(examples, name, is_asked=False)
        except ValueError:
            continue
    for name in sorted(names, key=lambda name: -names[name])[:_COLUMNS_TRIED]:
        yield "groups", name, by_group(examples, name, seed, is_asked=False)
