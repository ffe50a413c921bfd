"""From a table as it came to inputs and targets, with every problem reported in one message."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from rftheory.core.errors import unknown_name
from rftheory.core.spelling import argument
from rftheory.core.text import printable
from rftheory.data import columns, encoding, targets
from rftheory.data.columns import BadCell
from rftheory.data.dataset import Data, held_out_order, prepare
from rftheory.data.delimited import Table

_IDENTIFIER = re.compile(r"(?i:unnamed:? \d+|index|rownames?|(.*[_ .])?id)|.*[a-z]Id|.*ID")
_MOST_PROBLEMS = 20


def _found(table: Table, what: str, name: str) -> str | None:
    # NumPy's savetxt puts "# " before the first name.
    for spelling in (name, f"# {name}"):
        if spelling in table.frame:
            return spelling
    table.problems.append(f"{unknown_name(what, name, table.frame):.600}. {table.hint}".strip())
    return None


def _refuse(origin: str, problems: Sequence[str]) -> None:
    if len(problems) == 1:
        raise ValueError(printable(f"{origin}: {problems[0]}"))
    if problems:
        lines = [f"{origin} has {len(problems):,} problems:", *problems[:_MOST_PROBLEMS]]
        raise ValueError(printable("\n  ".join(lines)))


def _is_row_number(name: str, values: pd.Series) -> bool:
    if values.dtype.kind != "f" or (values[:100] % 1 != 0).any():
        return False
    return bool(_IDENTIFIER.fullmatch(name)) or bool((np.diff(values) == 1).all())


def _warn_if_codes(target: str, y: np.ndarray) -> None:
    values = np.unique(y) if (y == y.round()).all() else ()
    if 2 < len(values) <= min(20, len(y) / 4):
        warnings.warn(
            f"{target!r} holds only {len(values)} whole numbers, and is read as a quantity; pass "
            f"{argument('labels', 'classes')} if they are class codes, or "
            f"{argument('labels', 'numbers')} to confirm",
            stacklevel=4,
        )


def _typed(
    table: Table, origin: str, target: str, ignore: Sequence[str], as_classes: bool | None
) -> tuple[dict[str, tuple[str, pd.Series]], pd.Series]:
    """Each input column's kind and values, and the target."""
    frame = table.frame = table.frame.rename(columns=lambda name: str(name).strip())
    repeated = [name for name, count in Counter(frame.columns).items() if count > 1]
    table.problems += [f"more than one column is named {name!r}; rename one" for name in repeated]
    if frame.empty:
        _refuse(origin, [*table.problems, "there are no rows"])
    label = _found(table, "target column", target)
    unused = {label, *repeated, *(_found(table, "column to ignore", name) for name in ignore)}
    inputs, y = {}, None
    for name in frame:
        try:
            if name == label and name not in repeated:
                y = targets.read(frame[name], table.decimal, as_classes).rename(name)
            elif name not in unused:
                inputs[name] = columns.typed(frame[name], table.decimal)
        except BadCell as error:
            fix = "" if name == label else f", or pass {argument('ignore', [name])}"
            if len(table.problems) < _MOST_PROBLEMS:
                error = BadCell(None, f"{table.where(error.label)}, column {name!r}: {error}")
            table.problems.append(f"{error}{fix}")
    _refuse(origin, table.problems)
    return inputs, y


def as_data(
    table: Table, origin: str, name: str, target: str, ignore: Sequence[str],
    as_classes: bool | None, scale: str,
) -> Data:  # fmt: skip
    inputs, y = _typed(table, origin, target, ignore, as_classes)
    is_known, steps = y.notna().to_numpy(), list(table.notes)
    if dropped := len(y) - int(is_known.sum()):
        steps.append(f"{dropped:,} of {len(y):,} rows dropped, since their target is missing")
        warnings.warn(f"{origin}: {steps[-1]}", stacklevel=3)
    order, test_rows = held_out_order(origin, int(is_known.sum()))
    train, fitted, values = np.delete(np.arange(len(order)), order[-test_rows:]), {}, {}
    for column, (kind, every) in inputs.items():
        values[column] = known = every[is_known] if dropped else every
        if column == "unnamed 1" and every.is_unique and (kind != "number" or all(every % 1 == 0)):
            fitted[column] = encoding.Column(kind, "left out, since it names the rows")
            continue
        fitted[column] = encoding.fitted(
            column, kind, pd.Series(known.array.take(train), copy=False), int(known.isna().sum())
        )
        if kind == "number" and _is_row_number(column, every):
            warnings.warn(
                f"the column {column!r} seems to number the rows. As an input it leaks the target "
                f"if the table is sorted; drop it with {argument('ignore', [column])}",
                stacklevel=3,
            )
    encoder = encoding.Encoder(fitted, table.decimal)
    notes = {column: entry.note for column, entry in fitted.items()}
    if not encoder.names:
        reasons = "".join(f"; {column!r} is {note}" for column, note in notes.items())
        _refuse(origin, [f"there are no input columns beside {target!r}{reasons:.600}"])
    labels = y.to_numpy()[is_known]
    if as_classes is None and labels.dtype.kind == "f":
        _warn_if_codes(target, labels)
    is_text = labels.dtype.kind == "O"
    data = prepare(
        name, encoder.stacked(values), labels, None, as_classes or is_text, scale,
        encoder.is_indicator,
    )  # fmt: skip
    return replace(
        data, preparation="; ".join([data.preparation, *steps]), encoder=encoder,
        columns=notes | dict.fromkeys(ignore, "left out, as asked"), dropped_rows=dropped,
    )  # fmt: skip
