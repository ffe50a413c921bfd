"""Read a table's target column as numbers or as class labels."""

import warnings
from collections import defaultdict

import numpy as np
import pandas as pd

from rftheory.core.spelling import argument
from rftheory.core.text import printable
from rftheory.data import cells
from rftheory.data.columns import Reading
from rftheory.data.texts import BadCell, Texts, finite

_MOST_EXACT_DIGITS, _MANY_AMOUNTS = 15, 10


def read(column: pd.Series, given: Reading, as_classes: bool | None) -> pd.Series:
    """Floats, or text labels. A row whose target is missing holds NaN."""
    decimal, markers = given.decimal, given.markers
    if column.dtype.kind in "Mm":
        raise BadCell(column.index[0], "the target holds dates or durations; make it a number")
    if column.dtype.kind in "iu" and as_classes and abs(column).max() > 10**_MOST_EXACT_DIGITS:
        column = column.astype("string")
    if column.dtype.kind in "fiu" or (column.dtype.kind == "b" and as_classes is False):
        return finite(column, markers)
    texts = Texts.of(column, markers)
    if as_classes is None:
        as_classes = isinstance(column.dtype, pd.CategoricalDtype) or None
    # One stray word among numbers is a mistake and not a class; so is $100, 12% or 5 kg.
    if as_classes is False or not texts.levels or (as_classes is None and _are_amounts(texts)):
        numbers = texts.without(cells.is_placeholder)
        try:
            # Beside a single number, "-" or "None" may well be the other class.
            return finite((numbers if numbers.levels[1:] else texts).numbers(decimal), markers)
        except BadCell as error:
            fix = f"{error}, or if these are classes pass {argument('labels', 'classes')}"
            raise BadCell(error.label, fix) from None
    are_codes = all(
        cells.as_number(text, decimal) is not None and len(text) <= _MOST_EXACT_DIGITS
        for text in texts.levels
    )
    _check_lookalikes(texts, are_codes, is_insisted=bool(as_classes))
    if are_codes and not isinstance(column.dtype, pd.CategoricalDtype):
        return texts.numbers(decimal)
    return texts.spread(texts.levels, np.nan, object)


def as_given(labels: np.ndarray, column: pd.Series, is_text: bool) -> np.ndarray:
    """Class labels as the table has them. In a text file, whole numbers are integers."""
    if is_text and labels.dtype.kind == "f":
        return labels.astype(np.int64) if (labels % 1 == 0).all() else labels
    codes = pd.factorize(labels)[0]
    first = column.iloc[np.unique(codes, return_index=True)[1]].tolist()
    if any(isinstance(cell, str) for cell in first):
        return np.array([str(cell) for cell in first], object)[codes]
    return np.array(first)[codes]


def _key(label: object) -> str:
    text = str(label).casefold()
    return cells.likeness({"true": "1", "false": "0"}.get(text, text))


def as_trained(y: pd.Series, trained: np.ndarray, origin: str) -> pd.Series:
    """A second table's labels, spelled as the training rows spell them."""
    classes, labels = pd.unique(trained), y.dropna().unique()
    known = {_key(label): label for label in classes} | {label: label for label in classes}
    spelled = {label: known.get(label, known.get(_key(label))) for label in labels}
    new = [label for label, found in spelled.items() if found is None]
    said = printable(
        f"{origin}: the training rows have no class called {list(map(str, new))!s:.200}"
    )
    if new and len(new) == len(labels):
        raise ValueError(f"{said}; spell the classes alike in both tables")
    if new:
        warnings.warn(f"{said}, so those rows count as wrong", stacklevel=5)
    return y.map(spelled | dict(zip(new, new, strict=True)))


def _are_amounts(texts: Texts) -> bool:
    levels = texts.levels
    if any(map(cells.NUMBER.fullmatch, levels)) or all(map(cells.FORMATTED.fullmatch, levels)):
        return True
    units = {found and found["unit"] for found in map(cells.WITH_UNIT.fullmatch, levels)}
    return None not in units and len(levels) > (2 if len(units) == 1 else _MANY_AMOUNTS)


def _check_lookalikes(texts: Texts, are_codes: bool, is_insisted: bool) -> None:
    alike = defaultdict(list)
    for text in texts.levels:
        alike[cells.likeness(text)].append(text)
    if not (groups := [group for group in alike.values() if len(group) > 1]):
        return
    listed = "; ".join(" and ".join(f"{text!a:.60}" for text in group) for group in groups[:5])
    if not is_insisted:
        raise BadCell(
            texts.index[(texts.codes == texts.levels.index(groups[0][1])).argmax()],
            f"some labels differ only in how they are written: {listed}; spell each class one "
            f"way, or if they do differ pass {argument('labels', 'classes')}",
        )
    how = "the same number, and are one class" if are_codes else "alike, but are kept apart"
    warnings.warn(f"these labels are {how}: {listed}", stacklevel=2)
